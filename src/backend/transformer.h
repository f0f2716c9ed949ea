// Norms, RoPE and, in attention.h, attention. Their arrays are float32, float16 or bfloat16, and the last
// axis of each has stride 1. A NaN that they store has no payload.
#ifndef TYCHO_BACKEND_TRANSFORMER_H
#define TYCHO_BACKEND_TRANSFORMER_H

#include <math.h>

#include "backend/attention.h"
#include "base/element.h"
#include "base/layout.h"

// The element at a row-major position of an array of integers, or `absent` if there is no such array.
PORTABLE int64_t integer_or(const Layout *integers, int64_t position, int64_t absent) {
  return integers->data ? element_load(layout_address(integers, position), integers->dtype).as.i : absent;
}

// `out` may be `x` itself.
typedef struct NormTask {
  Layout out, x;              // {rows, width}
  const char *weight, *bias;  // {width}, or NULL
  float eps;
  bool centered;  // the mean is subtracted first
  bool plus_one;  // the factor is 1 + weight, in float32; only with a weight
} NormTask;

// `out` may be `x` itself.
typedef struct RopeTask {
  Layout out, x;     // {tokens, heads, size}, with an even size
  Layout positions;  // one for each token; without data, each sequence counts from 0
  int64_t sequence_length;
  const float *frequencies;  // NULL if they follow from `theta`
  double theta;
  int64_t pairs;  // that turn
  bool interleaved;
} RopeTask;

PORTABLE float rope_frequency(const RopeTask *task, int64_t pair) {
  return task->frequencies ? task->frequencies[pair]
                           : (float)pow(task->theta, -(double)pair / (double)task->pairs);
}

PORTABLE float rope_position(const RopeTask *task, int64_t token) {
  return (float)integer_or(&task->positions, token, token % task->sequence_length);
}

// The product is rounded to float32, because models are trained with such angles.
PORTABLE float rope_angle(const RopeTask *task, int64_t token, int64_t pair) {
  float frequency = rope_frequency(task, pair);
  return rope_position(task, token) * frequency;
}

// In `x` or `out`.
PORTABLE char *rope_head(const Layout *layout, int64_t token, int64_t head) {
  return layout->data + (token * layout->strides[0] + head * layout->strides[1]) * dtype_size(layout->dtype);
}

typedef struct RopePair {
  int64_t first, second;
} RopePair;

// Where in a head the two elements of a pair are. The pairs that do not turn are neighbours.
PORTABLE RopePair rope_pair(const RopeTask *task, int64_t pair) {
  bool neighbours = task->interleaved || pair >= task->pairs;
  RopePair places = {neighbours ? 2 * pair : pair, neighbours ? 2 * pair + 1 : pair + task->pairs};
  return places;
}

#endif
