// The variant of the tiled kernel and its grid, and how a plain product is cut into work items.
#include "backend/cuda/gemm/tiled_launch.h"

#include <stdlib.h>  // THROWAWAY

#include "backend/cuda/gemm/kernel_name.h"
#include "backend/cuda/gemm/product.h"

enum { ROW_STEP = 16, SUMS_ALIGNMENT = 8 };

static int knob(const char *name) {  // THROWAWAY
  return getenv(name) ? atoi(getenv(name)) : 0;
}

static int64_t sums_pitch(const FusedProduct *product) {
  return pieces_in(product->n, SUMS_ALIGNMENT) * SUMS_ALIGNMENT;
}

size_t partial_sums_size(const FusedProduct *product, int64_t count) {
  return (size_t)(count * product->m * sums_pitch(product)) * sizeof(float);
}

// Two blocks share a multiprocessor if that leaves each of them enough stages.
static tycho_status find_variant(TiledLaunch *launch, int device, const FusedProduct *product,
                                 int group_rows) {
  enum { FEWEST_SHARING = 3, MOST_STAGES = 6 };
  int rows = (int)pieces_in(group_rows, ROW_STEP) * ROW_STEP,
      stage = (TILED_COLUMNS + rows) * TILED_STEP_BYTES;
  int stages = cuda_half_shared_bytes(device) / stage;
  bool shares = stages >= FEWEST_SHARING && rows <= TILED_COLUMNS && !knob("PX_WHOLE");
  if (!shares) stages = cuda_shared_bytes(device) / stage;
  if (stages > MOST_STAGES) stages = MOST_STAGES;
  launch->shared_bytes = (unsigned)(stages * stage);
  launch->blocks_per_multiprocessor = shares && is_indexed(product) ? 2 : 1;
  return find_kernel(&launch->kernel, device, "tiled", "tiled_kernel<%s, %d, %d, %s>",
                     type_name(product->dtype), rows, stages, is_indexed(product) ? "true" : "false");
}

tycho_status tiled_prepare(TiledLaunch *launch, int device, const FusedProduct *product, int group_rows,
                           float *partials, int count) {
  int64_t pitch = sums_pitch(product);
  *launch = (TiledLaunch){.task = {.sums = partials ? (Strip){(char *)partials, pitch} : product->out,
                                   .a = product->a,
                                   .b = product->b,
                                   .split_stride = product->m * pitch,
                                   .m = product->m,
                                   .n = product->n,
                                   .vectors = product->k / pack_lanes(product->dtype),
                                   .splits = 1,
                                   .group_rows = group_rows,
                                   .alpha = product->alpha,
                                   .ahead = knob("PX_AHEAD"),
                                   .wide = partials || product->wide},
                          .sums = {partials, pitch, product->m * pitch, count}};
  if (partials || has_row_steps(product) || has_head_steps(product))
    TRY(finish_prepare(&launch->finish, device, product));
  return find_variant(launch, device, product, group_rows);
}

tycho_status tiled_launch(Queue queue, TiledLaunch *launch, const FusedProduct *product, int64_t items,
                          Chaining chaining) {
  int64_t most = (int64_t)cuda_multiprocessors(queue.device) * launch->blocks_per_multiprocessor;
  LaunchShape shape = {(unsigned)(items < most ? items : most), TILED_THREADS, launch->shared_bytes,
                       chaining.link, chaining.followed};
  Chaining own = {chaining.link, launch->finish.function ? cuda_has_chains(queue.device) : chaining.followed};
  int steps = (int)(pieces_in(items, most) * (pieces_in(launch->task.vectors, 8) / launch->task.splits));
  if (knob("PX_LATE") && own.followed && steps > 10 && !is_indexed(product))
    launch->task.release = steps - knob("PX_LATE") + 1;
  launch->task.burst = knob("PX_BURST");
  TRY(cuda_launch_function(queue, launch->kernel, &shape, (void *[]){&launch->task, &own}));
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
  int64_t steps = rounds * pieces_in(bytes, (int64_t)TILED_STEP_BYTES * cut.splits);
  float step = (float)((TILED_COLUMNS + rows) * TILED_STEP_BYTES) / MULTIPROCESSOR_RATE;
  if (p->dtype == TYCHO_FLOAT32)
    step = fmaxf(step, FLOAT_ROW_TIME * (float)(pieces_in(rows, ROW_STEP) * ROW_STEP));
  float partial = cut.splits > 1 ? (float)partial_sums_size(p, cut.splits) / PARTIAL_SUMS_RATE : 0;
  if (knob("PX_PARTIAL")) partial *= (float)knob("PX_PARTIAL") / 100;  // THROWAWAY
  return fmaxf((float)(p->n * bytes) / MEMORY_RATE, (float)steps * step) + partial;
}

// Splits of k and groups of rows both give idle multiprocessors work. The first cost partial sums, and the
// second more reads of the weights from L2.
static Cut choose_cut(const FusedProduct *p, int device) {
  enum { MOST_GROUPS = 4, MOST_ROUNDS = 3, MOST_SPLITS = 16, FEWEST_STEPS = 2 };
  int64_t multiprocessors = cuda_multiprocessors(device), tiles = pieces_in(p->n, TILED_COLUMNS);
  int64_t most = p->k * dtype_size(p->dtype) / TILED_STEP_BYTES / FEWEST_STEPS;
  if (most > MOST_SPLITS) most = MOST_SPLITS;
  Cut best = {1, 1, INFINITY};
  for (int groups = 1; groups <= MOST_GROUPS && p->m > groups / 2 * ROW_STEP; groups *= 2) {
    if (knob("PX_GROUPS") && groups != knob("PX_GROUPS")) continue;  // THROWAWAY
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

// The tiled kernel applies only alpha.
static bool has_partial_sums(const FusedProduct *p, Cut cut) {
  return cut.splits > 1 || p->bias || p->c.data || p->relu;
}

size_t tiled_workspace(const FusedProduct *product, int device) {
  if (knob("PX_BIG")) return 32 << 20;  // THROWAWAY
  Cut cut = choose_cut(product, device);
  return has_partial_sums(product, cut) ? partial_sums_size(product, cut.splits) : 0;
}

tycho_status cuda_tiled(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining) {
  Cut cut = choose_cut(product, queue.device);
  int rows = (int)pieces_in(product->m, cut.groups);
  TiledLaunch launch;
  TRY(tiled_prepare(&launch, queue.device, product, rows, has_partial_sums(product, cut) ? workspace : NULL,
                    cut.splits));
  launch.task.splits = cut.splits;
  launch.task.streams = cut.groups == 1 && !knob("PX_KEEP");
  int64_t items = pieces_in(product->n, TILED_COLUMNS) * pieces_in(product->m, rows) * cut.splits;
  return tiled_launch(queue, &launch, product, items, chaining);
}
