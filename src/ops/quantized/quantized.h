// What the files on quantised arrays share.
#ifndef TYCHO_OPS_QUANTIZED_H
#define TYCHO_OPS_QUANTIZED_H

#include "ops/op.h"
#include "tycho/quantized.h"

// All of a quantised array but its rows.
typedef struct QuantizedFormat {
  QuantizedLayout layout;
  int k;
  tycho_dtype dtype;
} QuantizedFormat;

struct tycho_quantized {
  References references;
  QuantizedFormat format;
  tycho_array *rows;  // in device memory, each contiguous and aligned
};

// The array gets a reference of its own to the storage.
tycho_status quantized_create(tycho_quantized **result, const QuantizedFormat *format, const View *rows);

// Checks the shape of the weights and the group, and sets the format's k and group.
tycho_status format_set_shape(QuantizedFormat *format, const tycho_shape *shape, int64_t group);

// Checks the settings against the format's layout. Without a dtype of theirs, the format keeps its own.
tycho_status format_set_settings(QuantizedFormat *format, const tycho_quantized_settings *settings);

// The shape with another length of its last axis.
tycho_shape with_last_axis(tycho_shape shape, int64_t length);

tycho_shape quantized_shape(const tycho_quantized *array);

// Scratch memory for the rows of weights of that shape.
tycho_status allocate_rows(Op *op, View *rows, const QuantizedFormat *format, const tycho_shape *shape);

// Gives a view with elements two axes, of which the last is contiguous, through a copy if need be.
tycho_status fold_rows(Op *op, View *view);

// For a kernel. The view has two axes.
QuantizedRows task_rows(const QuantizedFormat *format, const View *rows);

// `out` has the leading axes of `rows`, and any layout.
tycho_status dequantize_into(Op *op, const View *out, const QuantizedFormat *format, const View *rows);

#endif
