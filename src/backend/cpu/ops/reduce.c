// Reductions along rows. Long rows are split into parts for the threads, whose states meet in the workspace.
// The task alone decides who adds what, so results repeat. Unless rows lie side by side, their length alone
// does.
#include "backend/cpu/ops/reduce.h"

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/evaluator.h"

enum { ENOUGH_JOBS = 128 };

// Which member of a ReduceState is in use, and how two of them merge.
typedef enum Method { FOLD, INTEGER_SUM, INTEGER_PRODUCT, EXTREME } Method;

typedef struct Plan {
  ReduceTask task;
  Method method;
  Tiling tiling;
  int64_t tile_length, tiles_per_segment, parts;
  ReduceState *states;         // for each part, of each row
  const Evaluator *evaluator;  // that computes `x`, or NULL if it lies in memory
} Plan;

static Method method_of(const ReduceTask *task) {
  if (reduction_chooses(task->reduction)) return EXTREME;
  if (dtype_is_float(task->x.starts.dtype) && !reduction_counts(task->reduction)) return FOLD;
  return task->reduction == REDUCE_PROD ? INTEGER_PRODUCT : INTEGER_SUM;
}

static Plan plan_for(const ReduceTask *task, void *workspace) {
  int64_t count = reduced_count(task);
  Plan plan = {*task, method_of(task), tiling_of(&task->x, count), .states = workspace};
  plan.tile_length = plan.tiling.across ? MOST_LINES_ACROSS : LINE_CAPACITY;
  plan.tiles_per_segment = pieces_of(task->x.length, plan.tile_length);
  int64_t worthwhile = least_of(count / plan.tile_length, count * plan.tiling.width / TILE_GRAIN);
  plan.parts = least_of(ENOUGH_JOBS / (plan.tiling.across ? plan.tiling.groups : 1), worthwhile);
  if (plan.parts < 1) plan.parts = 1;
  return plan;
}

// The elements of `later` lie behind those of `states`.
static void merge_states(const Plan *plan, ReduceState *states, const ReduceState *later, int64_t count) {
  Accumulator accumulator = fold_accumulator(plan->task.reduction);
  for (int64_t i = 0; i < count; i++) {
    ReduceState *a = &states[i];
    const ReduceState *b = &later[i];
    switch (plan->method) {
      case FOLD: a->partial = partial_merge(accumulator, a->partial, b->partial, plan->task.parameter); break;
      case INTEGER_SUM: a->integer += b->integer; break;
      case INTEGER_PRODUCT: {
        uint64_t wrapped = (uint64_t)a->integer * (uint64_t)b->integer;
        a->integer = wrapped;
        break;
      }
      case EXTREME: a->extreme = b->extreme.key > a->extreme.key ? b->extreme : a->extreme; break;
    }
  }
}

static void reduce_stored(const Plan *plan, ReduceState *states, const Tile *tile) {
  TileReducer *reducer = plan->method == FOLD ? SIMD_CHOOSE(fold_tile) : SIMD_CHOOSE(reduce_words);
  reducer(states, tile, plan->task.reduction, plan->task.parameter);
}

// The buffer has room for the largest tile, which lies across rows. Most tiles touch little of it.
__attribute__((noinline)) static void reduce_computed(const Plan *plan, ReduceState *states,
                                                      const Tile *tile) {
  _Alignas(64) uint64_t buffer[MOST_LINES_ACROSS * GROUP_CAPACITY];
  Run line = run_of(buffer, tile->line.dtype, tile->line.length);
  Tile packed = {line, tile->lines, line.length * line.stride, tile->across};
  evaluate_plane(plan->evaluator, tile_plane(&packed), tile_plane(tile));
  reduce_stored(plan, states, &packed);
}

// The tiles of a group are numbered through its segments.
static void reduce_tile(const Plan *plan, ReduceState *states, RowGroup group, int64_t number) {
  const ReduceTask *task = &plan->task;
  int64_t segment = number / plan->tiles_per_segment,
          start = number % plan->tiles_per_segment * plan->tile_length;
  Tile tile = tile_at(&plan->tiling, &task->x, group, start, plan->tile_length);
  tile.line.data += segment * task->segment_stride * dtype_size(tile.line.dtype);
  (plan->evaluator ? reduce_computed : reduce_stored)(plan, states, &tile);
  for (int64_t i = 0; plan->method == EXTREME && i < group.count; i++)
    states[i].extreme.position += segment * task->x.length + start;
}

static void reduce_part(const Plan *plan, ReduceState *states, RowGroup group, int64_t part) {
  int64_t tiles = plan->task.segments * plan->tiles_per_segment;
  int64_t first = tiles * part / plan->parts, end = tiles * (part + 1) / plan->parts;
  reduce_tile(plan, states, group, first);
  for (int64_t number = first + 1; number < end; number++) {
    ReduceState later[GROUP_CAPACITY];
    reduce_tile(plan, later, group, number);
    merge_states(plan, states, later, group.count);
  }
}

static void store_folds(const ReduceTask *task, Run out, const ReduceState *states) {
  double results[GROUP_CAPACITY];
#define RESULTS(name, ...)                                                     \
  for (int64_t i = 0; task->reduction == REDUCE_##name && i < out.length; i++) \
    results[i] = without_payload(fold_result(REDUCE_##name, states[i].partial, task->parameter));
  FOR_EACH_FOLD(RESULTS)
#undef RESULTS
  line_write(out, TYCHO_FLOAT64, results);
}

static void store_integers(const ReduceTask *task, Run out, const ReduceState *states) {
  int64_t count = reduced_count(task);
  for (int64_t i = 0; i < out.length; i++) {
    IntegerTotal total = states[i].integer;
    char *result = out.data + i * out.stride;
    switch (task->reduction) {
      case REDUCE_MEAN: *(double *)result = (double)total / (double)count; break;
      case REDUCE_ANY: *(bool *)result = total != 0; break;
      case REDUCE_ALL: *(bool *)result = total == count; break;
      default: *(uint64_t *)result = (uint64_t)total; break;
    }
  }
}

static void store_extremes(const ReduceTask *task, Run out, const ReduceState *states) {
  int64_t size = dtype_size(out.dtype);
  for (int64_t i = 0; i < out.length; i++) {
    const Extreme *extreme = &states[i].extreme;
    uint64_t bits = reduction_gives_position(task->reduction) ? (uint64_t)extreme->position : extreme->bits;
    high_bits_store(out.data + i * out.stride, size, bits << (64 - 8 * size));
  }
}

static void store_results(const Plan *plan, const ReduceState *states, RowGroup group) {
  const ReduceTask *task = &plan->task;
  Run out = tile_at(&(Tiling){.across = true}, &task->out, group, 0, 1).line;
  if (plan->method == FOLD) {
    store_folds(task, out, states);
  } else if (plan->method == EXTREME) {
    store_extremes(task, out, states);
  } else {
    store_integers(task, out, states);
  }
}

static ReduceState *states_of_part(const Plan *plan, RowGroup group, int64_t part) {
  return plan->states + part * layout_count(&plan->task.x.starts) + group.first;
}

static void reduce_parts(const void *context, int64_t begin, int64_t end) {
  const Plan *plan = context;
  for (int64_t job = begin; job < end; job++) {
    RowGroup group = tiling_group(&plan->tiling, &plan->task.x, job % plan->tiling.groups);
    int64_t part = job / plan->tiling.groups;
    ReduceState states[GROUP_CAPACITY];
    reduce_part(plan, states, group, part);
    if (plan->parts == 1) {
      store_results(plan, states, group);
    } else {
      memcpy(states_of_part(plan, group, part), states, (size_t)group.count * sizeof *states);
    }
  }
}

static void join_parts(const void *context, int64_t begin, int64_t end) {
  const Plan *plan = context;
  for (int64_t number = begin; number < end; number++) {
    RowGroup group = tiling_group(&plan->tiling, &plan->task.x, number);
    ReduceState *states = states_of_part(plan, group, 0);
    for (int64_t part = 1; part < plan->parts; part++)
      merge_states(plan, states, states_of_part(plan, group, part), group.count);
    store_results(plan, states, group);
  }
}

static void reduce(const void *arguments) {
  const Plan *plan = arguments;
  int64_t groups = plan->tiling.groups, width = plan->tiling.width;
  cpu_parallel(groups * plan->parts, TILE_GRAIN * plan->parts / (width * reduced_count(&plan->task)),
               reduce_parts, plan);
  if (plan->parts > 1) cpu_parallel(groups, RUN_GRAIN / (width * plan->parts), join_parts, plan);
}

// Each line of a tile pays for a pass over the nodes, so lines across rows are as long as can be. The parts,
// which decide the bits, stay those of the plain reduction.
void reduce_evaluated(const ReduceTask *task, void *workspace, const Evaluator *evaluator) {
  Plan plan = plan_for(task, workspace);
  if (plan.tiling.across) plan.tiling = tiling_of(&task->x, TILE_GRAIN);
  plan.evaluator = evaluator;
  reduce(&plan);
}

size_t cpu_reduce_workspace(const ReduceTask *task) {
  int64_t parts = plan_for(task, NULL).parts;
  return parts > 1 ? (size_t)(parts * layout_count(&task->x.starts)) * sizeof(ReduceState) : 0;
}

tycho_status cpu_reduce(Queue queue, const ReduceTask *task, void *workspace, IndexFault *fault) {
  Plan plan = plan_for(task, workspace);
  return cpu_enqueue(queue, reduce, &plan, sizeof plan);
}
