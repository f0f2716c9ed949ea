// Joins the parts of rows whose keys were split.
#include "backend/cuda/attention/parts.cuh"
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace {

constexpr int ELEMENTS = 4;  // of a row, that a thread loads at once

// Neighbouring lanes share the parts of the same elements. Up to 32 parts take one trip to memory.
template <class T>
__global__ void __launch_bounds__(THREADS) join_kernel(const __grid_constant__ AttentionPlan plan,
                                                       unsigned rows, unsigned lanes, Chaining chaining) {
  enter_chain(chaining);
  auto queries = static_cast<unsigned>(plan.task.q.shape.dims[TOKEN_AXIS]);
  unsigned heads = plan.heads * plan.kv_heads, floats = part_floats(plan.size);
  unsigned thread = blockIdx.x * THREADS + threadIdx.x, lane = thread % lanes,
           vectors = (floats - SUMS) / ELEMENTS;
  unsigned row = thread / lanes / vectors, first = thread / lanes % vectors * ELEMENTS, token = row / heads;
  T *out = kept(
      reinterpret_cast<T *>(head_address(&plan.task.out, token / queries, token % queries, row % heads)) +
      first);
  const float *part = kept(plan.parts + (int64_t{row} * plan.splits + lane) * floats);
  await_chain();

  Part joined;
  float sums[ELEMENTS] = {};
#pragma unroll 1
  for (unsigned split = lane; split < plan.splits && row < rows; split += lanes, part += lanes * floats) {
    float2 head = *reinterpret_cast<const float2 *>(part);
    float4 own = *reinterpret_cast<const float4 *>(part + SUMS + first);
    Merger merged(joined, {head.x, head.y});
    float terms[] = {own.x, own.y, own.z, own.w};
    for (int i = 0; i < ELEMENTS; i++) sums[i] = merged(sums[i], terms[i]);
  }
  float largest = joined.largest;
  for (unsigned distance = 1; distance < lanes; distance *= 2)
    largest = fmaxf(largest, shuffle_xor(largest, distance));
  float decay = joined.admit(largest);
  for (float &sum : sums) sum *= decay;
  for (unsigned distance = 1; distance < lanes; distance *= 2) {
    joined.total += shuffle_xor(joined.total, distance);
    for (float &sum : sums) sum += shuffle_xor(sum, distance);
  }
  float factor = weighted_mean(1, joined.total);
  for (int i = 0; i < ELEMENTS; i++) {
    if (lane == 0 && row < rows && first + i < plan.size) out[i] = from_float<T>(sums[i] * factor);
  }
}

}  // namespace

tycho_status join_parts(Queue queue, const AttentionPlan *plan, Chaining chaining) {
  constexpr int64_t FILLS_A_CARD = 1 << 17;  // threads
  int64_t rows = attention_rows(&plan->task), vectors = rows * divide_up(plan->size, ELEMENTS);
  int lanes = power_of_two(plan->splits, power_of_two(FILLS_A_CARD / vectors, WARP));
  LaunchShape shape = {static_cast<unsigned>(divide_up(vectors * lanes, THREADS)), THREADS, 0, chaining.link};
  return with_float32_or_half(plan->task.q.dtype, [&](auto value) {
    return launch(queue, shape, join_kernel<decltype(value)>, *plan, static_cast<unsigned>(rows),
                  static_cast<unsigned>(lanes), chaining);
  });
}
