// What the kernels' plans share.
#include "backend/cuda/attention/plan.h"

enum { MOST_SPLITS = 128, MOST_WAVES = 4 };

// The keys and values that may be in use at once, while those of the next section arrive. A GPU of this class
// has 40 or 50 MB of L2.
static const double SECTION_BYTES = 16 << 20;

const char *attention_type_name(const Layout *layout) {
  if (!layout->data) return "void";
  switch (layout->dtype) {
    case TYCHO_FLOAT16: return "__half";
    case TYCHO_BFLOAT16: return "__nv_bfloat16";
    case TYCHO_BOOL: return "bool";
    default: return "float";
  }
}

// The keys of a sequence, as far as the host can tell.
static double likely_keys(const AttentionTask *task) {
  return (double)task->capacity / (double)(task->packed_keys ? task->sequences : 1);
}

// A section also needs enough short tiles to fill the card while its long ones end.
static unsigned groups_per_section(const AttentionPlan *plan, int slots) {
  double bytes = 2 * likely_keys(&plan->task) * plan->size * (double)dtype_size(plan->task.k.dtype);
  // Sequences of one tile read no key twice, and memory is quickest if all heads of a key are read together.
  const AttentionTask *task = &plan->task;
  if (task->offsets.data && !task->packed_keys && plan->tiles < 2 * task->sequences) return plan->groups;
  // Tiles that cost the same need no order, and those of a group then share each key at once. But sequences
  // may share a mask.
  if (!task->causal && !task->offsets.data && !task->mask.data) return 1;
  if (plan->groups * bytes <= 2 * SECTION_BYTES) return plan->groups;
  double fitting = fmax(fmax(floor(SECTION_BYTES / bytes), round(2.0 * slots / plan->tiles)), 1);
  return (unsigned)ceil(plan->groups / ceil(plan->groups / fitting));
}

typedef struct Load {
  double tiles;
  double fill;        // the share of their rows that exist
  double most, mean;  // the steps of a tile
} Load;

static Load estimate_load(const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  double queries =
      (double)task->q.shape.dims[TOKEN_AXIS] / (double)(task->offsets.data ? task->sequences : 1);
  double keys = likely_keys(task), own = (double)plan->tile_rows / plan->heads;
  double most = task->window ? fmin(keys, (double)task->window + own) : keys;
  double mean = task->causal ? fmin(most, fmax(keys - (queries - own) / 2, keys / 2)) : keys;
  Load load = {(double)plan->groups * plan->tiles, fmin(queries / own, 1), ceil(most / plan->step_keys), 0};
  load.mean = mean < most ? fmin(mean / plan->step_keys + 0.5, load.most) : load.most;
  return load;
}

// In steps. Starting a unit costs about one, and so much more if it is split as its parts are large.
static double estimate_time(Load load, double splits, int slots) {
  enum { PART_STEPS = 3, JOIN_STEPS = 3 };
  double extra = splits > 1 ? 1 + PART_STEPS * load.fill : 1, waves = load.tiles * splits / slots;
  double longest = ceil(load.most / splits) + extra, usual = ceil(load.mean / splits) + extra;
  bool is_even = load.mean > 0.75 * load.most;
  double time = is_even ? ceil(waves) * usual : fmax(longest, waves * (load.mean / splits + extra) + extra);
  return splits > 1 ? time + JOIN_STEPS : time;
}

void set_splits(AttentionPlan *plan, unsigned splits) {
  plan->splits = splits;
  plan->units = plan->groups * plan->tiles * splits;
}

double divide_into_units(AttentionPlan *plan, int tile_rows, int step_keys, int slots) {
  const AttentionTask *task = &plan->task;
  plan->tile_rows = tile_rows;
  plan->step_keys = step_keys;
  plan->tiles = (unsigned)(attention_tiles(task, tile_rows) / (task->offsets.data ? 1 : task->sequences));
  plan->section = groups_per_section(plan, slots);
  unsigned best = 1;
  Load load = estimate_load(plan);
  double least = estimate_time(load, 1, slots);
  // A cache may be nearly empty, so it is split only to give work to multiprocessors that would have none.
  for (int waves = 1; waves <= (task->length.data ? 1 : MOST_WAVES); waves++) {
    double splits = fmin(fmin(floor(waves * slots / load.tiles), load.most), MOST_SPLITS);
    double time = splits > 1 ? estimate_time(load, splits, slots) : least;
    if (time < 0.9 * least) least = time, best = (unsigned)splits;
  }
  set_splits(plan, best);
  plan->steps = (unsigned)ceil(load.most / plan->splits);
  plan->by_heads_shift = ROW_BITS + (unsigned)ceil(log2(plan->heads));
  plan->by_heads = (unsigned)((UINT64_C(1) << plan->by_heads_shift) / plan->heads + 1);
  return least;
}
