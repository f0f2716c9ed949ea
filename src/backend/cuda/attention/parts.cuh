// The parts of a row whose keys are split, and how they merge.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_PARTS_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_PARTS_CUH

#include "backend/cuda/attention/plan.h"

// One element of a part. The roundings are spelt out, so that every kernel merges to the same bits.
struct Part {
  float largest = -INFINITY, total = 0, sum = 0;

  __device__ static Part load(const float *part, int element) {
    return {part[LARGEST], part[TOTAL], part[SUMS + element]};
  }

  // Raises `largest` to at least that score. Returns the factor by which the weights shrink.
  __device__ float admit(float score) {
    float before = largest;
    largest = fmaxf(largest, score);
    float decay = __expf(before - score_shift(largest));
    total = __fmul_rn(total, decay);
    sum = __fmul_rn(sum, decay);
    return decay;
  }

  // `largest` must cover the other's already. Returns the other's weight.
  __device__ float add(Part other) {
    float weight = __expf(other.largest - score_shift(largest));
    total = fmaf(weight, other.total, total);
    sum = fmaf(weight, other.sum, sum);
    return weight;
  }

  // Returns the factor by which the other weights shrink.
  __device__ float add_sink(float sink) {
    float decay = admit(sink);
    add({sink, 1});
    return decay;
  }

  // What turns the sums, times `decay`, into their means.
  __device__ float factor_to_mean(float decay) const {
    return total == 0 ? 0 : __fdividef(decay, total);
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

// Merges a later part's weight into an earlier one's, and then their sums.
struct Merger {
  float decay, weight;

  __device__ Merger(Part &earlier, Part later)
      : decay(earlier.admit(later.largest)), weight(earlier.add(later)) {}

  __device__ float operator()(float earlier, float later) const {
    return fmaf(weight, later, __fmul_rn(earlier, decay));
  }
};

inline __device__ float *part_of(const AttentionPlan &plan, RowPlace place, int split) {
  const int64_t *dims = plan.task.q.shape.dims;
  int64_t row = (place.batch * dims[TOKEN_AXIS] + place.token) * dims[HEAD_AXIS] + place.head;
  return plan.parts + (row * plan.splits + split) * part_floats(plan.size);
}

#endif
