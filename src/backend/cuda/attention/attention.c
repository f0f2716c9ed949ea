// Attention: choosing a kernel for a task. The choice depends only on the task and the device, so a captured
// call gives the same bits as a direct one. For a batch-invariant task it does not depend on how many queries
// and keys there are.
#include <float.h>

#include "backend/cuda/attention/plan.h"
#include "backend/cuda/jit/generated.h"

// Below so many multiplications the general kernel takes a few microseconds, and no other is worth compiling.
// The second bound is the same for the variants of mma.cu that are built ahead.
static const double SMALL_FOR_GENERAL = 1 << 21, SMALL_FOR_MMA = 1 << 28;

static bool has_aligned_heads(const Layout *layout) {
  int64_t size = dtype_size(layout->dtype),
          bits = (intptr_t)layout->data | layout->shape.dims[SIZE_AXIS] * size;
  for (int axis = 0; axis < SIZE_AXIS; axis++) bits |= layout->strides[axis] * size;
  return bits % 16 == 0;
}

static bool fits_tensor_cores(const AttentionTask *task) {
  enum { MOST = 1 << ROW_BITS };
  return has_aligned_heads(&task->q) && has_aligned_heads(&task->k) && has_aligned_heads(&task->v) &&
         task->capacity > 0 && layout_count(&task->k) > 0 && task->capacity <= MOST &&
         task->k.shape.dims[0] <= MOST && attention_rows(task) <= MOST &&
         task->sequences < MOST / task->k.shape.dims[HEAD_AXIS];
}

// With fewer rows than a tile has, a key costs as much as with a whole one.
static bool is_small(const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  double rows = fmax((double)attention_rows(task), 64.0 * plan->groups);
  double budget = mma_is_built(plan) ? SMALL_FOR_MMA : SMALL_FOR_GENERAL;
  return rows * (double)keys_in_sight(task) * plan->size < budget;
}

// The Hopper kernel reads faster than the decode kernel, above all from pages, but takes longer to start.
// With a `length` the cache may be nearly empty, and then only the number of groups is certain.
static bool is_bound_by_bandwidth(const AttentionPlan *plan) {
  enum { LONG_CACHE = 1024, MANY_ELEMENTS = 1 << 23 };
  const AttentionTask *task = &plan->task;
  int64_t keys = keys_in_sight(task);
  if (!task->length.data)
    return keys > LONG_CACHE / 2 && (double)keys * plan->groups * plan->size > MANY_ELEMENTS;
  if (!task->pages.data)
    return keys > LONG_CACHE && plan->groups > 2 * (unsigned)cuda_multiprocessors(task->device);
  // The decode kernel's time for an element grows with the size of a head too.
  double per_key = (double)plan->groups * plan->size;
  return keys > LONG_CACHE ? (double)keys * per_key * plan->size >= 0x1p31
                           : keys > LONG_CACHE / 8 && per_key >= 0x1p16;
}

static void choose_kernel(AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  if (!fits_tensor_cores(task) || (task->softcap != 0 && !isnormal(plan->squeeze))) {
    plan_general(plan);
    return;
  }
  // The kernels for tiles apply the rate after they have found the largest score.
  bool takes_tiles = has_aligned_heads(&task->out) && plan->rate >= FLT_MIN && plan->rate <= FLT_MAX;
  bool may_generate = (task->batch_invariant || !is_small(plan)) && cuda_can_generate();
  bool takes_hopper = takes_tiles && may_generate && hopper_serves(plan);
  if (!task->batch_invariant && decode_serves(plan) && !(takes_hopper && is_bound_by_bandwidth(plan))) {
    plan_decode(plan);
  } else if (takes_hopper) {
    plan_hopper(plan);
  } else if (takes_tiles && (may_generate || mma_is_built(plan))) {
    plan_mma(plan, may_generate);
  } else {
    plan_general(plan);
  }
}

static void make_plan(AttentionPlan *plan, const AttentionTask *task) {
  int64_t kv_heads = task->k.shape.dims[HEAD_AXIS];
  float gain = task->softcap != 0 ? task->softcap : task->scale;
  float squeeze = task->softcap != 0 ? task->scale / task->softcap : 0;
  *plan = (AttentionPlan){.size = (int)task->q.shape.dims[SIZE_AXIS],
                          .heads = (unsigned)attention_heads_per_group(task),
                          .kv_heads = (unsigned)kv_heads,
                          .groups = (unsigned)(task->offsets.data ? kv_heads : kv_heads * task->sequences),
                          .gain = gain,
                          .squeeze = squeeze,
                          .rate = gain * (float)M_LOG2E,
                          .task = *task};
  choose_kernel(plan);
}

size_t cuda_attention_workspace(const AttentionTask *task) {
  AttentionPlan plan;
  make_plan(&plan, task);
  return parts_bytes(&plan) + (plan.kernel == HOPPER_KERNEL ? hopper_workspace(&plan) : 0);
}

bool cuda_attention_chains(const AttentionTask *task) {
  AttentionPlan plan;
  make_plan(&plan, task);
  return plan.kernel == DECODE_KERNEL || plan.kernel == HOPPER_KERNEL;
}

static tycho_status attend(Queue queue, AttentionPlan *plan, void *workspace, IndexFault *fault,
                           Chaining chaining) {
  plan->fault = fault;
  if (plan->splits > 1) plan->parts = workspace;
  switch (plan->kernel) {
    case DECODE_KERNEL: TRY(attend_decode(queue, plan, chaining)); break;
    case HOPPER_KERNEL:
      TRY(attend_hopper(queue, plan, (char *)workspace + parts_bytes(plan), chaining));
      break;
    case MMA_KERNEL: TRY(attend_mma(queue, plan)); break;
    case GENERAL_KERNEL: TRY(attend_general(queue, plan)); break;
  }
  if (!plan->parts) return TYCHO_OK;
  Chaining joining = {chaining.followed ? LINK_AHEAD : LINK_NONE, chaining.followed};
  return (splits_segments(plan) ? join_segments : join_parts)(queue, plan, joining);
}

tycho_status cuda_chained_attention(Queue queue, const AttentionTask *task, void *workspace,
                                    IndexFault *fault, Chaining chaining) {
  AttentionPlan plan;
  make_plan(&plan, task);
  return attend(queue, &plan, workspace, fault, chaining);
}

// The Hopper kernel takes microseconds to start, so even outside a chain it does that while the kernel before
// it ends.
tycho_status cuda_attention(Queue queue, const AttentionTask *task, void *workspace, IndexFault *fault) {
  AttentionPlan plan;
  make_plan(&plan, task);
  Chaining chaining = plan.kernel == HOPPER_KERNEL ? (Chaining){LINK_OVERLAPS, true} : UNCHAINED;
  return attend(queue, &plan, workspace, fault, chaining);
}
