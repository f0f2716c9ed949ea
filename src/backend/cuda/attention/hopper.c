// Launches hopper.cuh and the kernels around it, which are compiled at their first use.
#include <stdio.h>

#include "backend/cuda/attention/tensor_maps.h"
#include "backend/cuda/jit/generated.h"

enum { WARPGROUP = 128, COUNTER_BYTES = 16 };

static size_t carried_bytes(const AttentionPlan *plan) {
  size_t rows =
      plan->traits & HOPPER_CARRIES && plan->splits == 1 ? (size_t)plan->blocks * (size_t)plan->tile_rows : 0;
  return rows * (size_t)carried_floats(plan->width) * sizeof(float);
}

size_t hopper_workspace(const AttentionPlan *plan) {
  return carried_bytes(plan) + (plan->claims ? COUNTER_BYTES : 0);
}

static tycho_status generate_link(DeviceFunction **function, int device, const char *name) {
  return cuda_generate(function, device, "#include \"backend/cuda/attention/hopper_links.cuh\"", name);
}

static tycho_status generate_join(DeviceFunction **function, const AttentionTask *task) {
  char name[64];
  (void)snprintf(name, sizeof name, "hopper::join_segments<%s>", attention_type_name(&task->q));
  return generate_link(function, task->device, name);
}

static tycho_status generate(DeviceFunction **function, const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  char name[96];
  (void)snprintf(name, sizeof name, "hopper::attention<%s, %s, %d, %d, %d, %d>",
                 attention_type_name(&task->q), attention_type_name(&task->mask), plan->width,
                 plan->tile_rows / CONSUMER_ROWS, plan->step_keys, plan->traits);
  return cuda_generate(function, task->device, "#include \"backend/cuda/attention/hopper.cuh\"", name);
}

static tycho_status clear_counter(Queue queue, unsigned *counter, Link link) {
  DeviceFunction *function = NULL;
  TRY(generate_link(&function, queue.device, "hopper::clear_counter"));
  return cuda_launch_function(queue, function, &(LaunchShape){.blocks = 1, .threads = 1, .link = link},
                              (void *[]){&counter, &(Chaining){link, true}});
}

tycho_status attend_hopper(Queue queue, AttentionPlan *plan, char *workspace, Chaining chaining) {
  DeviceFunction *function = NULL, *join = NULL;
  TensorMaps maps = {0};
  TRY(generate(&function, plan));
  if (splits_segments(plan)) TRY(generate_join(&join, &plan->task));
  TRY(describe_arrays(&maps, plan));
  plan->carried = (float *)workspace;
  if (plan->claims) {
    plan->counter = (unsigned *)(workspace + carried_bytes(plan));
    TRY(clear_counter(queue, plan->counter, chaining.link));
    chaining.link = LINK_AHEAD;
  }
  bool pairs = plan->traits & HOPPER_PAIRS;
  LaunchShape shape = {.blocks = plan->blocks,
                       .threads = (unsigned)(plan->tile_rows / CONSUMER_ROWS + 1) * WARPGROUP,
                       .shared = (unsigned)(pairs ? cuda_half_shared_bytes : cuda_shared_bytes)(queue.device),
                       .link = chaining.link};
  return cuda_launch_function(
      queue, function, &shape,
      (void *[]){&maps.queries, &maps.keys, &maps.values, &maps.masks, plan, &chaining});
}

tycho_status join_segments(Queue queue, const AttentionPlan *plan, Chaining chaining) {
  enum { THREADS = 256, ELEMENTS = 4 };
  DeviceFunction *function = NULL;
  TRY(generate_join(&function, &plan->task));
  unsigned threads =
      (unsigned)attention_tiles(&plan->task, 1) * plan->kv_heads * (unsigned)plan->size / ELEMENTS;
  LaunchShape shape = {
      .blocks = (threads + THREADS - 1) / THREADS, .threads = THREADS, .link = chaining.link};
  return cuda_launch_function(queue, function, &shape, (void *[]){(void *)plan, &threads, &chaining});
}
