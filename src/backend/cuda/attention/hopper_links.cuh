// The small kernels that may run before and after hopper.cuh, as links of its chain.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_HOPPER_LINKS_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_HOPPER_LINKS_CUH

#include "backend/cuda/attention/fragments.cuh"
#include "backend/cuda/attention/parts.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace hopper {

// A memset would end the chain.
__global__ void clear_counter(unsigned *counter, Chaining chaining) {
  enter_chain(chaining);
  await_chain();
  *counter = 0;
}

// Merges each row's segments from left to right, to the bits that `carry` gives. A thread has four elements.
template <class T>
__global__ void __launch_bounds__(THREADS)
    join_segments(const __grid_constant__ AttentionPlan plan, unsigned threads, Chaining chaining) {
  enter_chain(chaining);
  const AttentionTask &task = plan.task;
  unsigned thread = min(blockIdx.x * THREADS + threadIdx.x, threads - 1), per_row = plan.size / 4;
  unsigned number = thread / per_row, first = thread % per_row * 4;
  RowTile tile = attention_tile(&task, 1, number / plan.kv_heads, number % plan.kv_heads, nullptr);
  RowPlace place = row_place(&task, tile.group, tile.first_row);
  KeyRange keys = query_keys(&task, tile.group, place.token - tile.group.first_query);
  int begin = segment_of(&plan, keys.begin), end = keys.end ? segment_of(&plan, keys.end - 1) + 1 : 0;
  await_chain();
  if (tile.rows <= 0) return;

  Part row;
  float4 sums = {};
#pragma unroll 4
  for (int segment = begin; segment < end; segment++) {
    const float *part = part_of(plan, place, segment);
    float2 weight = *reinterpret_cast<const float2 *>(part);
    float4 own = *reinterpret_cast<const float4 *>(part + SUMS + first);
    Merger merged(row, {weight.x, weight.y});
    sums = {merged(sums.x, own.x), merged(sums.y, own.y), merged(sums.z, own.z), merged(sums.w, own.w)};
  }
  float factor = row.factor_to_mean(task.sinks.data ? row.add_sink(row_sink(&task, place.head)) : 1);
  *reinterpret_cast<uint2 *>(row_address(&task.out, place) + first * sizeof(T)) = {
      pack_pair<T>(sums.x * factor, sums.y * factor), pack_pair<T>(sums.z * factor, sums.w * factor)};
}

}  // namespace hopper

#endif
