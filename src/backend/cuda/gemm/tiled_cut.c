// Choosing the cut of a tiled product by estimating the time of each.
//
// Narrow tiles, groups of rows and splits of k all give idle multiprocessors work. The first two cost more
// reads from L2, and the third adding the splits up. The figures are an H100's, in nanoseconds and bytes.
#include "backend/cuda/gemm/tiled_cut.h"

#include <stdio.h>

enum { WIDTH_STEP = 16, MOST_PARTIAL_BYTES = 32 << 20 };

int64_t partial_sums_pitch(const FusedProduct *product) {
  enum { ALIGNMENT = 8 };
  return pieces_in(product->n, ALIGNMENT) * ALIGNMENT;
}

size_t partial_sums_size(const FusedProduct *product, int64_t count) {
  return (size_t)(count * product->m * partial_sums_pitch(product)) * sizeof(float);
}

bool has_room_for_partial_sums(int m, int n, int splits) {
  return (int64_t)m * (n + WIDTH_STEP) * splits <= MOST_PARTIAL_BYTES / (int64_t)sizeof(float);
}

bool tiled_has_boxes(const FusedProduct *product, int device) {
  return cuda_capability(device) == 90 && !is_indexed(product) && knob("TX_BOX", knob("TX", 0));
}

int tiled_room(int device) {
  enum { FOR_FINISHING = 5 << 10 };
  return cuda_shared_bytes(device) - TILED_BARRIER_BYTES - FOR_FINISHING;
}

int tiled_fitting_rows(const FusedProduct *product, int device) {
  int panels = tiled_most_panels(product->quantized) / 2;
  int weights = TILED_USUAL_LINES * tiled_line_bytes(product->quantized, panels, TILED_PLANES);
  return (tiled_room(device) / 2 - weights) / (panels * TILED_PANEL_BYTES);
}

// All that the choice depends on. It has no padding.
typedef struct Sizes {
  int m, n, panels, units;  // k in panels, and in the units at which a split can start
  int weight_bytes;         // of a line in a panel
  int multiprocessors, fitting_rows;
  bool is_float, is_quantized, has_boxes, is_invariant;
} Sizes;

static Sizes sizes_of(const FusedProduct *p, int device) {
  int panels = (int)pieces_in(p->k * dtype_size(p->dtype), TILED_PANEL_BYTES);
  int unit = tiled_most_panels(p->quantized);
  return (Sizes){.m = p->m,
                 .n = p->n,
                 .panels = panels,
                 .units = (int)pieces_in(panels, unit),
                 .weight_bytes = tiled_line_bytes(p->quantized, unit, TILED_PLANES) / unit,
                 .multiprocessors = cuda_multiprocessors(device),
                 .fitting_rows = tiled_fitting_rows(p, device),
                 .is_float = p->dtype == TYCHO_FLOAT32,
                 .is_quantized = is_quantized(p),
                 .has_boxes = tiled_has_boxes(p, device),
                 .is_invariant = p->batch_invariant};
}

// The blocks that run at once. A cluster lies within one GPC, and large ones leave more of it unused.
static int count_slots(const Sizes *s, TiledCut cut) {
  int cluster = cut.adding == ADD_IN_CLUSTER ? cut.splits : 1;
  return (1 + knob("TX_TWO", 0)) *
         (cluster > 2 ? s->multiprocessors * knob("TX_SLOTS", 117) / 132 : s->multiprocessors) / cluster *
         cluster;
}

static int64_t items_of_tile(const Sizes *s, TiledCut cut) {
  return pieces_in(s->m, cut.rows) * (cut.adding == ADD_IN_BLOCK ? 1 : cut.splits);
}

// The time that a block takes for a panel.
static float panel_time(const Sizes *s, TiledCut cut) {
  static const float BOX_RATE = 55, COPY_RATE = 42, MMA_TIME = 1.2F, FMA_TIME = 20, EXPANDING_TIME = 60;
  float rows = (float)cut.rows, warpgroups = (float)pieces_in(cut.width, TILED_WARPGROUP_LINES);
  float bytes = (float)(cut.width * s->weight_bytes + cut.rows * TILED_PANEL_BYTES);
  float work = s->is_float       ? FMA_TIME * rows
               : s->is_quantized ? warpgroups * fmaxf(MMA_TIME * rows, EXPANDING_TIME) + 90
                                 : warpgroups * MMA_TIME * fmaxf(rows, rows / 2 + 32);
  return fmaxf(work, bytes / (s->has_boxes ? (float)knob("TX_RATE", (int)BOX_RATE) : COPY_RATE));
}

static float estimate(const Sizes *s, TiledCut cut) {
  static const float MEMORY_RATE = 3100, L2_RATE = 7000, ITEM_TIME = 300, STORE_TIME = 0.04F;
  static const float CLUSTER_TIME = 600, FINISH_TIME = 1500, PARTIAL_SUMS_RATE = 2000;
  int64_t tiles = pieces_in(s->n, cut.width), items = tiles * items_of_tile(s, cut);
  float rounds = (float)pieces_in(items, count_slots(s, cut)), panels = (float)s->panels;
  float share = cut.adding == ADD_IN_BLOCK ? 1 : (float)pieces_in(s->units, cut.splits) / (float)s->units;
  float weights = (float)s->n * (float)s->weight_bytes * panels;
  float reads =
      weights * (float)pieces_in(s->m, cut.rows) + (float)(tiles * s->m) * TILED_PANEL_BYTES * panels;
  float work = rounds * share * panels * panel_time(s, cut);
  float time = fmaxf(fmaxf(weights / MEMORY_RATE, reads / L2_RATE), work);
  time += 0.05F * work + rounds * (ITEM_TIME + STORE_TIME * (float)(cut.width * cut.rows));
  if (cut.adding == ADD_LATER)
    return time + (float)knob("TX_FINISH", (int)FINISH_TIME) +
           (float)s->m * (float)s->n * (float)cut.splits * sizeof(float) / PARTIAL_SUMS_RATE;
  return time + (cut.adding == ADD_IN_CLUSTER && cut.splits > 1
                     ? rounds * (float)knob("TX_CLUSTER", (int)CLUSTER_TIME)
                     : 0);
}

typedef struct Choice {
  TiledCut cut;
  float time;
} Choice;

// The tiles are as narrow as they can be without a further round.
static void consider_width(Choice *best, const Sizes *s, TiledCut cut, int widest) {
  cut.width = widest;
  if (s->has_boxes && !s->is_float) {
    int64_t each = items_of_tile(s, cut), slots = count_slots(s, cut);
    int64_t tiles = pieces_in(pieces_in(s->n, widest) * each, slots) * slots / each;
    cut.width = (int)pieces_in(s->n, tiles * WIDTH_STEP) * WIDTH_STEP;
  }
  float time = estimate(s, cut);
  if (time < best->time) *best = (Choice){cut, time};
}

// The sums, and with ADD_IN_BLOCK their total, must fit the registers.
static int most_rows(const Sizes *s, Adding adding) {
  if (s->is_float) return 64;
  if (!s->has_boxes) return adding == ADD_IN_BLOCK ? 128 : 176;
  return s->is_quantized ? (adding == ADD_IN_BLOCK ? 128 : 192) : adding == ADD_IN_BLOCK ? 192 : 256;
}

// Many rows come in few sizes of group, since each is a kernel to compile.
static void consider_rows(Choice *best, const Sizes *s, int splits, Adding adding) {
  enum { MOST_FACTOR = 4, MANY_ROWS = 256, COARSE_STEP = 64, WIDE_TILE_ROWS = 128 };
  int step = s->m > MANY_ROWS ? COARSE_STEP : s->is_float ? 16 : 8;
  int most = most_rows(s, adding) < s->fitting_rows ? most_rows(s, adding) : s->fitting_rows;
  int64_t fewest = pieces_in(s->m, most / step * step);
  for (int factor = 1; factor <= MOST_FACTOR && s->m > factor / 2 * 16; factor *= 2) {
    TiledCut cut = {0, (int)pieces_in(s->m, fewest * factor * step) * step, splits, adding, 1};
    consider_width(best, s, cut, TILED_USUAL_LINES);
    if (knob("TX_WIDE", 0) && s->has_boxes && !s->is_float && adding != ADD_IN_BLOCK &&
        cut.rows <= WIDE_TILE_ROWS)
      consider_width(best, s, cut, knob("TX_WIDE", 0));
  }
}

static void consider_splits(Choice *best, const Sizes *s, int splits) {
  if (splits == 1 ||
      (s->has_boxes && (splits <= 4 || splits == TILED_MOST_CLUSTER) && splits <= knob("TX_MOSTCLUSTER", 8)))
    consider_rows(best, s, splits, ADD_IN_CLUSTER);
  if (splits == 1) return;
  if (has_room_for_partial_sums(s->m, s->n, splits)) consider_rows(best, s, splits, ADD_LATER);
  if (s->is_invariant) consider_rows(best, s, splits, ADD_IN_BLOCK);
}

// A batch-invariant product always has the splits that suit a middling number of rows.
static TiledCut search(const Sizes *sizes) {
  enum { MOST_SPLITS = 16, MIDDLING_ROWS = 32 };
  Sizes s = *sizes;
  if (s.is_invariant) s.m = MIDDLING_ROWS;
  Choice best = {.time = INFINITY};
  for (int splits = 1; splits <= s.units && splits <= MOST_SPLITS; splits++)
    consider_splits(&best, &s, splits);
  if (!s.is_invariant) return best.cut;
  best.time = INFINITY;
  consider_splits(&best, sizes, best.cut.splits);
  return best.cut;
}

// A search takes some microseconds, so each thread remembers its recent ones.
TiledCut choose_cut(const FusedProduct *product, int device) {
  enum { REMEMBERED = 8 };
  static _Thread_local struct {
    Sizes sizes;
    TiledCut cut;
  } recent[REMEMBERED];
  static _Thread_local unsigned searches;
  Sizes sizes = sizes_of(product, device);
  if (knob("TX", 0)) {  // THROWAWAY
    char name[40];
    snprintf(name, sizeof name, "TX_%d_%d", product->n, product->k);
    TiledCut cut = getenv(name) ? (TiledCut){0} : search(&sizes);
    cut.sharers += !cut.sharers;
    if (getenv(name))
      sscanf(getenv(name), "%d %d %d %u %d", &cut.width, &cut.rows, &cut.splits, &cut.adding, &cut.sharers);
    if (knob("TX_SHARE", 0) && sizes.has_boxes && (cut.splits == 1 || cut.adding)) cut.sharers = 2;
    static char last[64];
    snprintf(last, sizeof last, "TX_LAST=%d %d %d %u", cut.width, cut.rows, cut.splits, cut.adding);
    if (knob("TX_SAY", 0)) putenv(last);
    if (knob("TX_SAY", 0) > 1) printf("[%dx%dx%d %s]\n", product->m, product->n, product->k, last);
    return cut;
  }
  for (int i = 0; i < REMEMBERED; i++) {
    if (memcmp(&recent[i].sizes, &sizes, sizeof sizes) == 0) return recent[i].cut;
  }
  unsigned oldest = searches++ % REMEMBERED;
  recent[oldest].sizes = sizes;
  return recent[oldest].cut = search(&sizes);
}
