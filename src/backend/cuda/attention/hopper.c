// Chooses a variant of hopper.cuh, which is compiled at its first use, and launches it.
#include <stdio.h>

#include "backend/cuda/attention/plan.h"
#include "backend/cuda/jit/generated.h"
#include "backend/cuda/runtime/driver.h"

enum { WARPGROUP = 128, CONSUMER_ROWS = 64, PANEL_COLUMNS = 64, ELEMENT_BYTES = 2 };
enum { FEW_STEPS = 4 };
enum { LEAST_BOX = 8 };  // the keys after which the swizzle repeats

static bool has_tensor_map(const Layout *layout) {
  for (int axis = 0; axis < SIZE_AXIS; axis++) {
    int64_t bytes = layout->strides[axis] * ELEMENT_BYTES;
    if (layout->shape.dims[axis] > 1 && (bytes <= 0 || bytes >= INT64_C(1) << 40)) return false;
  }
  return true;
}

bool hopper_serves(const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  return cuda_capability(task->device) == 90 && task->q.dtype != TYCHO_FLOAT32 && has_tensor_map(&task->k) &&
         has_tensor_map(&task->v) && (!task->pages.data || task->k.shape.dims[TOKEN_AXIS] % LEAST_BOX == 0);
}

// As many as registers and shared memory have room for. The few keys of an image's patches are spread evenly.
static int keys_per_step(const AttentionTask *task, int width) {
  enum { FEWEST = 64 };
  int most = width <= 128 ? 128 : width <= 192 ? 96 : 80;
  if (task->mask.data && width > 128) most = 48;
  if (task->mask.data && width > 64 && task->mask.dtype != TYCHO_BOOL && most > 96)
    most = task->mask.dtype == TYCHO_FLOAT32 ? 80 : 96;
  int steps = (int)(task->capacity + most - 1) / most;
  if (task->causal || task->length.data || task->offsets.data || task->mask.data || steps > FEW_STEPS)
    return most;
  int even = ((int)task->capacity + 16 * steps - 1) / (16 * steps) * 16;
  return even > FEWEST ? even : FEWEST;
}

// The time of a step, against one of two consumers. A single one has nobody to overlap with.
static double step_cost(int consumers) {
  return consumers == 1 ? 0.8 : consumers == 2 ? 1 : 1.25;
}

void plan_hopper(AttentionPlan *plan) {
  plan->kernel = HOPPER_KERNEL;
  plan->width = (plan->size + 15) / 16 * 16;
  int slots = cuda_multiprocessors(plan->task.device), keys = keys_per_step(&plan->task, plan->width),
      best = 0;
  double least = INFINITY;
  for (int consumers = plan->width <= 64 && !plan->task.mask.data ? 3 : 2; consumers; consumers--) {
    double time = step_cost(consumers) * divide_into_units(plan, consumers * CONSUMER_ROWS, keys, slots);
    if (time < least) least = time, best = consumers;
  }
  divide_into_units(plan, best * CONSUMER_ROWS, keys, slots);
  plan->boxes_queries =
      CONSUMER_ROWS % plan->heads == 0 && plan->size >= PANEL_COLUMNS && has_tensor_map(&plan->task.q);
  int64_t both = plan->task.pages.data ? plan->task.k.shape.dims[TOKEN_AXIS] | keys : LEAST_BOX;
  plan->alignment = (int)(both & -both);
}

static bool is_ragged(const AttentionTask *task) {
  return task->sequences > 1 && (task->length.data || task->offsets.data);
}

// Dealing the units out in turn is even enough if they are short, or if their costs are known never to rise.
bool hopper_wants_counter(const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  return plan->kernel == HOPPER_KERNEL && plan->units > (unsigned)cuda_multiprocessors(task->device) &&
         plan->steps > FEW_STEPS &&
         (is_ragged(task) || (task->causal && plan->tiles > 1 && plan->section < plan->groups));
}

// Equal units go to the fewest blocks that need no more rounds. A last round with only a few would leave most
// of the bandwidth unused.
static unsigned count_blocks(const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  unsigned most = (unsigned)cuda_multiprocessors(task->device), rounds = (plan->units + most - 1) / most;
  bool are_equal = plan->tiles == 1 && !is_ragged(task);
  return are_equal || rounds == 1 ? (plan->units + rounds - 1) / rounds : most;
}

// A box is a panel of that many tokens and heads.
static tycho_status describe(CUtensorMap *map, int device, const Layout *layout, unsigned tokens,
                             unsigned heads) {
  cuuint64_t dims[4], strides[3];
  for (int axis = 0; axis < 4; axis++) dims[SIZE_AXIS - axis] = (cuuint64_t)layout->shape.dims[axis];
  for (int axis = 0; axis < SIZE_AXIS; axis++) {
    int64_t stride = layout->shape.dims[axis] > 1 ? layout->strides[axis] : MAX_HEAD_SIZE;
    strides[HEAD_AXIS - axis] = (cuuint64_t)stride * ELEMENT_BYTES;
  }
  cuuint32_t box[] = {PANEL_COLUMNS, heads, tokens, 1}, steps[] = {1, 1, 1, 1};
  return ON_DRIVER(
      device, "describing an array to the copy engine",
      TensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, layout->data, dims, strides, box, steps,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                           CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

tycho_status attend_hopper(Queue queue, const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  int consumers = plan->tile_rows / CONSUMER_ROWS;
  unsigned box_keys = (unsigned)(task->pages.data ? plan->alignment : plan->step_keys);
  char name[96];
  (void)snprintf(name, sizeof name, "hopper::attention<%s, %s, %d, %d, %d, %s>",
                 attention_type_name(&task->q), attention_type_name(&task->mask), plan->width, consumers,
                 plan->step_keys, plan->squeeze != 0 ? "true" : "false");
  DeviceFunction *function = NULL;
  TRY(cuda_generate(&function, queue.device, "#include \"backend/cuda/attention/hopper.cuh\"", name));
  CUtensorMap queries = {0}, keys, values;
  if (plan->boxes_queries)
    TRY(describe(&queries, queue.device, &task->q, CONSUMER_ROWS / plan->heads, plan->heads));
  TRY(describe(&keys, queue.device, &task->k, box_keys, 1));
  TRY(describe(&values, queue.device, &task->v, box_keys, 1));
  if (plan->counter) {
    TRY(ON_DEVICE(queue.device, "clearing a counter",
                  cudaMemsetAsync(plan->counter, 0, sizeof *plan->counter, queue.native)));
  }
  LaunchShape shape = {.blocks = count_blocks(plan),
                       .threads = (unsigned)(consumers + 1) * WARPGROUP,
                       .shared = (unsigned)cuda_shared_bytes(queue.device),
                       .link = LINK_NEVER};
  return cuda_launch_function(queue, function, &shape, (void *[]){&queries, &keys, &values, (void *)plan});
}
