// Choosing the cut of a tiled product by estimating the time of each.
//
// Narrow tiles, groups of rows and splits of k all give idle multiprocessors work. The first two cost more
// reads from L2, and the third adding the splits up. The figures are an H100's, in nanoseconds and bytes.
#include "backend/cuda/gemm/tiled_cut.h"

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

// With few rows a gate is better left to a second kernel, since the next product fetches its weights
// meanwhile.
bool tiled_applies_gate(const FusedProduct *p) {
  enum { FEW_ROWS = 48 };
  bool is_gate = p->activation.gates && p->binary.out.data && p->binary.multiplies;
  return is_gate && p->m > FEW_ROWS && is_in_packs(p);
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
  int finishes;  // a finishing kernel follows in any case, so the product is in a chain
  bool is_float, is_quantized, is_hopper, is_invariant;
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
                 .finishes = (has_row_steps(p) || has_head_steps(p)) && !tiled_applies_gate(p),
                 .is_float = p->dtype == TYCHO_FLOAT32,
                 .is_quantized = is_quantized(p),
                 .is_hopper = cuda_capability(device) == 90,
                 .is_invariant = p->batch_invariant};
}

// The blocks that run at once. A cluster lies within one GPC, so those of over two blocks leave a ninth
// unused.
static int count_slots(const Sizes *s, TiledCut cut) {
  int cluster = cut.sharers * (cut.adding == ADD_IN_CLUSTER ? cut.splits : 1);
  return (cluster > 2 ? s->multiprocessors * 8 / 9 : s->multiprocessors) / cluster * cluster;
}

static int64_t items_of_tile(const Sizes *s, TiledCut cut) {
  return pieces_in(s->m, cut.rows) * (cut.adding == ADD_IN_BLOCK ? 1 : cut.splits);
}

// The time that a block takes for a panel.
static float panel_time(const Sizes *s, TiledCut cut) {
  static const float BOX_RATE = 85, COPY_RATE = 50, MMA_TIME = 1.25F, FMA_TIME = 20;
  static const float EXPANDING_TIME = 90, EXPANDING_LATENCY = 60;
  float rows = (float)cut.rows, warpgroups = (float)pieces_in(cut.width, TILED_WARPGROUP_LINES);
  float bytes = (float)(cut.width * s->weight_bytes + cut.rows * TILED_PANEL_BYTES);
  float work = s->is_float       ? FMA_TIME * rows
               : s->is_quantized ? warpgroups * hypotf(MMA_TIME * rows, EXPANDING_TIME) + EXPANDING_LATENCY
                                 : warpgroups * MMA_TIME * fmaxf(rows, rows / 2 + 32);
  if (!cut.has_boxes && s->is_hopper) work *= 1.3F;
  return fmaxf(work, bytes / (cut.has_boxes ? BOX_RATE : COPY_RATE));
}

// Three limits that are close slow each other down.
static float soft_maximum(float a, float b, float c) {
  return sqrtf(hypotf(hypotf(a * a, b * b), c * c));
}

// The time after the last panel of a round.
static float storing_time(const Sizes *s, TiledCut cut, float rounds) {
  static const float ITEM_TIME = 300, SUM_TIME = 0.08F, CLUSTER_TIME = 500, CLUSTER_RATE = 18;
  static const float FINISH_TIME = 2500, PARTIAL_SUMS_RATE = 2500;
  float sums = (float)(cut.rows * cut.width), splits = (float)cut.splits;
  if (cut.adding == ADD_IN_CLUSTER && cut.splits > 1)
    return rounds * (ITEM_TIME + CLUSTER_TIME +
                     sums * (SUM_TIME + (splits - 1) * sizeof(float) / CLUSTER_RATE) / splits);
  float time = rounds * (ITEM_TIME + sums * SUM_TIME);
  if (cut.adding != ADD_LATER) return time;
  return time + (s->finishes ? 0 : FINISH_TIME) +
         (float)s->m * (float)s->n * splits * sizeof(float) / PARTIAL_SUMS_RATE;
}

// In a chain a block that needs little shared memory starts sooner. With few rows cp.async does best there.
static float chain_time(const Sizes *s, TiledCut cut, float panels) {
  static const float MOST_BYTES = 220e3F, BYTES_RATE = 100, BOXES_TIME = 1500;
  enum { FEW_ROWS = 48 };
  int64_t lines = pieces_in(cut.width, TILED_WARPGROUP_LINES) * TILED_WARPGROUP_LINES;
  float bytes = panels * (float)(lines * s->weight_bytes + (int64_t)cut.rows * TILED_PANEL_BYTES);
  bool prefers_copies = s->m <= FEW_ROWS && !s->is_quantized;
  return fminf(bytes, MOST_BYTES) / BYTES_RATE + (cut.has_boxes && prefers_copies ? BOXES_TIME : 0);
}

static float estimate(const Sizes *s, TiledCut cut) {
  static const float MEMORY_RATE = 3000, L2_RATE = 7500, SHARING_TIME = 300;
  int64_t readers = pieces_in(s->n, (int64_t)cut.width * cut.sharers);
  float rounds = (float)pieces_in(readers * cut.sharers * items_of_tile(s, cut), count_slots(s, cut));
  float share = cut.adding == ADD_IN_BLOCK ? 1 : (float)pieces_in(s->units, cut.splits) / (float)s->units;
  float panels = rounds * share * (float)s->panels;  // of a block
  float weights = (float)s->n * (float)s->weight_bytes * (float)s->panels;
  float inputs = (float)s->m * TILED_PANEL_BYTES * (float)s->panels;
  float reads = weights * (float)pieces_in(s->m, cut.rows) + inputs * (float)readers;
  return soft_maximum(weights / MEMORY_RATE, reads / L2_RATE, panels * panel_time(s, cut)) +
         storing_time(s, cut, rounds) + (cut.sharers > 1 ? SHARING_TIME : 0) +
         (s->finishes ? chain_time(s, cut, panels) : 0);
}

typedef struct Choice {
  TiledCut cut;
  float time;
} Choice;

// With TMA the tiles are as narrow as they can be without a further round.
static void consider_width(Choice *best, const Sizes *s, TiledCut cut, int widest) {
  cut.width = widest;
  if (cut.has_boxes && !s->is_float) {
    int64_t each = items_of_tile(s, cut) * cut.sharers, slots = count_slots(s, cut);
    int64_t rounds = pieces_in(pieces_in(s->n, (int64_t)widest * cut.sharers) * each, slots);
    cut.width = (int)pieces_in(s->n, rounds * slots / each * cut.sharers * WIDTH_STEP) * WIDTH_STEP;
  }
  float time = estimate(s, cut);
  if (time < best->time) *best = (Choice){cut, time};
}

// The sums, and with ADD_IN_BLOCK their total, must fit the registers.
static int most_rows(const Sizes *s, TiledCut cut) {
  bool is_serial = cut.adding == ADD_IN_BLOCK;
  int most = s->is_float                         ? 64
             : s->is_quantized || !cut.has_boxes ? (is_serial ? 128 : 192)
             : is_serial                         ? 192
                                                 : 256;
  return most < s->fitting_rows ? most : s->fitting_rows;
}

// Many rows come in few sizes of group, since each is a kernel to compile.
static void consider_rows(Choice *best, const Sizes *s, TiledCut cut) {
  enum { MOST_FACTOR = 4, MANY_ROWS = 256, COARSE_STEP = 64, WIDE_LINES = 192, WIDE_TILE_ROWS = 128 };
  int step = s->m > MANY_ROWS ? COARSE_STEP : s->is_float ? 16 : 8;
  int64_t fewest = pieces_in(s->m, (int64_t)most_rows(s, cut) / step * step);
  bool may_be_wide = cut.has_boxes && !s->is_float && !s->is_quantized && !s->finishes &&
                     cut.adding == ADD_IN_CLUSTER && cut.splits > 1;
  for (int factor = 1; factor <= MOST_FACTOR && (factor == 1 || s->m > factor * 16); factor *= 2) {
    cut.rows = (int)pieces_in(s->m, fewest * factor * step) * step;
    consider_width(best, s, cut, TILED_USUAL_LINES);
    if (may_be_wide && cut.rows <= WIDE_TILE_ROWS) consider_width(best, s, cut, WIDE_LINES);
  }
}

static void consider_loaders(Choice *best, const Sizes *s, int splits, Adding adding) {
  bool needs_cluster = adding == ADD_IN_CLUSTER && splits > 1;
  TiledCut cut = {.splits = splits, .adding = adding, .sharers = 1};
  if (!needs_cluster && (!s->is_hopper || s->finishes)) consider_rows(best, s, cut);
  cut.has_boxes = true;
  for (; s->is_hopper && cut.sharers <= (needs_cluster ? 1 : 2); cut.sharers++) consider_rows(best, s, cut);
}

static Choice best_with_splits(const Sizes *s, int splits) {
  Choice best = {.time = INFINITY};
  if (splits <= 4 || splits == TILED_MOST_CLUSTER) consider_loaders(&best, s, splits, ADD_IN_CLUSTER);
  if (splits > 1 && has_room_for_partial_sums(s->m, s->n, splits))
    consider_loaders(&best, s, splits, ADD_LATER);
  if (splits > 1 && s->is_invariant) consider_loaders(&best, s, splits, ADD_IN_BLOCK);
  return best;
}

// They must suit the product both alone and in a chain. A batch-invariant product always has those of a
// middling number of rows.
static int choose_splits(Sizes s) {
  enum { MOST_SPLITS = 16, MIDDLING_ROWS = 32 };
  if (s.is_invariant) s.m = MIDDLING_ROWS;
  int best = 1;
  float least = INFINITY;
  for (int splits = 1; splits <= s.units && splits <= MOST_SPLITS; splits++) {
    float time = 0;
    for (s.finishes = 0; s.finishes < 2; s.finishes++) time += best_with_splits(&s, splits).time;
    if (time < least) least = time, best = splits;
  }
  return best;
}

static TiledCut search(const Sizes *s) {
  return best_with_splits(s, choose_splits(*s)).cut;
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
  for (int i = 0; i < REMEMBERED; i++) {
    if (memcmp(&recent[i].sizes, &sizes, sizeof sizes) == 0) return recent[i].cut;
  }
  unsigned oldest = searches++ % REMEMBERED;
  recent[oldest].sizes = sizes;
  return recent[oldest].cut = search(&sizes);
}
