// Launching the GEMV. Its kernels for the usual steps on plain half types are built ahead, and the others on
// demand.
#include <algorithm>

#include "backend/cuda/gemm/gemv.cuh"
#include "backend/cuda/gemm/kernel_name.h"

namespace {

constexpr int FEWEST_SLOTS = 2, STATIC_BYTES = 512;
constexpr int SHORT_LINE = 128, LONG_LINE = 256;  // in columns of quantised weights

// The most rows of input for which the kernel is compiled. Plain weights gain nothing from two or four.
int kernel_rows(const FusedProduct &task) {
  if (is_indexed(&task) || task.m == 1) return 1;
  return is_quantized(&task) ? power_of_two(task.m) : GEMV_MAX_ROWS;
}

// The columns of a line. Quantised weights have short ones where long ones would leave warps idle, or take
// too much of a slot.
int line_columns(const FusedProduct &task) {
  if (!is_quantized(&task)) return PLAIN_LINE * pack_lanes(task.dtype);
  bool is_large = task.quantized.bits == 8 || kernel_rows(task) > 2 || task.dtype == TYCHO_FLOAT32;
  return is_large || task.k <= WARPS * SHORT_LINE ? SHORT_LINE : LONG_LINE;
}

int line_vectors(const FusedProduct &task) {
  return line_columns(task) / pack_lanes(task.dtype);
}

// What a warp has of a slot, in whole cache lines.
int count_share(const FusedProduct &task, int input_rows) {
  if (!is_quantized(&task)) return (TILE_ROWS + input_rows) * PLAIN_LINE;
  GemvLines lines = gemv_lines(task.quantized, line_columns(task));
  int inputs = static_cast<int>(divide_up(input_rows * (line_vectors(task) + 1), PLAIN_LINE)) * PLAIN_LINE;
  return TILE_ROWS * (lines.codes + lines.high + lines.groups + lines.spans) + inputs;
}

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
  plan.slices = static_cast<int>(divide_up(plan.vectors, WARPS * line_vectors(task)));
  plan.by_distance = divisor_of(plan.distance);
  if (is_quantized(&task)) plan.planes = quantized_planes(task.quantized, task.k);
  return plan;
}

int64_t count_slices(const GemvPlan &plan, int64_t blocks) {
  return divide_up(plan.tiles, blocks) * plan.passes * plan.slices;
}

// With the rings, six slices for each multiprocessor are on their way before the wait. More would delay the
// kernels before it, and a short product gains nothing.
int count_prefetched(const GemvPlan &plan, int64_t blocks, int device) {
  constexpr int64_t AHEAD = 6, MOST = 8, SHORT = 4;
  if (count_slices(plan, blocks) <= plan.slots + SHORT) return 0;
  return static_cast<int>(
      std::clamp<int64_t>(AHEAD * cuda_multiprocessors(device) / blocks - plan.slots, 0, MOST));
}

// A deep ring bridges the time between kernels, but delays the small loads that they wait for. It pays only
// if the kernel catches up afterwards, and long lines of narrow codes are multiplied little faster than they
// arrive.
int most_slots(const FusedProduct &task) {
  constexpr int MOST = 4;
  return is_quantized(&task) && task.quantized.bits < 8 && line_columns(task) == LONG_LINE ? FEWEST_SLOTS
                                                                                           : MOST;
}

// Returns the size of the shared memory, in vectors. It is at most `bytes` if the fewest slots and one tile
// fit those.
int plan_memory(GemvPlan &plan, const FusedProduct &task, int64_t blocks, int bytes) {
  constexpr int MOST_ITEMS = 16;
  constexpr int ADDRESSES = GEMV_LANES * sizeof(Addresses) / VECTOR_BYTES,
                PARTS = sizeof(Parts) / VECTOR_BYTES;
  bool normed = task.norm.x.data;
  int rows = is_indexed(&task) ? 1 : task.m, tiles = static_cast<int>(divide_up(plan.tiles, blocks));
  plan.share = count_share(task, normed ? 0 : rows);
  // Zeros pad what the kernel multiplies past the end, and one more vector avoids bank conflicts.
  int step = is_quantized(&task) ? WARPS * line_vectors(task) : PLAIN_LINE;
  plan.staged_pitch = static_cast<int>(divide_up(plan.vectors, step)) * step + 1;
  int staged = normed ? gemv_staged_rows(&task) * plan.staged_pitch : 0;
  int slot = plan.share * WARPS, tile = rows * (ADDRESSES + PARTS),
      room = (bytes - STATIC_BYTES) / VECTOR_BYTES - staged;
  plan.group = std::max(std::min({MOST_ITEMS / rows, tiles, (room - FEWEST_SLOTS * slot) / tile}), 1);
  int64_t fitting = (room - plan.group * tile) / slot;
  plan.slots = static_cast<int>(
      std::clamp<int64_t>(std::min(fitting, count_slices(plan, blocks)), FEWEST_SLOTS, most_slots(task)));
  plan.slot_bytes = slot * VECTOR_BYTES;
  plan.last_slot = (plan.slots - 1) * plan.slot_bytes;
  plan.addresses = plan.slots * slot;
  plan.parts = plan.addresses + plan.group * rows * ADDRESSES;
  plan.staged = plan.addresses + plan.group * tile;
  return plan.staged + staged;
}

tycho_status find_kernel(DeviceFunction **kernel, const FusedProduct &task, int device) {
  const char *type = element_type_name(task.dtype),
             *tiles = is_indexed(&task) ? "IndexedTiles" : "DenseTiles";
  const char *residual = task.residual.y.data ? "true" : "false";
  int rows = kernel_rows(task);
  if (!is_quantized(&task))
    return find_product_kernel(kernel, device, "gemv", "gemv_kernel<%s, %d, %s, %s>", type, rows, tiles,
                               residual);
  return find_product_kernel(
      kernel, device, "gemv_quantized", "gemv_kernel<%s, %d, %s, %s, QuantizedWeights<%s, %d, %llu, %d>>",
      type, rows, tiles, residual, type, rows, static_cast<unsigned long long>(quantized_key(task.quantized)),
      line_columns(task));
}

bool is_power_of_two(int value) {
  return (value & (value - 1)) == 0;
}

}  // namespace

bool gemv_has_room(const FusedProduct *task) {
  GemvPlan plan = plan_tiles(*task);
  return plan_memory(plan, *task, 1, MAX_SHARED_BYTES) * VECTOR_BYTES + STATIC_BYTES <= MAX_SHARED_BYTES;
}

bool gemv_takes_quantized(const FusedProduct *task) {
  constexpr int MOST_COLUMNS = 1 << 24;
  QuantizedLayout q = task->quantized;
  if (task->n < 1 || task->n > MOST_COLUMNS || task->k < 1 || task->k > MOST_COLUMNS ||
      task->k % pack_lanes(task->dtype) || task->b.pitch < 0 || task->b.pitch > INT32_MAX)
    return false;
  FusedProduct bare = *task;
  bare.norm = {};
  return is_power_of_two(q.group) && is_power_of_two(quantized_group_bytes(q)) && gemv_has_room(&bare) &&
         cuda_can_generate();
}

// Two blocks should fit a multiprocessor.
tycho_status cuda_gemv(Queue queue, const FusedProduct *task, Chaining chaining) {
  GemvPlan plan = plan_tiles(*task);
  unsigned blocks = count_blocks(plan.tiles, chaining.followed, queue.device);
  unsigned bytes = plan_memory(plan, *task, blocks, cuda_half_shared_bytes(queue.device)) * VECTOR_BYTES;
  if (chaining.link == LINK_AHEAD && !is_quantized(task))
    plan.prefetched = count_prefetched(plan, blocks, queue.device);
  LaunchShape shape = {blocks, THREADS, bytes, chaining.link, chaining.followed};
  if (is_quantized(task) || is_indexed(task) || task->residual.y.data || task->dtype == TYCHO_FLOAT32) {
    DeviceFunction *kernel = nullptr;
    TRY(find_kernel(&kernel, *task, queue.device));
    return launch(queue, shape, kernel, *task, plan, chaining);
  }
  return with_half(task->dtype, [&](auto value) {
    using T = decltype(value);
    return launch(queue, shape, task->m == 1 ? gemv_kernel<T, 1> : gemv_kernel<T, GEMV_MAX_ROWS>, *task, plan,
                  chaining);
  });
}
