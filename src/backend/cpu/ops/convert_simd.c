// The loops of `cast`. An element is first widened to its working dtype, which is exact, so there are loops
// only into and out of those five dtypes. The compiler vectorises them.
#include "backend/cpu/ops/convert.h"
#include "backend/cpu/simd/vectors.h"
#include "base/element.h"

enum { BLOCK = 512 };  // elements that pass through a buffer together

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define MAP(To, From, expression)       \
  for (int64_t i = 0; i < count; i++) { \
    From x = ((const From *)src)[i];    \
    ((To *)dst)[i] = (To)(expression);  \
  }                                     \
  return

#define SATURATE(To, From, dtype) \
  case dtype:                     \
    MAP(To, From, SATURATED(To, From, x, dtype_min(dtype), dtype_max(dtype)))

#define DEFINE_FROM_FLOAT(name, From)                                                             \
  static void name(void *restrict dst, tycho_dtype to, const void *restrict src, int64_t count) { \
    switch (to) {                                                                                 \
      SATURATE(int8_t, From, TYCHO_INT8);                                                         \
      SATURATE(int16_t, From, TYCHO_INT16);                                                       \
      SATURATE(int32_t, From, TYCHO_INT32);                                                       \
      SATURATE(int64_t, From, TYCHO_INT64);                                                       \
      SATURATE(uint8_t, From, TYCHO_UINT8);                                                       \
      SATURATE(uint16_t, From, TYCHO_UINT16);                                                     \
      SATURATE(uint32_t, From, TYCHO_UINT32);                                                     \
      SATURATE(uint64_t, From, TYCHO_UINT64);                                                     \
      case TYCHO_BOOL: MAP(uint8_t, From, x != 0);                                                \
      case TYCHO_FLOAT32: MAP(float, From, x);                                                    \
      default: MAP(double, From, x);                                                              \
    }                                                                                             \
  }

#define DEFINE_FROM_INTEGER(name, From)                                                           \
  static void name(void *restrict dst, tycho_dtype to, const void *restrict src, int64_t count) { \
    if (to == TYCHO_BOOL) {                                                                       \
      MAP(uint8_t, From, x != 0);                                                                 \
    }                                                                                             \
    if (to == TYCHO_FLOAT32) {                                                                    \
      MAP(float, From, x);                                                                        \
    }                                                                                             \
    if (to == TYCHO_FLOAT64) {                                                                    \
      MAP(double, From, x);                                                                       \
    }                                                                                             \
    switch (dtype_size(to)) {                                                                     \
      case 1: MAP(uint8_t, From, x);                                                              \
      case 2: MAP(uint16_t, From, x);                                                             \
      case 4: MAP(uint32_t, From, x);                                                             \
      default: MAP(uint64_t, From, x);                                                            \
    }                                                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_FROM_FLOAT(from_float32, float)
DEFINE_FROM_FLOAT(from_float64, double)
DEFINE_FROM_INTEGER(from_int32, int32_t)
DEFINE_FROM_INTEGER(from_int64, int64_t)
DEFINE_FROM_INTEGER(from_uint64, uint64_t)

// A NaN loses its payload before it is widened, while a vector holds twice as many.
PORTABLE void widen_halves(float *dst, const uint16_t *src, tycho_dtype from, int64_t count) {
  typedef int16_t Codes __attribute__((vector_size(VECTOR_BYTES)));
  const int16_t infinity = half_infinity(from),
                payload = (int16_t)(HALF_MAGNITUDE - (infinity | infinity >> 1));
  int64_t i = 0, lanes = VECTOR_BYTES / sizeof *src;
  for (; i + lanes <= count; i += lanes) {
    Codes codes;
    memcpy(&codes, src + i, sizeof codes);
    Codes is_nan = (codes & HALF_MAGNITUDE) > infinity;
    codes = (codes | (is_nan & HALF_MAGNITUDE)) ^ (is_nan & payload);
    floats_store(dst + i, floats_load_as(&codes, from));
    floats_store(dst + i + FLOATS_LANES, floats_load_as((char *)&codes + VECTOR_BYTES / 2, from));
  }
  for (; i < count; i++) dst[i] = from == TYCHO_FLOAT16 ? float16_widen(src[i]) : bfloat16_widen(src[i]);
}

PORTABLE void narrow_to_halves(uint16_t *dst, tycho_dtype to, const float *src, int64_t count) {
  int64_t i = 0;
  for (; i + FLOATS_LANES <= count; i += FLOATS_LANES) floats_store_as(dst + i, to, floats_load(src + i));
  for (; i < count; i++) dst[i] = to == TYCHO_FLOAT16 ? float16_narrow(src[i]) : bfloat16_narrow(src[i]);
}

// From any dtype that is not its own working dtype.
static void widen(void *restrict dst, const void *restrict src, tycho_dtype from, int64_t count) {
  switch (from) {
    case TYCHO_FLOAT16: widen_halves(dst, src, TYCHO_FLOAT16, count); return;
    case TYCHO_BFLOAT16: widen_halves(dst, src, TYCHO_BFLOAT16, count); return;
    case TYCHO_FLOAT8_E4M3: MAP(float, uint8_t, minifloat_widen(x, 4, 3));
    case TYCHO_FLOAT8_E5M2: MAP(float, uint8_t, minifloat_widen(x, 5, 2));
    case TYCHO_INT8: MAP(int32_t, int8_t, x);
    case TYCHO_INT16: MAP(int32_t, int16_t, x);
    case TYCHO_UINT8: MAP(int32_t, uint8_t, x);
    case TYCHO_UINT16: MAP(int32_t, uint16_t, x);
    case TYCHO_UINT32: MAP(int64_t, uint32_t, x);
    default: MAP(int32_t, uint8_t, x != 0);
  }
}

static void narrow_floats(void *restrict dst, tycho_dtype to, const void *restrict src, int64_t count) {
  switch (to) {
    case TYCHO_FLOAT16: narrow_to_halves(dst, TYCHO_FLOAT16, src, count); return;
    case TYCHO_BFLOAT16: narrow_to_halves(dst, TYCHO_BFLOAT16, src, count); return;
    case TYCHO_FLOAT8_E4M3: MAP(uint8_t, float, minifloat_narrow(x, 4, 3));
    case TYCHO_FLOAT8_E5M2: MAP(uint8_t, float, minifloat_narrow(x, 5, 2));
    default: from_float32(dst, to, src, count);
  }
}

// To floats that round to a narrower float as the elements themselves would.
static void prepare_narrowing(void *restrict dst, const void *restrict src, tycho_dtype from, int64_t count) {
  switch (from) {
    case TYCHO_FLOAT64: MAP(float, double, float_for_narrowing(x));
    case TYCHO_INT32: MAP(float, int32_t, int32_for_narrowing(x));
    case TYCHO_INT64: MAP(float, int64_t, float_for_narrowing(scalar_for_narrowing(scalar_signed(x))));
    default: MAP(float, uint64_t, float_for_narrowing(scalar_for_narrowing(scalar_unsigned(x))));
  }
}

static bool is_minifloat(tycho_dtype dtype) {
  return is_half(dtype) || is_float8(dtype);
}

// From a working dtype. Only float32 goes to a minifloat.
static void narrow(void *dst, tycho_dtype to, const void *src, tycho_dtype from, int64_t count) {
  switch (from) {
    case TYCHO_FLOAT64: from_float64(dst, to, src, count); break;
    case TYCHO_FLOAT32: narrow_floats(dst, to, src, count); break;
    case TYCHO_INT32: from_int32(dst, to, src, count); break;
    case TYCHO_INT64: from_int64(dst, to, src, count); break;
    default: from_uint64(dst, to, src, count); break;
  }
}

static void convert_block(void *dst, tycho_dtype to, const void *src, tycho_dtype from, int64_t count) {
  _Alignas(VECTOR_BYTES) char widened[BLOCK * sizeof(uint64_t)], floats[BLOCK * sizeof(float)];
  tycho_dtype working = dtype_working(from);
  if (from != working) {
    widen(widened, src, from, count);
    src = widened;
  }
  if (is_minifloat(to) && working != TYCHO_FLOAT32) {
    prepare_narrowing(floats, src, working, count);
    narrow_floats(dst, to, floats, count);
  } else {
    narrow(dst, to, src, working, count);
  }
}

static bool is_byte_integer(tycho_dtype dtype) {
  return dtype_size(dtype) == 1 && !dtype_is_float(dtype);
}

static void convert_bytes(void *restrict dst, const void *restrict src, bool has_bool, int64_t count) {
  MAP(uint8_t, uint8_t, has_bool ? x != 0 : x);
}

void SIMD(convert_contiguous)(void *dst, tycho_dtype to, const void *src, tycho_dtype from, int64_t count) {
  tycho_dtype working = dtype_working(from);
  if (to == working) {
    widen(dst, src, from, count);
  } else if (from == TYCHO_FLOAT32 || (from == working && !is_minifloat(to))) {
    narrow(dst, to, src, from, count);
  } else if (is_byte_integer(to) && is_byte_integer(from)) {
    convert_bytes(dst, src, to == TYCHO_BOOL || from == TYCHO_BOOL, count);
  } else {
    for (int64_t start = 0; start < count; start += BLOCK) {
      convert_block((char *)dst + start * dtype_size(to), to, (const char *)src + start * dtype_size(from),
                    from, count - start < BLOCK ? count - start : BLOCK);
    }
  }
}

// The last vector may overlap the one before it. It starts at an element, so the pattern stays in step.
void SIMD(repeat_pattern)(char *data, size_t nbytes, uint64_t pattern) {
  typedef uint64_t Patterns __attribute__((vector_size(VECTOR_BYTES)));
  Patterns vector = pattern + (Patterns){0};
  if (nbytes < sizeof vector) {
    memcpy(data, &vector, nbytes);
    return;
  }
  for (size_t at = 0; at < nbytes - sizeof vector; at += sizeof vector)
    memcpy(data + at, &vector, sizeof vector);
  memcpy(data + nbytes - sizeof vector, &vector, sizeof vector);
}
