// Reading a C prototype: a result, an optional name, and parameters whose names are optional too.
#include "extend/signature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "files/text.h"

#define SPACES " \t\r\n"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

typedef struct NamedType {
  const char *names;
  Passing passing;
  tycho_dtype dtype;
} NamedType;

static const NamedType NAMED_TYPES[] = {
    {"void", PASS_NOTHING, TYCHO_DTYPE_NONE},
    {"stream cudaStream_t CUstream", PASS_STREAM, TYCHO_DTYPE_NONE},
    {"double", PASS_SCALAR, TYCHO_FLOAT64},
    {"float", PASS_SCALAR, TYCHO_FLOAT32},
    {"half __half", PASS_SCALAR, TYCHO_FLOAT16},
    {"nv_bfloat16 __nv_bfloat16", PASS_SCALAR, TYCHO_BFLOAT16},
    {"__nv_fp8_e4m3", PASS_SCALAR, TYCHO_FLOAT8_E4M3},
    {"__nv_fp8_e5m2", PASS_SCALAR, TYCHO_FLOAT8_E5M2},
    {"int8_t", PASS_SCALAR, TYCHO_INT8},
    {"int16_t", PASS_SCALAR, TYCHO_INT16},
    {"int32_t", PASS_SCALAR, TYCHO_INT32},
    {"int64_t ptrdiff_t ssize_t intptr_t", PASS_SCALAR, TYCHO_INT64},
    {"uint8_t", PASS_SCALAR, TYCHO_UINT8},
    {"uint16_t", PASS_SCALAR, TYCHO_UINT16},
    {"uint32_t", PASS_SCALAR, TYCHO_UINT32},
    {"uint64_t size_t uintptr_t", PASS_SCALAR, TYCHO_UINT64},
    {"bool _Bool", PASS_SCALAR, TYCHO_BOOL},
};

// The parser's position is a `const char **`, always at the start of a token.
static void advance(const char **at, size_t length) {
  *at += length;
  *at += strspn(*at, SPACES);
}

static bool take_mark(const char **at, char mark) {
  if (**at != mark) return false;
  advance(at, 1);
  return true;
}

// Takes the next word if it is one of `words`, which spaces separate.
static bool take_word(const char **at, const char *words) {
  size_t length = strspn(*at, WORD);
  for (; *words; advance(&words, strspn(words, WORD))) {
    if (strspn(words, WORD) != length || strncmp(words, *at, length) != 0) continue;
    advance(at, length);
    return true;
  }
  return false;
}

static tycho_status expected(const char *at, const char *what) {
  if (!*at) return FAIL(ARGUMENT, "the signature ends where it needs %s", what);
  return FAIL(ARGUMENT, "the signature needs %s at '%s'", what, excerpt(at).text);
}

// Returns whether `const` is among them.
static bool take_qualifiers(const char **at) {
  bool is_const = false;
  for (;;) {
    if (take_word(at, "const")) {
      is_const = true;
    } else if (!take_word(at, "volatile restrict __restrict __restrict__")) {
      return is_const;
    }
  }
}

// C's integer keywords, which come in any order. False if there is none.
static bool take_integer(const char **at, Parameter *type) {
  const char *start = *at;
  bool is_unsigned = false;
  tycho_dtype dtype = TYCHO_INT32;
  for (;; type->is_const |= take_qualifiers(at)) {
    if (take_word(at, "unsigned")) {
      is_unsigned = true;
    } else if (take_word(at, "char")) {
      dtype = TYCHO_INT8;
    } else if (take_word(at, "short")) {
      dtype = TYCHO_INT16;
    } else if (take_word(at, "long")) {
      dtype = TYCHO_INT64;
    } else if (!take_word(at, "signed int")) {
      break;
    }
  }
  type->passing = PASS_SCALAR;
  type->dtype = is_unsigned ? dtype - TYCHO_INT8 + TYCHO_UINT8 : dtype;
  return *at != start;
}

static bool take_named_type(const char **at, Parameter *type) {
  for (size_t i = 0; i < sizeof NAMED_TYPES / sizeof *NAMED_TYPES; i++) {
    if (!take_word(at, NAMED_TYPES[i].names)) continue;
    type->passing = NAMED_TYPES[i].passing;
    type->dtype = NAMED_TYPES[i].dtype;
    return true;
  }
  return false;
}

static tycho_status make_pointer(Parameter *type, const char *start) {
  if (type->passing == PASS_POINTER || type->passing == PASS_STREAM)
    return expected(start, "void* in place of a pointer to a pointer");
  type->passing = PASS_POINTER;
  type->alignment = type->dtype ? (uint32_t)dtype_size(type->dtype) : 1;
  return TYCHO_OK;
}

// A type, and the name that may follow it.
static tycho_status take_declaration(const char **at, Parameter *type) {
  const char *start = *at;
  *type = (Parameter){.is_const = take_qualifiers(at)};
  if (!take_named_type(at, type) && !take_integer(at, type))
    return expected(*at, "a number type, stream, void or (for any other pointer) void*");
  type->is_const |= take_qualifiers(at);
  for (; take_mark(at, '*'); take_qualifiers(at)) TRY(make_pointer(type, start));
  if (take_word(at, "double float")) return expected(start, "a type that Tycho has");
  advance(at, strspn(*at, WORD));
  if (!take_mark(at, '[')) return TYCHO_OK;
  advance(at, strspn(*at, WORD));
  return take_mark(at, ']') ? make_pointer(type, start) : expected(*at, "']'");
}

static tycho_status take_parameter(const char **at, Signature *signature) {
  if (signature->count == TYCHO_MAX_PARAMETERS)
    return FAIL(UNSUPPORTED, "a signature has at most %d parameters", TYCHO_MAX_PARAMETERS);
  const char *start = *at;
  Parameter *parameter = &signature->parameters[signature->count++];
  TRY(take_declaration(at, parameter));
  if (parameter->passing == PASS_NOTHING) return expected(start, "a type other than void");
  if (parameter->passing == PASS_STREAM && signature->has_stream)
    return FAIL(UNSUPPORTED, "a signature has at most one stream");
  signature->has_stream |= parameter->passing == PASS_STREAM;
  int length = *at - start < 56 ? (int)(*at - start) : 56;
  while (strchr(SPACES, start[length - 1])) length--;
  (void)snprintf(parameter->label, sizeof parameter->label, "parameter %d (%.*s)", (int)signature->count,
                 length, start);
  return TYCHO_OK;
}

static tycho_status take_parameters(const char **at, Signature *signature) {
  const char *ahead = *at;
  take_word(&ahead, "void");
  if (*ahead == ')') {
    *at = ahead;
    return TYCHO_OK;
  }
  do {
    TRY(take_parameter(at, signature));
  } while (take_mark(at, ','));
  return TYCHO_OK;
}

tycho_status signature_parse(Signature *signature, const char *text) {
  *signature = (Signature){.parameters = calloc(TYCHO_MAX_PARAMETERS, sizeof(Parameter))};
  if (!signature->parameters) return OUT_OF_HOST_MEMORY();
  advance(&text, 0);
  take_word(&text, "__global__");
  TRY(take_declaration(&text, &signature->result));
  if (!take_mark(&text, '(')) return expected(text, "'('");
  TRY(take_parameters(&text, signature));
  if (!take_mark(&text, ')')) return expected(text, "',' or ')'");
  take_mark(&text, ';');
  return *text ? expected(text, "to end") : TYCHO_OK;
}
