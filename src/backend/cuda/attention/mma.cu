// Chooses and launches a variant of mma.cuh. The usual ones are built ahead, and the rest at their first use.
#include <cstdio>

#include "backend/cuda/attention/mma.cuh"
#include "backend/cuda/jit/generated.h"

namespace {

constexpr int SLAB_ROWS = MMA_WARPS * SIDE;

// As many as registers and shared memory have room for.
constexpr int keys_per_step(int width, bool is_float32) {
  return is_float32 ? (width <= 128 ? 32 : 16) : width <= 128 ? 64 : 48;
}

// Of the variants with two slabs, only the plain ones are built ahead.
template <class T, int WIDTH, int SLABS>
constexpr auto BUILT = mma_attention<T, void, WIDTH, SLABS, keys_per_step(WIDTH, false), SLABS == 2>;

bool is_plain(const AttentionTask &task) {
  return !task.pages.data && task.softcap == 0;
}

int built_width(int size) {
  return size <= 64 ? 64 : size <= 128 ? 128 : MAX_HEAD_SIZE;
}

void divide(AttentionPlan *plan, int slabs) {
  int keys = keys_per_step(plan->width, plan->task.q.dtype == TYCHO_FLOAT32);
  divide_into_units(plan, slabs * SLAB_ROWS, keys, 2 * cuda_multiprocessors(plan->task.device));
  plan->alignment = plan->task.batch_invariant ? keys : 1;
  if (plan->task.batch_invariant) set_splits(plan, 1);
}

tycho_status launch_generated(Queue queue, LaunchShape shape, const AttentionPlan &plan) {
  char name[96];
  snprintf(name, sizeof name, "mma_attention<%s, %s, %d, %d, %d, %s>", attention_type_name(&plan.task.q),
           attention_type_name(&plan.task.mask), plan.width, plan.tile_rows / SLAB_ROWS, plan.step_keys,
           plan.runs_plain ? "true" : "false");
  DeviceFunction *function;
  TRY(cuda_generate(&function, queue.device, "#include \"backend/cuda/attention/mma.cuh\"", name));
  return launch(queue, shape, function, plan);
}

}  // namespace

bool mma_is_built(const AttentionPlan *plan) {
  return plan->task.q.dtype != TYCHO_FLOAT32 && !plan->task.mask.data;
}

// A second slab halves the traffic in keys and values, but only pays while there are tiles for all the card.
void plan_mma(AttentionPlan *plan, bool may_generate) {
  bool is_float32 = plan->task.q.dtype == TYCHO_FLOAT32;
  int multiprocessors = cuda_multiprocessors(plan->task.device);
  plan->kernel = MMA_KERNEL;
  plan->width = may_generate ? static_cast<int>(divide_up(plan->size, SIDE)) * SIDE : built_width(plan->size);
  if (plan->width <= (is_float32 || plan->task.mask.data ? 64 : 128) &&
      (may_generate || is_plain(plan->task))) {
    divide(plan, 2);
    int64_t rows = attention_rows(&plan->task), tiles = plan->groups * plan->tiles;
    plan->runs_plain = is_plain(plan->task);
    if (tiles >= multiprocessors && rows > tiles * SLAB_ROWS) return;
  }
  divide(plan, 1);
  plan->runs_plain =
      may_generate && !is_float32 && plan->width > 128 && plan->tiles > 1 && is_plain(plan->task);
}

tycho_status attend_mma(Queue queue, const AttentionPlan *plan) {
  int64_t line_bytes = plan->width * dtype_size(plan->task.q.dtype) + VECTOR_BYTES;
  auto bytes = static_cast<unsigned>((plan->tile_rows + 2 * plan->step_keys) * line_bytes);
  LaunchShape shape = {plan->units, MMA_THREADS, bytes, LINK_NEVER};
  bool tall = plan->tile_rows > SLAB_ROWS;
  if (!mma_is_built(plan) || tall != plan->runs_plain || plan->width != built_width(plan->size))
    return launch_generated(queue, shape, *plan);
  return with_half(plan->task.q.dtype, [&](auto value) {
    using T = decltype(value);
    auto kernel = plan->width == 64    ? (tall ? BUILT<T, 64, 2> : BUILT<T, 64, 1>)
                  : plan->width == 128 ? (tall ? BUILT<T, 128, 2> : BUILT<T, 128, 1>)
                                       : BUILT<T, MAX_HEAD_SIZE, 1>;
    return launch(queue, shape, kernel, *plan);
  });
}
