// Penalties on the logits of repeated tokens. A block takes a slice of a row, and keeps its tallies in shared
// memory.
#include "backend/cuda/floats.cuh"

namespace {

constexpr int BLOCK = 512, ITEMS = PENALTY_SLICE / BLOCK;

template <class T>
__device__ T *row_start(const Layout &layout, int64_t row) {
  return reinterpret_cast<T *>(layout.data) + row * layout.strides[0];
}

// The whole block calls it. Each thread must have finished with its own tallies of the slice before.
__device__ void tally_tokens(uint32_t *tallies, const Penalties &penalties, int64_t first) {
#pragma unroll
  for (int i = 0; i < ITEMS; i++) tallies[i * BLOCK + threadIdx.x] = 0;
  __syncthreads();
#pragma unroll 1
  for (int64_t position = threadIdx.x; position < penalties.length; position += BLOCK) {
    uint64_t place = static_cast<uint64_t>(penalties.tokens[position]) - first;
    if (place >= PENALTY_SLICE) continue;
    atomicOr(&tallies[place], tally_flags(&penalties, position));
    if (position >= penalties.start) atomicAdd(&tallies[place], TALLY_GENERATED);
  }
  __syncthreads();
}

template <class T>
__global__ void __launch_bounds__(BLOCK) penalize_kernel(const __grid_constant__ PenalizeTask task) {
  __shared__ uint32_t tallies[PENALTY_SLICE];
  int64_t first = int64_t{blockIdx.x} * PENALTY_SLICE, count = task.logits.shape.dims[1] - first;
  for (int64_t row = blockIdx.y; row < task.logits.shape.dims[0]; row += gridDim.y) {
    const T *logits = row_start<T>(task.logits, row) + first;
    T *out = row_start<T>(task.out, row) + first, held[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) held[i] = logits[min(int64_t{i * BLOCK + threadIdx.x}, count - 1)];
    Penalties penalties = penalties_of(&task, row);
    tally_tokens(tallies, penalties, first);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
      int place = i * BLOCK + threadIdx.x;
      uint32_t tally = tallies[place];
      if (tally) held[i] = from_float<T>(penalized(&penalties, static_cast<float>(held[i]), tally));
      if (place < count && (tally || out != logits)) out[place] = held[i];
    }
  }
}

}  // namespace

tycho_status cuda_penalize(Queue queue, const PenalizeTask *task, void *workspace, IndexFault *fault) {
  constexpr int64_t MOST_ROWS = 65535;
  int64_t rows = task->logits.shape.dims[0];
  dim3 grid(penalty_slices(task), rows < MOST_ROWS ? rows : MOST_ROWS);
  return with_float32_or_half(task->logits.dtype, [&](auto value) {
    return launch(queue, grid, BLOCK, penalize_kernel<decltype(value)>, *task);
  });
}
