// What both attention kernels do with a block of keys: find it, read its mask, and score it.
#ifndef TYCHO_BACKEND_CPU_ATTENTION_BLOCKS_H
#define TYCHO_BACKEND_CPU_ATTENTION_BLOCKS_H

#include "backend/cpu/attention/kernels.h"
#include "backend/cpu/ops/tiles.h"
#include "backend/cpu/simd/maths.h"

enum { LANES = FLOATS_LANES, BLOCK_KEYS = 96 };

// The addresses of a range of keys and values.
typedef struct KeyBlock {
  KeyRange range;
  const char *keys[BLOCK_KEYS], *values[BLOCK_KEYS];
} KeyBlock;

// It may be empty, and then its end may lie before its beginning.
PORTABLE KeyRange common_keys(KeyRange a, KeyRange b) {
  return (KeyRange){a.begin > b.begin ? a.begin : b.begin, least_of(a.end, b.end)};
}

// Moves on to the next block of `keys`, and starts to fetch it. At first the block's range is all zero.
static inline bool next_block(KeyBlock *block, const AttentionTask *task, Group group, KeyRange keys,
                              IndexFault *fault) {
  enum { CACHE_LINE = 64 };
  int64_t begin = block->range.end > keys.begin ? block->range.end : keys.begin;
  block->range = (KeyRange){begin, least_of(keys.end, begin - begin % BLOCK_KEYS + BLOCK_KEYS)};
  int64_t size = dtype_size(task->k.dtype), bytes = task->k.shape.dims[SIZE_AXIS] * size;
  for (int64_t j = 0, count = block->range.end - begin; j < count;) {
    KeyPlace place = key_place(task, group, begin + j, fault);
    const char *key = key_address(&task->k, group, place), *value = key_address(&task->v, group, place);
    int64_t in_page = least_of(count - j, task->k.shape.dims[TOKEN_AXIS] - place.slot);
    for (int64_t i = 0; i < in_page; i++, j++) {
      block->keys[j] = key + i * task->k.strides[TOKEN_AXIS] * size;
      block->values[j] = value + i * task->v.strides[TOKEN_AXIS] * size;
      for (int64_t at = 0; at < bytes; at += CACHE_LINE) {
        __builtin_prefetch(block->keys[j] + at, 0, 2);
        __builtin_prefetch(block->values[j] + at, 0, 2);
      }
    }
  }
  return begin < keys.end;
}

// mask_bias for a range of keys. The task has a mask.
static inline void load_biases(float *biases, const AttentionTask *task, int64_t row, KeyRange keys) {
  const Layout *mask = &task->mask;
  int64_t size = dtype_size(mask->dtype), stride = mask->strides[mask->shape.rank - 1] * size;
  Run entries = {mask->data + row * size + keys.begin * stride, mask->dtype, stride, keys.end - keys.begin};
  run_convert(run_of(biases, TYCHO_FLOAT32, entries.length), entries);
  if (mask->dtype != TYCHO_BOOL) return;
  for (int64_t j = 0; j < entries.length; j++) biases[j] = biases[j] != 0 ? 0 : -INFINITY;
}

// These three are attention_score, in two steps, and score_shift.
PORTABLE Floats scaled_scores(Floats products, float scale, float softcap) {
  Floats scores = products * scale;
  return softcap == 0 ? scores : softcap * floats_tanh(scores / softcap);
}

PORTABLE Floats biased_scores(Floats scores, Floats biases) {
  return floats_select(biases == -INFINITY, biases, scores + biases);
}

PORTABLE Floats score_shifts(Floats largest) {
  return floats_select(largest == -INFINITY, (Floats){0}, largest);
}

// Passes over NaN, which spoils the total anyway.
PORTABLE Floats larger_scores(Floats largest, Floats scores) {
  return floats_select(scores > largest, scores, largest);
}

// The total weight with which a row starts.
static inline float sink_weight(float sink) {
  return sink == -INFINITY ? 0 : expf(sink - sink);
}

// Stores the weighted means of a row. `sums` has room for whole vectors. Adding 0 hides whether keys that the
// row does not see have turned a sum of -0 into 0.
static inline void store_row(const AttentionTask *task, RowPlace place, float *sums, float total) {
  int64_t size = task->q.shape.dims[SIZE_AXIS];
  for (int64_t i = 0; i < size; i += LANES)
    floats_store(sums + i,
                 total == 0 ? (Floats){0} : floats_without_payload((floats_load(sums + i) + 0) / total));
  run_convert(run_of(row_address(&task->out, place), task->out.dtype, size),
              run_of(sums, TYCHO_FLOAT32, size));
}

#endif
