// Chooses and launches a variant of decode.cuh. The usual ones are built ahead, and the rest at their first
// use.
#include <algorithm>
#include <cstdio>

#include "backend/cuda/attention/decode.cuh"
#include "backend/cuda/jit/generated.h"

namespace {

constexpr int BUILT_WIDTH = 128;  // the widest

int line_bytes(const AttentionPlan &plan) {
  return plan.width * static_cast<int>(dtype_size(plan.task.q.dtype));
}

bool has_built_variant(const AttentionPlan &plan) {
  return plan.task.q.dtype != TYCHO_FLOAT32 && plan.size <= BUILT_WIDTH && !plan.task.pages.data;
}

// Splitting costs a second kernel, and so must save some trips. A long cache is split even if the card is
// full, since most of its sequences may be short.
unsigned count_splits(const AttentionPlan &plan, int blocks) {
  constexpr int64_t MOST_UNSPLIT_KEYS = 512, MOST_UNSPLIT_TRIPS = 4, LONG_CACHE = 4096, MOST_SPLITS = 32;
  int64_t keys = keys_in_sight(&plan.task), trips = divide_up(keys, plan.step_keys);
  if (keys <= MOST_UNSPLIT_KEYS && trips <= MOST_UNSPLIT_TRIPS) return 1;
  int64_t tiles = plan.groups * plan.tiles, for_long = std::min(keys / LONG_CACHE, 16 * blocks / tiles);
  return std::clamp(std::max(blocks / tiles, for_long), int64_t{1}, std::min(trips, MOST_SPLITS));
}

}  // namespace

bool decode_serves(const AttentionPlan *plan) {
  const AttentionTask &task = plan->task;
  const int64_t *k = task.k.strides, *v = task.v.strides;
  if (k[TOKEN_AXIS] != v[TOKEN_AXIS] || llabs(k[TOKEN_AXIS]) > INT32_MAX / 4 ||
      (task.pages.data && k[0] != v[0]))
    return false;
  return task.q.shape.dims[TOKEN_AXIS] == 1 && !task.offsets.data && !task.mask.data &&
         (has_built_variant(*plan) || cuda_can_generate());
}

// A chain has room for one block on each multiprocessor. Many short sequences therefore get smaller teams.
void plan_decode(AttentionPlan *plan) {
  constexpr int64_t MOST_TRIPS = 6;
  int blocks = cuda_multiprocessors(plan->task.device);
  plan->kernel = DECODE_KERNEL;
  plan->width = std::max(power_of_two(plan->size), 64);
  int warps = plan->team = decode_warps(line_bytes(*plan));
  plan->step_keys = warps * keys_per_warp(line_bytes(*plan));
  plan->tiles = divide_up(plan->heads, DECODE_ROWS);
  plan->splits = count_splits(*plan, blocks);
  plan->units = plan->groups * plan->tiles * plan->splits;
  int64_t trips = divide_up(keys_in_sight(&plan->task), keys_per_warp(line_bytes(*plan)));
  while (2 * trips <= MOST_TRIPS * plan->team && plan->team > 1 &&
         plan->units * plan->team > blocks * warps && cuda_can_generate())
    plan->team /= 2;
}

tycho_status attend_decode(Queue queue, const AttentionPlan *plan, Chaining chaining) {
  int bytes = line_bytes(*plan), warps = decode_warps(bytes);
  LaunchShape shape = {
      static_cast<unsigned>(divide_up(plan->units, warps / plan->team)), static_cast<unsigned>(warps * WARP),
      static_cast<unsigned>(warps * (2 * keys_per_warp(bytes) + DECODE_ROWS) * (bytes + VECTOR_BYTES)),
      chaining.link, chaining.followed};
  if (has_built_variant(*plan) && plan->team == warps) {
    return with_half(plan->task.q.dtype, [&](auto value) {
      using T = decltype(value);
      auto kernel = plan->width == BUILT_WIDTH ? decode_attention<T, BUILT_WIDTH, WARPS, false>
                                               : decode_attention<T, 64, WARPS, false>;
      return launch(queue, shape, kernel, *plan, chaining);
    });
  }
  char name[96];
  snprintf(name, sizeof name, "decode_attention<%s, %d, %d, %s>", attention_type_name(&plan->task.q),
           plan->width, plan->team, plan->task.pages.data ? "true" : "false");
  DeviceFunction *function;
  TRY(cuda_generate(&function, queue.device, "#include \"backend/cuda/attention/decode.cuh\"", name));
  return launch(queue, shape, function, *plan, chaining);
}
