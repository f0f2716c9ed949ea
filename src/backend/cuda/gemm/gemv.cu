// Launching the GEMV. Its kernels for the usual steps in a half type are built ahead, and the others on
// demand.
#include <algorithm>

#include "backend/cuda/gemm/gemv.cuh"
#include "backend/cuda/gemm/kernel_name.h"

namespace {

// A kernel that has a dependent launch after it leaves half of each multiprocessor to that one.
unsigned count_blocks(int64_t tiles, bool followed, int device) {
  int64_t count = cuda_multiprocessors(device);
  return static_cast<unsigned>(followed ? std::min(tiles, count)
                                        : divide_up(tiles, divide_up(tiles, 2 * count)));
}

GemvPlan plan_tiles(const FusedProduct &task) {
  const LinearIndexedTask &indexed = task.indexed;
  GemvPlan plan = {};
  plan.distance = gemv_distance(&task);
  plan.row_tiles = gemv_count_tiles(&task);
  plan.tiles = plan.row_tiles * (is_indexed(&task) ? task.m : 1);
  plan.passes = indexed.scales.data ? static_cast<int>(indexed.index.shape.dims[1]) : 1;
  plan.vectors = task.k / pack_lanes(task.dtype);
  return plan;
}

int64_t count_slices(const GemvPlan &plan, int64_t blocks) {
  return divide_up(plan.tiles, blocks) * plan.passes * divide_up(plan.vectors, SLICE);
}

// With the rings, six slices for each multiprocessor are on their way before the wait. More would delay the
// kernels before it, and a short product gains nothing.
int count_prefetched(const GemvPlan &plan, int64_t blocks, int device) {
  constexpr int64_t AHEAD = 6, MOST = 8, SHORT = 4;
  if (count_slices(plan, blocks) <= plan.slots + SHORT) return 0;
  return static_cast<int>(
      std::clamp<int64_t>(AHEAD * cuda_multiprocessors(device) / blocks - plan.slots, 0, MOST));
}

// Returns the size of the shared memory, in vectors. Two blocks should fit a multiprocessor.
int plan_memory(GemvPlan &plan, const FusedProduct &task, int64_t blocks, int device) {
  constexpr int FEWEST_SLOTS = 2, MOST_SLOTS = 4, MOST_ITEMS = 16, STATIC_BYTES = 512;
  bool normed = task.norm.x.data;
  int rows = is_indexed(&task) ? 1 : task.m, share = static_cast<int>(divide_up(plan.tiles, blocks));
  plan.group = std::min(MOST_ITEMS / rows, share);
  plan.slot_rows = TILE_ROWS + (normed ? 0 : rows);
  int items = plan.group * rows, addresses = items * GEMV_LANES * sizeof(Addresses) / VECTOR_BYTES,
      parts = items * sizeof(Parts) / VECTOR_BYTES;
  int staged = normed ? gemv_staged_rows(&task) * staged_pitch(plan.vectors) : 0;
  int rest = addresses + parts + staged, slot = plan.slot_rows * SLICE;
  int room = ((cuda_half_shared_bytes(device) - STATIC_BYTES) / VECTOR_BYTES - rest) / slot;
  int64_t slices = count_slices(plan, blocks);
  plan.slots =
      static_cast<int>(std::clamp<int64_t>(std::min<int64_t>(room, slices), FEWEST_SLOTS, MOST_SLOTS));
  plan.addresses = plan.slots * slot;
  plan.parts = plan.addresses + addresses;
  plan.staged = plan.parts + parts;
  return plan.addresses + rest;
}

}  // namespace

tycho_status cuda_gemv(Queue queue, const FusedProduct *task, Chaining chaining) {
  GemvPlan plan = plan_tiles(*task);
  unsigned blocks = count_blocks(plan.tiles, chaining.followed, queue.device);
  unsigned bytes = plan_memory(plan, *task, blocks, queue.device) * VECTOR_BYTES;
  if (chaining.link == LINK_AHEAD) plan.prefetched = count_prefetched(plan, blocks, queue.device);
  LaunchShape shape = {blocks, THREADS, bytes, chaining.link, chaining.followed};
  if (is_indexed(task) || task->residual.y.data || task->dtype == TYCHO_FLOAT32) {
    DeviceFunction *kernel = nullptr;
    TRY(find_product_kernel(
        &kernel, queue.device, "gemv", "gemv_kernel<%s, %d, %s, %s>", element_type_name(task->dtype),
        is_indexed(task) || task->m == 1 ? 1 : GEMV_MAX_ROWS,
        is_indexed(task) ? "IndexedTiles" : "DenseTiles", task->residual.y.data ? "true" : "false"));
    return launch(queue, shape, kernel, *task, plan, chaining);
  }
  return with_half(task->dtype, [&](auto value) {
    using T = decltype(value);
    return launch(queue, shape, task->m == 1 ? gemv_kernel<T, 1> : gemv_kernel<T, GEMV_MAX_ROWS>, *task, plan,
                  chaining);
  });
}
