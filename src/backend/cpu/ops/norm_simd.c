// layer_norm and rms_norm. A row's mean and variance are found in float64, and applied in float32.
#include "backend/cpu/ops/reduce.h"
#include "backend/cpu/ops/row_kernels.h"
#include "backend/cpu/simd/vectors.h"
#include "backend/transformer.h"

// x becomes (x - mean - rest_of_mean) * scale. One float32 would round a large mean by too much.
typedef struct Scaling {
  float mean, rest_of_mean, scale;
  float weight_offset;  // 1, or -0, which changes no weight
} Scaling;

static Scaling scaling_of(const NormTask *task, Run row) {
  Reduction reduction = task->centered ? REDUCE_VAR : REDUCE_NORM_2;
  Accumulator accumulator = task->centered ? ACCUMULATE_MOMENTS : ACCUMULATE_ADD;
  Partial whole = partial_of_nothing(accumulator);
  for (int64_t start = 0; start < row.length; start += LINE_CAPACITY) {
    ReduceState part;
    SIMD(fold_tile)(&part, &(Tile){row_part(row, start, LINE_CAPACITY), .lines = 1}, reduction, 0);
    whole = partial_merge(accumulator, whole, part.partial, 0);
  }
  double mean = task->centered ? whole.pivot + whole.deviations / whole.count : 0;
  double variance = task->centered ? partial_variance(whole, 0) : whole.total / whole.count;
  return (Scaling){(float)mean, (float)(mean - (float)mean), (float)(1 / sqrt(variance + task->eps)),
                   task->plus_one ? 1.0F : -0.0F};
}

// One row of each array. The weight and the bias may be NULL.
typedef struct NormRow {
  char *out;
  const char *x, *weight, *bias;
} NormRow;

PORTABLE void apply_vector(void *out, const NormRow *row, int64_t offset, tycho_dtype dtype, Scaling by) {
  Floats y = (floats_load_as(row->x + offset, dtype) - by.mean - by.rest_of_mean) * by.scale;
  if (row->weight) y *= floats_load_as(row->weight + offset, dtype) + by.weight_offset;
  if (row->bias) y += floats_load_as(row->bias + offset, dtype);
  floats_store_as(out, dtype, y);
}

PORTABLE void apply(NormRow row, int64_t length, tycho_dtype dtype, Scaling by) {
  int64_t bytes = length * dtype_size(dtype), step = FLOATS_LANES * dtype_size(dtype);
  char last[VECTOR_BYTES];
  if (bytes < step) {
    char x[VECTOR_BYTES] = {0}, weight[VECTOR_BYTES] = {0}, bias[VECTOR_BYTES] = {0};
    NormRow padded = {NULL, memcpy(x, row.x, (size_t)bytes),
                      row.weight ? memcpy(weight, row.weight, (size_t)bytes) : NULL,
                      row.bias ? memcpy(bias, row.bias, (size_t)bytes) : NULL};
    apply_vector(last, &padded, 0, dtype, by);
    memcpy(row.out, last, (size_t)bytes);
    return;
  }
  // The last vector may overlap the one before it. It is computed first, since the output may be `x`.
  apply_vector(last, &row, bytes - step, dtype, by);
  for (int64_t offset = 0; offset < bytes - step; offset += step)
    apply_vector(row.out + offset, &row, offset, dtype, by);
  memcpy(row.out + bytes - step, last, (size_t)step);
}

static Run row_of(const Layout *layout, int64_t number) {
  int64_t size = dtype_size(layout->dtype);
  return (Run){layout->data + number * layout->strides[0] * size, layout->dtype, size, layout->shape.dims[1]};
}

// Finding the scalings of several rows first lets the processor overlap their divisions and square roots.
void SIMD(norm_rows)(const void *context, int64_t begin, int64_t end) {
  enum { ROWS = 4 };
  const NormTask *task = context;
  int64_t length = task->x.shape.dims[1];
  for (int64_t first = begin; first < end; first += ROWS) {
    int64_t rows = least_of(ROWS, end - first);
    Scaling scalings[ROWS];
    for (int64_t i = 0; i < rows; i++) scalings[i] = scaling_of(task, row_of(&task->x, first + i));
    for (int64_t i = 0; i < rows; i++) {
      NormRow row = {row_of(&task->out, first + i).data, row_of(&task->x, first + i).data, task->weight,
                     task->bias};
      switch (task->x.dtype) {
        case TYCHO_FLOAT16: apply(row, length, TYCHO_FLOAT16, scalings[i]); break;
        case TYCHO_BFLOAT16: apply(row, length, TYCHO_BFLOAT16, scalings[i]); break;
        default: apply(row, length, TYCHO_FLOAT32, scalings[i]); break;
      }
    }
  }
}
