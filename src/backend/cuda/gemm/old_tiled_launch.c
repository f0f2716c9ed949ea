// The variant of the tiled kernel and its grid, and how a plain product is cut into work items.
#include "backend/cuda/gemm/old_tiled_launch.h"

#include "backend/cuda/gemm/kernel_name.h"
#include "backend/cuda/gemm/product.h"

enum { ROW_STEP = 16, SUMS_ALIGNMENT = 8 };

static int64_t sums_pitch(const FusedProduct *product) {
  return pieces_in(product->n, SUMS_ALIGNMENT) * SUMS_ALIGNMENT;
}

size_t old_partial_sums_size(const FusedProduct *product, int64_t count) {
  return (size_t)(count * product->m * sums_pitch(product)) * sizeof(float);
}

// Two panels read 256 neighbouring bytes of each row, which suits the memory better than one, and halve the
// barriers. Two blocks of a grouped product share a multiprocessor, so that one multiplies while the other
// stores. A plain product has it to itself, because a chain would put two of its blocks on some.
static void plan_stages(TiledLaunch *launch, int device, int rows, TiledForm form) {
  enum { FEWEST_STAGES = 3, MOST_PANELS = 12, FOR_FINISHING = 6 << 10 };
  int panel = (TILED_COLUMNS + rows) * TILED_LINE_BYTES, room = cuda_half_shared_bytes(device) / panel;
  bool shares = form == TILED_GROUPED && room >= FEWEST_STAGES;
  if (!shares) room = (cuda_shared_bytes(device) - FOR_FINISHING) / panel;
  if (room < 2) room = 2;
  if (room > MOST_PANELS) room = MOST_PANELS;
  launch->panels = room >= 2 * FEWEST_STAGES ? 2 : 1;
  launch->stages = room / launch->panels;
  launch->stage_bytes = launch->panels * panel;
  launch->blocks_per_multiprocessor = shares ? 2 : 1;
}

// With few rows a gate is better left to a second kernel, since the next product fetches its weights
// meanwhile.
static TiledForm choose_form(const FusedProduct *p, int rows, const float *partials) {
  enum { FEW_ROWS = 48 };
  if (is_indexed(p)) return TILED_GROUPED;
  bool is_gate = p->activation.gates && p->binary.out.data && p->binary.multiplies;
  bool fits = is_half(p->dtype) && rows <= TILED_COLUMNS && is_in_packs(p);
  return is_gate && fits && !partials && rows > FEW_ROWS ? TILED_GATED : TILED_PLAIN;
}

tycho_status old_tiled_prepare(TiledLaunch *launch, int device, const FusedProduct *product, int group_rows,
                           float *partials, int count) {
  int64_t pitch = sums_pitch(product);
  *launch =
      (TiledLaunch){.task = {.sums = partials ? (Strip){(char *)partials, pitch} : product->out,
                             .a = product->a,
                             .b = product->b,
                             .split_stride = product->m * pitch,
                             .m = product->m,
                             .n = product->n,
                             .vectors = product->k / pack_lanes(product->dtype),
                             .splits = 1,
                             .group_rows = group_rows,
                             .alpha = product->alpha,
                             .activated = product->activation.out,
                             .gated = product->binary.out,
                             .activation = product->activation.operation,
                             .wide = partials || product->wide},
                    .sums = {.data = partials, .pitch = pitch, .stride = product->m * pitch, .count = count}};
  static const char *const FORMS[] = {"TILED_PLAIN", "TILED_GATED", "TILED_GROUPED"};
  int rows = (int)pieces_in(group_rows, ROW_STEP) * ROW_STEP;
  TiledForm form = choose_form(product, rows, partials);
  if (form != TILED_GATED && (partials || has_row_steps(product) || has_head_steps(product)))
    TRY(finish_prepare(&launch->finish, device, product));
  plan_stages(launch, device, rows, form);
  return find_product_kernel(&launch->kernel, device, "old_tiled", "tiled_kernel<%s, %d, %d, %d, %s>",
                             element_type_name(product->dtype), rows, launch->panels, launch->stages,
                             FORMS[form]);
}

// A block with few steps takes only the stages that it uses, and so can start beside the kernel before it.
tycho_status old_tiled_launch(Queue queue, TiledLaunch *launch, const FusedProduct *product, int64_t items,
                          Chaining chaining) {
  TiledProduct *task = &launch->task;
  int64_t most = (int64_t)cuda_multiprocessors(queue.device) * launch->blocks_per_multiprocessor;
  int64_t step_bytes = (int64_t)launch->panels * TILED_LINE_BYTES * task->splits;
  int64_t steps = pieces_in(items, most) * pieces_in(product->k * dtype_size(product->dtype), step_bytes);
  int64_t stages = steps < launch->stages ? steps : launch->stages;
  LaunchShape shape = {(unsigned)(items < most ? items : most), TILED_THREADS,
                       (unsigned)(stages * launch->stage_bytes), chaining.link, false, 0};
  Chaining own = {chaining.link, launch->finish.function ? cuda_has_chains(queue.device) : chaining.followed};
  TRY(cuda_launch_function(queue, launch->kernel, &shape, (void *[]){task, &own}));
  if (!launch->finish.function) return TYCHO_OK;
  return finish_launch(queue, launch->finish, product, launch->sums, chaining.followed);
}

typedef struct Cut {
  int groups, splits;
  float time;  // an estimate, in nanoseconds
} Cut;

// The rates are an H100's, in bytes a nanosecond. Only their ratios matter.
static float estimate(const FusedProduct *p, int64_t multiprocessors, Cut cut) {
  static const float MEMORY_RATE = 3100, MULTIPROCESSOR_RATE = 42, PARTIAL_SUMS_RATE = 2000;
  static const float FLOAT_ROW_TIME = 20;  // of a step
  int64_t bytes = p->k * dtype_size(p->dtype), rows = pieces_in(p->m, cut.groups);
  int64_t rounds = pieces_in(pieces_in(p->n, TILED_COLUMNS) * cut.groups * cut.splits, multiprocessors);
  int64_t steps = rounds * pieces_in(bytes, (int64_t)TILED_LINE_BYTES * cut.splits);
  float step = (float)((TILED_COLUMNS + rows) * TILED_LINE_BYTES) / MULTIPROCESSOR_RATE;
  if (p->dtype == TYCHO_FLOAT32)
    step = fmaxf(step, FLOAT_ROW_TIME * (float)(pieces_in(rows, ROW_STEP) * ROW_STEP));
  float partial = cut.splits > 1 ? (float)old_partial_sums_size(p, cut.splits) / PARTIAL_SUMS_RATE : 0;
  return fmaxf((float)(p->n * bytes) / MEMORY_RATE, (float)steps * step) + partial;
}

// Splits of k and groups of rows both give idle multiprocessors work. The first cost partial sums, and the
// second more reads of the weights from L2.
static Cut choose_cut(const FusedProduct *p, int device) {
  enum { MOST_GROUPS = 4, MOST_ROUNDS = 3, MOST_SPLITS = 16, FEWEST_STEPS = 2 };
  int64_t multiprocessors = cuda_multiprocessors(device), tiles = pieces_in(p->n, TILED_COLUMNS);
  int64_t most = p->k * dtype_size(p->dtype) / TILED_LINE_BYTES / FEWEST_STEPS;
  if (most > MOST_SPLITS) most = MOST_SPLITS;
  Cut best = {1, 1, INFINITY};
  for (int groups = 1; groups <= MOST_GROUPS && p->m > groups / 2 * ROW_STEP; groups *= 2) {
    for (int rounds = 0; rounds <= MOST_ROUNDS; rounds++) {
      int64_t splits = rounds * multiprocessors / (tiles * groups);
      if (splits > most) splits = most;
      Cut cut = {groups, splits > 1 ? (int)splits : 1, 0};
      cut.time = estimate(p, multiprocessors, cut);
      if (cut.time < best.time) best = cut;
    }
  }
  return best;
}

// Of the terms, the tiled kernel applies only alpha.
static bool has_partial_sums(const FusedProduct *p, Cut cut) {
  return cut.splits > 1 || p->bias || p->c.data || p->relu;
}

size_t old_tiled_workspace(const FusedProduct *product, int device) {
  Cut cut = choose_cut(product, device);
  return has_partial_sums(product, cut) ? old_partial_sums_size(product, cut.splits) : 0;
}

tycho_status old_cuda_tiled(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining) {
  Cut cut = choose_cut(product, queue.device);
  int rows = (int)pieces_in(product->m, cut.groups);
  TiledLaunch launch;
  TRY(old_tiled_prepare(&launch, queue.device, product, rows, has_partial_sums(product, cut) ? workspace : NULL,
                    cut.splits));
  launch.task.splits = cut.splits;
  launch.task.streams = cut.groups == 1;
  int64_t items = pieces_in(product->n, TILED_COLUMNS) * pieces_in(product->m, rows) * cut.splits;
  return old_tiled_launch(queue, &launch, product, items, chaining);
}
