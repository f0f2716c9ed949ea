// The variant of the tiled kernel, its arguments and its grid.
#include "backend/cuda/gemm/tiled_launch.h"

#include <inttypes.h>

#include "backend/cuda/gemm/kernel_name.h"
#include "backend/cuda/gemm/product.h"

enum { PRODUCERS = 128, CACHE_BYTES = 40 << 20 };

bool tiled_takes(const FusedProduct *p) {
  bool has_dtype = !is_quantized(p) || (is_half(p->dtype) && p->k % pack_lanes(p->dtype) == 0);
  return has_dtype && p->n <= TILED_MAX_LENGTH && p->k <= TILED_MAX_LENGTH && cuda_can_generate();
}

static int stage_bytes(const TiledLaunch *launch, QuantizedLayout layout, int panels) {
  return launch->lines * tiled_line_bytes(layout, panels, TILED_PLANES) +
         panels * launch->task.group_rows * TILED_PANEL_BYTES;
}

// Large stages read more neighbouring bytes of each row, which suits the memory, and halve the barriers. Two
// blocks of a grouped product share a multiprocessor, so that one multiplies while the other stores. A plain
// product has it to itself, because a chain would put two of its blocks on some.
static void plan_stages(TiledLaunch *launch, int device, QuantizedLayout layout) {
  enum { FEWEST_STAGES = 3, MOST_STAGES = 16 };
  int most = tiled_most_panels(layout), room = cuda_half_shared_bytes(device) - TILED_BARRIER_BYTES;
  bool shares =
      launch->form == TILED_GROUPED && room >= FEWEST_STAGES * stage_bytes(launch, layout, most / 2);
  if (!shares) room = tiled_room(device);
  int enough = launch->form == TILED_GROUPED ? FEWEST_STAGES : FEWEST_STAGES + 1;
  launch->panels = room >= enough * stage_bytes(launch, layout, most) ? most : most / 2;
  launch->stage_bytes = stage_bytes(launch, layout, launch->panels);
  launch->stages = room / launch->stage_bytes < MOST_STAGES ? room / launch->stage_bytes : MOST_STAGES;
  launch->blocks_per_multiprocessor = shares ? 2 : 1;
}

static TiledForm choose_form(const FusedProduct *p, TiledCut cut) {
  if (is_indexed(p)) return TILED_GROUPED;
  if (cut.adding != ADD_IN_CLUSTER) return cut.adding == ADD_IN_BLOCK ? TILED_SERIAL : TILED_PLAIN;
  return tiled_applies_gate(p) ? TILED_GATED : TILED_PLAIN;
}

static TiledProduct describe_operands(const FusedProduct *p, TiledCut cut) {
  int64_t size = dtype_size(p->dtype);
  TiledProduct task = {.a = {p->a.data, p->a.pitch * size},
                       .b = {p->b.data, p->b.pitch * (is_quantized(p) ? 1 : size)},
                       .m = p->m,
                       .n = p->n,
                       .k = p->k,
                       .width = cut.width,
                       .group_rows = cut.rows,
                       .splits = cut.splits,
                       .cluster = cut.adding == ADD_IN_CLUSTER ? cut.splits : 1,
                       .sharers = cut.sharers,
                       .plane_starts = {0, p->k * (int)size},
                       .alpha = p->alpha};
  if (!is_quantized(p)) return task;
  QuantizedPlanes planes = quantized_planes(p->quantized, p->k);
  int starts[] = {0, planes.high, planes.groups, planes.spans, planes.row_bytes};
  memcpy(task.plane_starts, starts, sizeof starts);
  return task;
}

static void describe_result(TiledProduct *task, const FusedProduct *p) {
  task->out = p->out;
  task->c = p->c;
  task->bias = p->bias;
  task->beta = p->beta;
  task->relu = p->relu;
  task->activated = p->activation.out;
  task->gated = p->binary.out;
  task->activation = p->activation.operation;
}

// Rows of bytes, which may be cut into two halves. A box has `box_rows` rows in all.
typedef struct Boxes {
  Strip matrix;
  int bytes, rows, halves, box_bytes, box_rows;
} Boxes;

static tycho_status describe_boxes(CUtensorMap *map, int device, Boxes b) {
  cuuint64_t dims[] = {(cuuint64_t)b.bytes, (cuuint64_t)(b.rows / b.halves), (cuuint64_t)b.halves};
  cuuint64_t strides[] = {(cuuint64_t)b.matrix.pitch,
                          (cuuint64_t)b.matrix.pitch * (b.halves > 1 ? dims[1] : 1)};
  cuuint32_t box[] = {(cuuint32_t)b.box_bytes, (cuuint32_t)(b.box_rows / b.halves), (cuuint32_t)b.halves};
  CUtensorMapSwizzle swizzle = b.box_bytes == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                               : b.box_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                               : b.box_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                   : CU_TENSOR_MAP_SWIZZLE_NONE;
  return ON_DRIVER(
      device, "describing a matrix to the copy engine",
      TensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 3, b.matrix.data, dims, strides, box,
                           (cuuint32_t[]){1, 1, 1}, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                           CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

static tycho_status describe_maps(TiledLaunch *launch, int device, const FusedProduct *p) {
  const TiledProduct *task = &launch->task;
  TRY(describe_boxes(
      launch->maps, device,
      (Boxes){task->a, p->k * (int)dtype_size(p->dtype), p->m, 1, TILED_PANEL_BYTES, task->group_rows}));
  for (int plane = 0; plane < TILED_PLANES; plane++) {
    int start = task->plane_starts[plane];
    Boxes boxes = {.matrix = {task->b.data + start, task->b.pitch},
                   .bytes = task->plane_starts[plane + 1] - start,
                   .rows = p->n,
                   .halves = launch->form == TILED_GATED ? 2 : 1,
                   .box_bytes = tiled_box_bytes(p->quantized, launch->panels, plane),
                   .box_rows = task->width};
    if (boxes.box_bytes) TRY(describe_boxes(&launch->maps[1 + plane], device, boxes));
  }
  return TYCHO_OK;
}

// Of a thread, at the launch. Where it can, a block leaves some for a second one, or for the next kernel of a
// chain. wgmma needs half a register for each row, and 26 more.
static int count_registers(const TiledLaunch *launch, const FusedProduct *product) {
  enum { FOR_OPERANDS = 64, FOR_TOTAL = 256 };  // in rows
  bool holds_operands = is_quantized(product) || !is_half(product->dtype);
  int rows = launch->task.group_rows + (holds_operands ? FOR_OPERANDS : 0) +
             (launch->form == TILED_SERIAL ? FOR_TOTAL : 0);
  if (!launch->has_boxes) return rows <= 128 ? 128 : 256;
  if (launch->lines < TILED_USUAL_LINES) return rows <= 176 ? 128 : 256;
  if (launch->lines > TILED_USUAL_LINES) return 128;
  return rows <= 96 ? 80 : rows <= 136 ? 96 : 168;
}

tycho_status tiled_prepare(TiledLaunch *launch, int device, const FusedProduct *product, TiledCut cut,
                           void *partials, int count) {
  static const char *const FORMS[] = {"TILED_PLAIN", "TILED_GATED", "TILED_SERIAL", "TILED_GROUPED"};
  int64_t pitch = partial_sums_pitch(product);
  *launch =
      (TiledLaunch){.task = describe_operands(product, cut),
                    .form = choose_form(product, cut),
                    .has_boxes = cut.has_boxes,
                    .lines = (int)pieces_in(cut.width, TILED_WARPGROUP_LINES) * TILED_WARPGROUP_LINES,
                    .sums = {.data = partials, .pitch = pitch, .stride = product->m * pitch, .count = count}};
  if (partials) {
    launch->task.out = (Strip){partials, pitch};
    launch->task.split_stride = launch->sums.stride;
  } else {
    describe_result(&launch->task, product);
  }
  if (launch->form != TILED_GATED && (partials || has_row_steps(product) || has_head_steps(product)))
    TRY(finish_prepare(&launch->finish, device, product));
  plan_stages(launch, device, product->quantized);
  if (cut.has_boxes) TRY(describe_maps(launch, device, product));
  tycho_dtype stored = partials || product->wide ? TYCHO_FLOAT32 : product->dtype;
  return find_product_kernel(
      &launch->kernel, device, "tiled",
      "tiled_kernel<Tiling<%s, %" PRIu64 ", %d, %d, %d, %d, %s, %d>, %s, %s, %d>",
      element_type_name(product->dtype), is_quantized(product) ? quantized_key(product->quantized) : 0,
      launch->lines, cut.rows, launch->panels, launch->stages, FORMS[launch->form],
      count_registers(launch, product), cut.has_boxes ? "BoxLoader" : "CopyLoader", element_type_name(stored),
      partials || is_in_packs(product) ? pack_lanes(stored) : 1);
}

// A block with few steps takes only the stages that it uses, and so can start beside the kernel before it.
static int count_stages(const TiledLaunch *launch, const FusedProduct *product, int64_t rounds) {
  const TiledProduct *task = &launch->task;
  int unit = tiled_most_panels(product->quantized), splits = launch->form == TILED_SERIAL ? 1 : task->splits;
  int64_t units =
      pieces_in(product->k * dtype_size(product->dtype), (int64_t)unit * TILED_PANEL_BYTES * splits);
  int64_t steps = rounds * units * unit / launch->panels;
  int64_t sums =
      pieces_in(task->group_rows, 16) * 16 * (launch->lines + TILED_PADDING) * (int64_t)sizeof(float);
  if (task->cluster > 1)
    sums = 2 * sums + (int64_t)sizeof(float) * TILED_MOST_CLUSTER * (launch->lines + TILED_PADDING);
  if (steps * launch->stage_bytes < sums) steps = pieces_in(sums, launch->stage_bytes);
  return steps < launch->stages ? (int)steps : launch->stages;
}

// The blocks of a cluster that adds splits have one item each.
tycho_status tiled_launch(Queue queue, TiledLaunch *launch, const FusedProduct *product, int64_t items,
                          Chaining chaining) {
  TiledProduct *task = &launch->task;
  int64_t blocks = (int64_t)cuda_multiprocessors(queue.device) * launch->blocks_per_multiprocessor;
  blocks -= blocks % task->sharers;
  if (items < blocks || task->cluster > 1) blocks = items;
  task->shared_bytes = count_stages(launch, product, pieces_in(items, blocks)) * launch->stage_bytes;
  LaunchShape shape = {.blocks = (unsigned)blocks,
                       .threads = 2 * (unsigned)launch->lines + (launch->has_boxes ? PRODUCERS : 0),
                       .shared = (unsigned)(TILED_BARRIER_BYTES + task->shared_bytes),
                       .link = chaining.link,
                       .cluster = (unsigned)(task->cluster * task->sharers)};
  Chaining own = {chaining.link, launch->finish.function ? cuda_has_chains(queue.device) : chaining.followed};
  TRY(cuda_launch_function(queue, launch->kernel, &shape, (void *[]){task, launch->maps, &own}));
  if (!launch->finish.function) return TYCHO_OK;
  return finish_launch(queue, launch->finish, product, launch->sums, chaining.followed);
}

size_t tiled_workspace(const FusedProduct *product, int device) {
  int splits = choose_cut(product, device).splits;
  return splits > 1 && has_room_for_partial_sums(product->m, product->n, splits)
             ? partial_sums_size(product, splits)
             : 0;
}

// Outside a graph a product overlaps its start with the end of whichever kernel comes before it.
static tycho_status widen_chaining(Chaining *chaining, Queue queue) {
  if (chaining->link != LINK_NONE || !cuda_has_chains(queue.device)) return TYCHO_OK;
  enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  TRY(ON_DEVICE(queue.device, "asking about a stream", cudaStreamIsCapturing(queue.native, &capture)));
  if (capture == cudaStreamCaptureStatusNone) *chaining = (Chaining){LINK_OVERLAPS, true};
  return TYCHO_OK;
}

tycho_status cuda_tiled(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining) {
  TiledCut cut = choose_cut(product, queue.device);
  TiledLaunch launch;
  TRY(widen_chaining(&chaining, queue));
  TRY(tiled_prepare(&launch, queue.device, product, cut, cut.adding == ADD_LATER ? workspace : NULL,
                    cut.splits));
  int64_t groups = pieces_in(product->m, cut.rows);
  // Outside a chain, weights that fit L2 may be used again.
  bool fits_cache = product->n * launch.task.b.pitch <= CACHE_BYTES;
  launch.task.streams = groups == 1 && (chaining.link == LINK_AHEAD || !fits_cache);
  int64_t items = pieces_in(product->n, (int64_t)cut.width * launch.task.sharers) * launch.task.sharers *
                  groups * (cut.adding == ADD_IN_BLOCK ? 1 : cut.splits);
  return tiled_launch(queue, &launch, product, items, chaining);
}
