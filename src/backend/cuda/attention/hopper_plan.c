// Chooses a variant of hopper.cuh, and how its blocks share the units.
#include "backend/cuda/attention/tensor_maps.h"

enum { PANEL_COLUMNS = 64, FEW_STEPS = 4 };
enum { LEAST_BOX = 8 };  // the keys after which the swizzle repeats

// Smaller boxes are slow, but the bits of a batch-invariant task may not depend on the size of its pages.
bool hopper_serves(const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  return cuda_capability(task->device) == 90 && task->q.dtype != TYCHO_FLOAT32 && has_heads_map(&task->k) &&
         has_heads_map(&task->v) &&
         (!task->pages.data || task->k.shape.dims[TOKEN_AXIS] % LEAST_BOX == 0 || task->batch_invariant);
}

// As many as registers and shared memory have room for. The few keys of an image's patches are spread evenly.
static int keys_per_step(const AttentionTask *task, int width) {
  enum { FEWEST = 64 };
  int most = width <= 128 ? 128 : width <= 192 ? 96 : 80;
  if (task->mask.data && width > 128) most = 48;
  if (task->mask.data && width > 64 && task->mask.dtype != TYCHO_BOOL && most > 96)
    most = task->mask.dtype == TYCHO_FLOAT32 ? 80 : 96;
  int steps = (int)(task->capacity + most - 1) / most;
  if (task->causal || task->length.data || task->offsets.data || task->mask.data || task->batch_invariant ||
      steps > FEW_STEPS)
    return most;
  int even = ((int)task->capacity + 16 * steps - 1) / (16 * steps) * 16;
  return even > FEWEST ? even : FEWEST;
}

// A block's consumers, and the blocks of a multiprocessor.
typedef struct Crew {
  int consumers, residents;
  double step_cost;  // against two consumers. A single one has nobody to overlap with
} Crew;

static double divide_among(AttentionPlan *plan, Crew crew) {
  int slots = crew.residents * cuda_multiprocessors(plan->task.device);
  return crew.step_cost * divide_into_units(plan, crew.consumers * CONSUMER_ROWS,
                                            keys_per_step(&plan->task, plan->width), slots);
}

static bool is_ragged(const AttentionTask *task) {
  return task->sequences > 1 && (task->length.data || task->offsets.data);
}

// Only narrow heads leave registers and shared memory for the first and the last crew. Where single queries
// and chunks together fill the card, the former are bound by bandwidth, so a lone consumer gains nothing.
static Crew choose_crew(AttentionPlan *plan) {
  static const Crew CREWS[] = {{3, 1, 1.25}, {2, 1, 1}, {1, 1, 0.8}, {1, 2, 1.1}};
  const AttentionTask *task = &plan->task;
  bool is_narrow = plan->width <= PANEL_COLUMNS && !task->mask.data;
  Crew best = CREWS[1];
  double least = INFINITY;
  for (const Crew *crew = CREWS + !is_narrow; crew < CREWS + 3 + is_narrow; crew++) {
    double time = divide_among(plan, *crew);
    bool fills_card = plan->groups * plan->tiles > (unsigned)cuda_multiprocessors(task->device);
    bool suits = crew->residents > 1
                     ? fills_card
                     : crew->consumers > 1 || !fills_card || !task->offsets.data || task->packed_keys;
    if (suits && time < least) least = time, best = *crew;
  }
  return best;
}

// Whether one very long sequence could end long after all the others, if they are short.
static bool may_straggle(const AttentionPlan *plan) {
  enum { MANY_STEPS = 64, SHORT_STEPS = 4 };
  const AttentionTask *task = &plan->task;
  return is_ragged(task) && !task->offsets.data && plan->tiles == 1 && plan->steps > MANY_STEPS &&
         plan->units / (unsigned)cuda_multiprocessors(task->device) < plan->steps / SHORT_STEPS;
}

// Unlike equal splits, segments divide only the long sequences. Each costs a batch-invariant prompt about two
// steps.
static void plan_segments(AttentionPlan *plan) {
  enum { FIRST_STEPS = 8, MOST_PARTS_BYTES = 64 << 20 };
  bool is_invariant = plan->task.batch_invariant, is_split = plan->splits > 1, straggles = may_straggle(plan);
  if (!is_invariant && (is_split || !straggles)) return;
  plan->alignment = plan->step_keys;
  plan->segment_keys = FIRST_STEPS * plan->step_keys;
  if (is_split || straggles) set_splits(plan, (unsigned)segment_of(plan, (int)plan->task.capacity - 1) + 1);
  if (parts_bytes(plan) > MOST_PARTS_BYTES) set_splits(plan, 1);
  if (is_invariant) plan->traits |= HOPPER_CARRIES;
}

// Equal units go to the fewest multiprocessors that need no more rounds. A last round with only a few would
// leave most of the bandwidth unused. Dealing the units out in turn is even enough if they are short, or if
// their costs are known never to rise.
static void plan_rounds(AttentionPlan *plan, Crew crew) {
  const AttentionTask *task = &plan->task;
  unsigned slots = (unsigned)(crew.residents * cuda_multiprocessors(task->device)),
           rounds = (plan->units + slots - 1) / slots;
  bool are_equal = plan->tiles == 1 && !is_ragged(task) && !splits_segments(plan) && crew.residents == 1;
  plan->blocks = are_equal || rounds == 1 ? (plan->units + rounds - 1) / rounds : slots;
  bool is_uneven = is_ragged(task) || (task->causal && plan->tiles > 1 && plan->section < plan->groups);
  bool is_long = plan->steps > FEW_STEPS || (task->length.data && rounds > 2 * FEW_STEPS);
  plan->claims = plan->groups * plan->tiles > slots && is_uneven && is_long;
}

void plan_hopper(AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  plan->kernel = HOPPER_KERNEL;
  plan->width = (plan->size + 15) / 16 * 16;
  Crew crew = choose_crew(plan);
  divide_among(plan, crew);
  plan->traits = (plan->squeeze != 0 ? HOPPER_CAPS : 0) | (crew.residents > 1 ? HOPPER_PAIRS : 0) |
                 (plan_mask_boxes(plan) ? HOPPER_BOXES_MASK : 0);
  plan->boxes_queries =
      CONSUMER_ROWS % plan->heads == 0 && plan->size >= PANEL_COLUMNS && has_tensor_map(&task->q);
  int64_t both = task->k.shape.dims[TOKEN_AXIS] | plan->step_keys;
  plan->box_keys = task->pages.data ? (int)(both & -both) : plan->step_keys;
  // A box lies within one page, and one of the mask starts at a multiple of 16 bytes.
  plan->alignment = task->pages.data && plan->box_keys > 16 ? plan->box_keys : 16;
  plan_segments(plan);
  plan_rounds(plan, crew);
}
