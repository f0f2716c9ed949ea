// Attention: choosing a kernel, and joining the parts of rows that it split.
#include "backend/cuda/attention/attention.cuh"
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace {

// A warp for each element, and a lane for each of its parts. That keeps it to one trip to memory.
template <class T>
__global__ void __launch_bounds__(THREADS) join_kernel(const __grid_constant__ AttentionTask task, int splits,
                                                       const float *parts, Chaining chaining) {
  enter_chain(chaining);
  auto size = static_cast<unsigned>(task.q.shape.dims[SIZE_AXIS]);
  auto queries = static_cast<unsigned>(task.q.shape.dims[TOKEN_AXIS]);
  auto heads = static_cast<unsigned>(task.q.shape.dims[HEAD_AXIS]);
  unsigned blocks = (size + WARPS - 1) / WARPS, row = blockIdx.x / blocks, lane = threadIdx.x % WARP;
  unsigned element = blockIdx.x % blocks * WARPS + threadIdx.x / WARP, token = row / heads;
  T *out =
      kept(reinterpret_cast<T *>(head_address(&task.out, token / queries, token % queries, row % heads)));
  const float *own = kept(parts + (int64_t{row} * splits + lane) * (SUMS + size));
  await_chain();
  if (element >= size) return;
  Part part = lane < splits ? Part::load(own, element) : Part{},
       joined = {across_warp(part.largest, [](float a, float b) { return fmaxf(a, b); })};
  joined.add(part);
  auto plus = [](float a, float b) { return a + b; };
  float mean = weighted_mean(across_warp(joined.sum, plus), across_warp(joined.total, plus));
  if (lane == 0) out[element] = from_float<T>(mean);
}

int64_t count_rows(const AttentionTask &task) {
  return layout_count(&task.q) / task.q.shape.dims[SIZE_AXIS];
}

int64_t splits_of(const AttentionTask &task) {
  return decode_serves(task) ? decode_splits(task) : prefill_serves(task) ? 1 : general_splits(task);
}

tycho_status join(Queue queue, const AttentionTask &task, const float *parts, Chaining chaining) {
  int64_t blocks = count_rows(task) * divide_up(task.q.shape.dims[SIZE_AXIS], WARPS);
  LaunchShape shape = {static_cast<unsigned>(blocks), THREADS, 0, chaining.link};
  return with_float32_or_half(task.q.dtype, [&](auto value) {
    return launch(queue, shape, join_kernel<decltype(value)>, task, static_cast<int>(splits_of(task)), parts,
                  chaining);
  });
}

}  // namespace

size_t cuda_attention_workspace(const AttentionTask *task) {
  int64_t splits = splits_of(*task),
          floats = count_rows(*task) * splits * (SUMS + task->q.shape.dims[SIZE_AXIS]);
  return splits > 1 ? static_cast<size_t>(floats) * sizeof(float) : 0;
}

bool cuda_attention_chains(const AttentionTask *task) {
  return decode_serves(*task);
}

tycho_status cuda_chained_attention(Queue queue, const AttentionTask *task, void *workspace,
                                    IndexFault *fault, Chaining chaining) {
  if (decode_splits(*task) == 1) return attend_decode(queue, *task, nullptr, fault, chaining);
  auto *parts = static_cast<float *>(workspace);
  TRY(attend_decode(queue, *task, parts, fault, chaining));
  return join(queue, *task, parts, {chaining.followed ? LINK_AHEAD : LINK_NONE, chaining.followed});
}

tycho_status cuda_attention(Queue queue, const AttentionTask *task, void *workspace, IndexFault *fault) {
  if (decode_serves(*task)) return cuda_chained_attention(queue, task, workspace, fault, UNCHAINED);
  if (prefill_serves(*task)) return attend_prefill(queue, *task, fault);
  if (general_splits(*task) == 1) return attend_general(queue, *task, nullptr, fault);
  auto *parts = static_cast<float *>(workspace);
  TRY(attend_general(queue, *task, parts, fault));
  return join(queue, *task, parts, UNCHAINED);
}
