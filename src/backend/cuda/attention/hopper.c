// Chooses a variant of hopper.cuh, which is compiled at its first use, and launches it.
#include <stdio.h>

#include "backend/cuda/attention/tensor_maps.h"
#include "backend/cuda/jit/generated.h"

enum { WARPGROUP = 128, PANEL_COLUMNS = 64 };
enum { FEW_STEPS = 4 };
enum { LEAST_BOX = 8 };  // the keys after which the swizzle repeats
enum { COUNTER_BYTES = 16 };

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
  if (xswitch("keys", 0)) return xswitch("keys", 0);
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
  if (xswitch("crew", -1) >= 0) return CREWS[xswitch("crew", -1)];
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

// Splits the keys at segments whose first ones have that many steps, unless their parts would take too much
// memory. Returns their number.
static unsigned split_segments(AttentionPlan *plan, int steps) {
  enum { MOST_PARTS_BYTES = 64 << 20 };
  plan->alignment = plan->step_keys;
  plan->segment_keys = steps * plan->step_keys;
  unsigned segments = (unsigned)segment_of(plan, (int)plan->task.capacity - 1) + 1;
  set_splits(plan, segments);
  if (parts_bytes(plan) > MOST_PARTS_BYTES) set_splits(plan, 1);
  return segments;
}

// One long sequence among short ones would end long after them. Segments divide only the long ones.
static void plan_segments(AttentionPlan *plan) {
  enum { INVARIANT_STEPS = 8, LEAST_STEPS = 16, EQUAL_SEGMENTS = 2 * SEGMENTS_PER_DOUBLING };
  const AttentionTask *task = &plan->task;
  bool is_split = plan->splits > 1;
  bool may_straggle = is_ragged(task) && plan->tiles == 1 && !task->offsets.data &&
                      plan->steps > 2 * LEAST_STEPS &&
                      plan->units < plan->steps * (unsigned)cuda_multiprocessors(task->device) / 4;
  may_straggle = xswitch("straggle", may_straggle);
  if (task->batch_invariant) {
    unsigned segments = split_segments(plan, xswitch("segment", INVARIANT_STEPS));
    if (!is_split && !may_straggle) set_splits(plan, 1);
    if (plan->splits < segments) plan->traits |= HOPPER_CARRIES;
  } else if (may_straggle && !is_split) {
    int steps = (int)((task->capacity - 1) / plan->step_keys / EQUAL_SEGMENTS + 1);
    split_segments(plan, steps > LEAST_STEPS ? steps : LEAST_STEPS);
  }
}

// Equal units go to the fewest multiprocessors that need no more rounds. A last round with only a few would
// leave most of the bandwidth unused. Dealing the units out in turn is even enough if they are short, or if
// their costs are known never to rise.
static void plan_rounds(AttentionPlan *plan, Crew crew) {
  const AttentionTask *task = &plan->task;
  unsigned slots = (unsigned)(crew.residents * cuda_multiprocessors(task->device)),
           rounds = (plan->units + slots - 1) / slots;
  bool are_equal = plan->tiles == 1 && !is_ragged(task) && !splits_segments(plan) && crew.residents == 1;
  plan->blocks = xswitch("even", are_equal) || rounds == 1 ? (plan->units + rounds - 1) / rounds : slots;
  bool is_uneven = is_ragged(task) || (task->causal && plan->tiles > 1 && plan->section < plan->groups);
  bool is_long = plan->steps > FEW_STEPS || (task->length.data && rounds > 2 * FEW_STEPS);
  plan->claims = xswitch("claims", plan->groups * plan->tiles > slots && is_uneven && is_long);
  plan->xtail = (float)xswitch("tail", 25) / 10;
}

void plan_hopper(AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  plan->kernel = HOPPER_KERNEL;
  plan->width = (plan->size + 15) / 16 * 16;
  Crew crew = choose_crew(plan);
  divide_among(plan, crew);
  plan->traits = (plan->squeeze != 0 ? HOPPER_CAPS : 0) | (crew.residents > 1 ? HOPPER_PAIRS : 0) |
                 (xswitch("maskbox", 1) && plan_mask_boxes(plan) ? HOPPER_BOXES_MASK : 0);
  plan->boxes_queries =
      CONSUMER_ROWS % plan->heads == 0 && plan->size >= PANEL_COLUMNS && has_tensor_map(&task->q);
  int64_t both = task->k.shape.dims[TOKEN_AXIS] | plan->step_keys;
  plan->box_keys = task->pages.data ? (int)(both & -both) : plan->step_keys;
  // A box lies within one page, and one of the mask starts at a multiple of 16 bytes.
  plan->alignment = task->pages.data && plan->box_keys > 16 ? plan->box_keys : 16;
  plan_segments(plan);
  plan_rounds(plan, crew);
}

static size_t carried_bytes(const AttentionPlan *plan) {
  size_t rows = plan->traits & HOPPER_CARRIES ? (size_t)plan->blocks * (size_t)plan->tile_rows : 0;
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
