// Checking where a description says that its bits lie.
#ifndef TYCHO_OPS_QUANTIZED_FIELD_H
#define TYCHO_OPS_QUANTIZED_FIELD_H

#include "ops/op.h"

// A field that lies within its arrays.
typedef struct CheckedField {
  Field field;        // with only its parts
  View views[2];      // of the parts that it has
  tycho_dtype dtype;  // uint8, int8 or a float of up to 32 bits; none if the field is absent
  int bits;
} CheckedField;

// The array on whose device the field lies, or NULL if it is absent.
const tycho_array *field_array(const tycho_quantized_field *given);

// `shape` is {..., entries}. An integer in a plain array has `integer_bits`.
tycho_status field_check(Op *op, CheckedField *checked, const tycho_quantized_field *given, const char *name,
                         const tycho_shape *shape, int integer_bits);

#endif
