// Moving the faults of a graph's launch out of the graph's slots.
#include "backend/cuda/runtime/launch.cuh"

namespace {

// One thread for each slot, so that all the reads of pinned memory cross the bus together.
__global__ void move_faults_kernel(IndexFault *dst, IndexFault *src, size_t count) {
  size_t slot = static_cast<size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (slot < count) fault_move(dst + slot, src + slot);
}

}  // namespace

tycho_status cuda_move_faults(Queue queue, IndexFault *dst, IndexFault *src, size_t count) {
  auto blocks = static_cast<unsigned>(divide_up(static_cast<int64_t>(count), THREADS));
  return launch(queue, blocks, THREADS, move_faults_kernel, dst, src, count);
}
