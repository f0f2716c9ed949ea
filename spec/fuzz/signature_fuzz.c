// Signatures. As text, an input that is accepted keeps its meaning when it is spaced out. As a row of
// choices, it spells a valid prototype, whose meaning is known beforehand.
#include <stdio.h>

#include "extend/signature.h"
#include "harness.h"

static bool parse(Signature *signature, const char *text) {
  return accepted(signature_parse(signature, text), TYCHO_ERROR_ARGUMENT);
}

static bool are_alike(const Parameter *a, const Parameter *b) {
  return a->passing == b->passing && a->dtype == b->dtype && a->is_const == b->is_const &&
         a->alignment == b->alignment;
}

static void check_parameters(const Signature *signature, const char *text) {
  size_t commas = 0, pointers = signature->result.passing == PASS_POINTER, streams = 0;
  for (size_t i = 0; i < signature->count; i++) {
    const Parameter *parameter = &signature->parameters[i];
    HOLDS(parameter->passing != PASS_NOTHING && (parameter->passing != PASS_SCALAR || parameter->dtype));
    HOLDS(parameter->label[strlen(parameter->label) - 1] == ')');
    pointers += parameter->passing == PASS_POINTER;
    streams += parameter->passing == PASS_STREAM;
  }
  for (const char *at = text; *at; at++) {
    commas += *at == ',';
    pointers -= *at == '*' || *at == '[';
  }
  HOLDS(signature->count <= TYCHO_MAX_PARAMETERS && commas == (signature->count ? signature->count - 1 : 0));
  HOLDS(pointers == 0 && streams == signature->has_stream);
}

static void check_text(const char *text) {
  char *spaced = malloc(4 * strlen(text) + 1), *end = spaced;
  for (const char *at = text; *at; at++)
    end += sprintf(end, strchr("(),*[]; ", *at) ? "\t%c\r\n" : "%c", *at);
  *end = '\0';
  Signature signature, other;
  bool valid = parse(&signature, text);
  HOLDS(parse(&other, spaced) == valid);
  if (valid) {
    check_parameters(&signature, text);
    HOLDS(other.count == signature.count && are_alike(&other.result, &signature.result));
    for (size_t i = 0; i < other.count; i++) HOLDS(are_alike(&other.parameters[i], &signature.parameters[i]));
  }
  free(signature.parameters);
  free(other.parameters);
  free(spaced);
}

// Appends the parameter that two bytes choose, and returns what C means by it.
static Parameter spell_parameter(char **end, const uint8_t *choices) {
  static const struct {
    const char *words;
    tycho_dtype dtype;
  } TYPES[] = {
      {"float", TYCHO_FLOAT32},
      {"double", TYCHO_FLOAT64},
      {"__half", TYCHO_FLOAT16},
      {"__nv_bfloat16", TYCHO_BFLOAT16},
      {"signed char", TYCHO_INT8},
      {"char unsigned", TYCHO_UINT8},
      {"short int", TYCHO_INT16},
      {"int short unsigned", TYCHO_UINT16},
      {"signed", TYCHO_INT32},
      {"unsigned", TYCHO_UINT32},
      {"long int long", TYCHO_INT64},
      {"unsigned long long", TYCHO_UINT64},
      {"size_t", TYCHO_UINT64},
      {"int32_t", TYCHO_INT32},
      {"long volatile int", TYCHO_INT64},
      {"_Bool", TYCHO_BOOL},
  };
  static const char *const DECLARATORS[] = {"",         " constant", "*",  " *const x", "* __restrict__ int_",
                                            " longs[]", " x[3]",     "[N]"};
  size_t type = choices[0] % 16, declarator = choices[1] % 8;
  bool const_before = choices[0] & 16, const_after = choices[0] & 32, is_pointer = declarator >= 2;
  *end += sprintf(*end, "%s%s%s%s,", const_before ? "const " : "", TYPES[type].words,
                  const_after ? " const" : "", DECLARATORS[declarator]);
  return (Parameter){.passing = is_pointer ? PASS_POINTER : PASS_SCALAR,
                     .dtype = TYPES[type].dtype,
                     .is_const = const_before || const_after,
                     .alignment = is_pointer ? (uint32_t)tycho_dtype_size(TYPES[type].dtype) : 0};
}

static void check_choices(const uint8_t *choices, size_t count) {
  Parameter expected[TYCHO_MAX_PARAMETERS + 1];
  char text[64 * (TYCHO_MAX_PARAMETERS + 2)], *end = stpcpy(text, "void f(");
  for (size_t i = 0; i < count; i++) expected[i] = spell_parameter(&end, choices + 2 * i);
  end[-1] = ')';
  Signature signature;
  bool valid = parse(&signature, text);
  HOLDS(valid == (count <= TYCHO_MAX_PARAMETERS) && (!valid || signature.count == count));
  for (size_t i = 0; valid && i < count; i++) HOLDS(are_alike(&signature.parameters[i], &expected[i]));
  free(signature.parameters);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // The choices start with a zero byte, so that a text's coverage is its own.
  if (size && data[0] == 0) {
    size_t count = (size - 1) / 2;
    if (count && count <= TYCHO_MAX_PARAMETERS + 1) check_choices(data + 1, count);
    return 0;
  }
  char *text = strndup((const char *)data, size);
  check_text(text);
  free(text);
  return 0;
}
