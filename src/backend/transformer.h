// Norms, RoPE and attention. Their arrays are float32, float16 or bfloat16, and the last axis of each has
// stride 1. A NaN that they store has no payload.
#ifndef TYCHO_BACKEND_TRANSFORMER_H
#define TYCHO_BACKEND_TRANSFORMER_H

#include <math.h>

#include "backend/fault.h"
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

#define MAX_HEAD_SIZE 256

// The axes of attention's arrays.
enum { SEQUENCE_AXIS, TOKEN_AXIS, HEAD_AXIS, SIZE_AXIS };

// A *row* is one head of one query. The rows that share a KV head form a *group*, and are numbered by query
// first. A row that sees no key gives zeros. So does a sequence with a length out of range, which is
// reported.
typedef struct AttentionTask {
  Layout out, q;  // {sequences, queries, heads, size}
  Layout k, v;    // {sequences, keys, kv_heads, size}
  Layout length;  // {sequences}; without data, all keys count
  float scale;
  bool causal;
} AttentionTask;

PORTABLE int64_t attention_groups(const AttentionTask *task) {
  return task->k.shape.dims[SEQUENCE_AXIS] * task->k.shape.dims[HEAD_AXIS];
}

PORTABLE int64_t attention_heads_per_group(const AttentionTask *task) {
  return task->q.shape.dims[HEAD_AXIS] / task->k.shape.dims[HEAD_AXIS];
}

PORTABLE int64_t attention_rows_per_group(const AttentionTask *task) {
  return task->q.shape.dims[TOKEN_AXIS] * attention_heads_per_group(task);
}

PORTABLE char *head_address(const Layout *layout, int64_t sequence, int64_t token, int64_t head) {
  const int64_t *strides = layout->strides;
  int64_t offset =
      sequence * strides[SEQUENCE_AXIS] + token * strides[TOKEN_AXIS] + head * strides[HEAD_AXIS];
  return layout->data + offset * dtype_size(layout->dtype);
}

typedef struct Group {
  int64_t sequence, kv_head, length;
} Group;

PORTABLE Group attention_group(const AttentionTask *task, int64_t number, IndexFault *fault) {
  int64_t kv_heads = task->k.shape.dims[HEAD_AXIS], keys = task->k.shape.dims[TOKEN_AXIS];
  Group group = {number / kv_heads, number % kv_heads, integer_or(&task->length, number / kv_heads, keys)};
  if (group.length < 0 || group.length > keys) {
    if (fault) fault_report(fault, FAULT_OF_LENGTH, task->length.dtype, (uint64_t)group.length, keys);
    group.length = 0;
  }
  return group;
}

// In `q` or `out`.
PORTABLE char *row_address(const AttentionTask *task, const Layout *layout, Group group, int64_t row) {
  int64_t heads = attention_heads_per_group(task);
  return head_address(layout, group.sequence, row / heads, group.kv_head * heads + row % heads);
}

// How many keys a row sees, from the first on. It never falls from one row to the next, and may be negative.
PORTABLE int64_t row_reach(const AttentionTask *task, Group group, int64_t row) {
  int64_t later_queries = task->q.shape.dims[TOKEN_AXIS] - 1 - row / attention_heads_per_group(task);
  return group.length - (task->causal ? later_queries : 0);
}

// What is subtracted from scores before `exp`, so that scores which are all -inf sum to 0.
PORTABLE float score_shift(float largest) {
  return largest == -INFINITY ? 0 : largest;
}

PORTABLE float weighted_mean(float sum, float total_weight) {
  return total_weight == 0 ? 0 : sum / total_weight;
}

#endif
