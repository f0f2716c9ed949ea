// The kernels of attention. attention.cu chooses among them.
//
// Few rows cannot fill the card. Their keys are then split between blocks, each of which leaves a *part* of
// the row in the workspace, and a second launch joins the parts.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_CUH

#include <algorithm>

#include "backend/cuda/runtime/launch.cuh"

// In memory a part is these two floats, and then its weighted sums. A row's parts follow each other.
enum { LARGEST, TOTAL, SUMS };

constexpr int MOST_SPLITS = 32;  // a lane joins each

// One element of a part.
struct Part {
  float largest = -INFINITY, total = 0, sum = 0;

  __device__ static Part load(const float *part, int element) {
    return {part[LARGEST], part[TOTAL], part[SUMS + element]};
  }

  // `largest` must cover the other's already.
  __device__ void add(Part other) {
    float weight = __expf(other.largest - score_shift(largest));
    total += weight * other.total;
    sum += weight * other.sum;
  }

  __device__ void store_weight(float *part) const {
    part[LARGEST] = largest;
    part[TOTAL] = total;
  }

  __device__ void store(float *part, int element) const {
    if (element == 0) store_weight(part);
    part[SUMS + element] = sum;
  }

  __device__ float mean() const {
    return weighted_mean(sum, total);
  }
};

inline bool is_plain(const AttentionTask &task) {
  return !task.window && task.softcap == 0 && !task.mask.data && !task.sinks.data && !task.pages.data &&
         !task.offsets.data;
}

PORTABLE int64_t attention_groups(const AttentionTask *task) {
  return task->sequences * task->k.shape.dims[HEAD_AXIS];
}

PORTABLE int64_t attention_rows_per_group(const AttentionTask *task) {
  return task->q.shape.dims[TOKEN_AXIS] * attention_heads_per_group(task);
}

PORTABLE Group numbered_group(const AttentionTask *task, int64_t number, IndexFault *fault) {
  int64_t kv_heads = task->k.shape.dims[HEAD_AXIS];
  return attention_group(task, number / kv_heads, number % kv_heads, fault);
}

// As many as are wanted, if each can get `least_keys`.
inline int64_t count_splits(const AttentionTask &task, int64_t wanted, int64_t least_keys) {
  int64_t possible = divide_up(task.capacity, least_keys);
  return std::clamp(std::min(wanted, possible), int64_t{1}, int64_t{MOST_SPLITS});
}

// Below, `parts` is NULL if there is only one split.

// attention_decode.cu: one query, on tensor cores.
bool decode_serves(const AttentionTask &task);
int64_t decode_splits(const AttentionTask &task);
tycho_status attend_decode(Queue queue, const AttentionTask &task, float *parts, IndexFault *fault,
                           Chaining chaining);

// attention_prefill.cu: many queries, on tensor cores. It never splits.
bool prefill_serves(const AttentionTask &task);
tycho_status attend_prefill(Queue queue, const AttentionTask &task, IndexFault *fault);

// attention_general.cu: any task.
int64_t general_splits(const AttentionTask &task);
tycho_status attend_general(Queue queue, const AttentionTask &task, float *parts, IndexFault *fault);

#endif
