// The names and sizes of dtypes, and checked access to single elements.
#include "base/dtype.h"

#include <string.h>

#include "base/element.h"
#include "base/status.h"

#define NAME_ENTRY(constant, name, ...) [constant] = (name),
#define LISTED_NAME(constant, name, ...) " " name

static const char *const NAMES[] = {FOR_EACH_DTYPE(NAME_ENTRY)};

const char *tycho_dtype_name(tycho_dtype dtype) {
  return dtype_size(dtype) ? NAMES[dtype] : NULL;
}

size_t tycho_dtype_size(tycho_dtype dtype) {
  return (size_t)dtype_size(dtype);
}

bool tycho_dtype_is_float(tycho_dtype dtype) {
  return dtype_is_float(dtype);
}

static tycho_dtype signed_integer_above(tycho_dtype dtype) {
  switch (dtype_size(dtype)) {
    case 1: return TYCHO_INT16;
    case 2: return TYCHO_INT32;
    case 4: return TYCHO_INT64;
    default: return TYCHO_FLOAT64;
  }
}

tycho_dtype dtype_promote(tycho_dtype a, tycho_dtype b) {
  if (a == b) return a;
  DtypeTraits first = dtype_traits(a), second = dtype_traits(b);
  if (first.kind > second.kind) return dtype_promote(b, a);
  if (first.kind == DTYPE_KIND_UNSIGNED && second.kind == DTYPE_KIND_SIGNED)
    return first.bytes < second.bytes ? b : signed_integer_above(a);
  if (first.kind < second.kind) return b;
  if (first.bytes != second.bytes) return first.bytes < second.bytes ? b : a;
  return is_half(a) ? TYCHO_FLOAT32 : TYCHO_FLOAT16;  // the two half types, or the two float8 types
}

tycho_dtype tycho_dtype_promote(tycho_dtype a, tycho_dtype b) {
  return !dtype_size(a) ? b : !dtype_size(b) ? a : dtype_promote(a, b);
}

tycho_status dtype_check(tycho_dtype dtype) {
  return dtype_size(dtype) ? TYCHO_OK : FAIL(ARGUMENT, "%d is no dtype", (int)dtype);
}

tycho_status tycho_dtype_parse(tycho_dtype *dtype, const char *name) {
  REQUIRE(dtype);
  REQUIRE(name);
  for (size_t i = TYCHO_FLOAT64; i < sizeof NAMES / sizeof *NAMES; i++) {
    if (strcmp(name, NAMES[i]) == 0) {
      *dtype = (tycho_dtype)i;
      return TYCHO_OK;
    }
  }
  return FAIL(ARGUMENT, "unknown dtype '%.40s'; expected one of" FOR_EACH_DTYPE(LISTED_NAME), name);
}

tycho_scalar tycho_scalar_load(const void *element, tycho_dtype dtype) {
  return element_load(element, dtype);
}

static bool same_integer(tycho_scalar held, tycho_scalar value) {
  if (value.kind == TYCHO_SCALAR_FLOAT) {
    // A value just past the end saturates to an integer that rounds back to it.
    double end = held.kind == TYCHO_SCALAR_SIGNED ? 0x1p63 : 0x1p64;
    return value.as.f < end && scalar_to_double(held) == value.as.f;
  }
  return held.as.u == value.as.u && (held.kind == value.kind || value.as.i >= 0);
}

bool scalar_fits(tycho_scalar value, tycho_dtype dtype) {
  _Alignas(uint64_t) char converted[sizeof(uint64_t)] = {0};
  element_store(converted, dtype, value);
  return same_integer(element_load(converted, dtype), value);
}

tycho_status tycho_scalar_store(void *element, tycho_dtype dtype, tycho_scalar value) {
  REQUIRE(element);
  TRY(dtype_check(dtype));
  if (dtype_is_integer(dtype) && !scalar_fits(value, dtype))
    return FAIL(ARGUMENT, "%s cannot hold %s", NAMES[dtype], scalar_text(value).text);
  _Alignas(uint64_t) char converted[sizeof(uint64_t)] = {0};
  element_store(converted, dtype, value);
  memcpy(element, converted, tycho_dtype_size(dtype));
  return TYCHO_OK;
}
