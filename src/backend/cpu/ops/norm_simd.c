// layer_norm and rms_norm. A row's mean and variance are found in float64, and applied in float32.
#include "backend/cpu/ops/reduce.h"
#include "backend/cpu/ops/row_kernels.h"
#include "backend/cpu/simd/vectors.h"
#include "backend/transformer.h"

// x becomes (x - mean - rest_of_mean) * scale. One float32 would round a large mean by too much.
typedef struct Scaling {
  float mean, rest_of_mean, scale;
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
  return (Scaling){(float)mean, (float)(mean - (float)mean), (float)(1 / sqrt(variance + task->eps))};
}

// Some of the weight or the bias, or `absent` in their place.
static const float *factors_at(const char *data, float absent, Run like, int64_t start, float *buffer) {
  for (int64_t i = 0; !data && i < like.length; i++) buffer[i] = absent;
  if (!data) return buffer;
  like.data = (char *)data + start * like.stride;
  return line_read(like, TYCHO_FLOAT32, buffer);
}

PORTABLE void apply(float *out, const float *x, const float *weight, const float *bias, int64_t count,
                    Scaling by) {
  for (int64_t i = 0; i < count; i++)
    out[i] = float_without_payload((x[i] - by.mean - by.rest_of_mean) * by.scale * weight[i] + bias[i]);
}

static Run row_of(const Layout *layout, int64_t number) {
  int64_t size = dtype_size(layout->dtype);
  return (Run){layout->data + number * layout->strides[0] * size, layout->dtype, size, layout->shape.dims[1]};
}

// Several rows share each conversion of the weight and the bias.
void SIMD(norm_rows)(const void *context, int64_t begin, int64_t end) {
  enum { ROWS = 8 };
  const NormTask *task = context;
  float buffer[LINE_CAPACITY], weight_buffer[LINE_CAPACITY], bias_buffer[LINE_CAPACITY];
  for (int64_t first = begin; first < end; first += ROWS) {
    int64_t rows = least_of(ROWS, end - first);
    Scaling scalings[ROWS];
    for (int64_t i = 0; i < rows; i++) scalings[i] = scaling_of(task, row_of(&task->x, first + i));
    for (int64_t start = 0; start < task->x.shape.dims[1]; start += LINE_CAPACITY) {
      Run like = row_part(row_of(&task->x, first), start, LINE_CAPACITY);
      const float *weight = factors_at(task->weight, 1, like, start, weight_buffer);
      const float *bias = factors_at(task->bias, -0.0F, like, start, bias_buffer);
      for (int64_t i = 0; i < rows; i++) {
        Run target = row_part(row_of(&task->out, first + i), start, LINE_CAPACITY);
        const float *x =
            line_read(row_part(row_of(&task->x, first + i), start, LINE_CAPACITY), TYCHO_FLOAT32, buffer);
        float *out = line_place(target, TYCHO_FLOAT32, buffer);
        apply(out, x, weight, bias, target.length, scalings[i]);
        line_write(target, TYCHO_FLOAT32, out);
      }
    }
  }
}
