// nonzero and unique. The device counts, the host waits and sizes the results, and the device then fills
// them.
#include "ops/frame.h"
#include "ops/order/sort.h"
#include "tycho/graph.h"
#include "tycho/order.h"

// A flat array whose selected elements have been counted.
typedef struct Counted {
  View x, counts;
  Compaction compaction;
  int64_t total;
} Counted;

static tycho_status count_parts(const Op *op, Counted *counted, const View *host_counts, bool run_starts) {
  CountTask task = {counted->compaction, (int64_t *)host_counts->layout.data, run_starts};
  TRY(op_launch(op, &(KernelCall){TASK_COUNT, &task, .reads = {&counted->x},
                                  .writes = {&counted->counts, host_counts}}));
  TRY(view_wait(host_counts, false));
  for (int64_t part = 0; part < task.compaction.parts; part++) counted->total += task.host_counts[part];
  return TYCHO_OK;
}

static tycho_status count_selected(Op *op, Counted *counted, const View *flat, bool run_starts) {
  int64_t length = flat->layout.shape.dims[0];
  *counted = (Counted){.x = *flat};
  if (length == 0) return TYCHO_OK;
  int64_t span = ((length - 1) / ((int64_t)MOST_PARTS * PART_GRANULE) + 1) * PART_GRANULE;
  tycho_shape parts = shape_flat((length - 1) / span + 1);
  TRY(op_scratch(op, &counted->counts, &parts, TYCHO_INT64));
  counted->compaction =
      (Compaction){flat->layout, span, parts.dims[0], (int64_t *)counted->counts.layout.data};
  // The kernel writes to pinned memory too, which spares a copy.
  View host_counts = {.layout.dtype = TYCHO_INT64, .device = op->stream->device, .space = TYCHO_SPACE_HOST};
  TRY(view_allocate(NULL, &host_counts, &parts, false));
  tycho_status status = count_parts(op, counted, &host_counts, run_starts);
  storage_release(host_counts.storage);
  return status;
}

static tycho_status flatten(Op *op, View *flat, const tycho_array *x) {
  *flat = x->view;
  tycho_shape shape = shape_flat(layout_count(&flat->layout));
  return reshape_or_pack(op, flat, &shape);
}

// The next output, as a kernel wants it: flat and contiguous.
static tycho_status flat_result(Op *op, View *out, const tycho_shape *shape) {
  tycho_shape flat = shape_flat(shape_count(shape));
  TRY(op_result(op, out, shape));
  return op_fit_result(op, out, &flat);
}

tycho_status run_nonzero(Op *op, const nonzero_arguments *arguments) {
  const tycho_shape *shape = &arguments->x->view.layout.shape;
  View flat, out;
  Counted counted;
  TRY(tycho_capture_refuse("counting the nonzero elements"));
  TRY(flatten(op, &flat, arguments->x));
  TRY(count_selected(op, &counted, &flat, false));
  TRY(flat_result(op, &out, &(tycho_shape){2, {counted.total, shape->rank}}));
  if (layout_count(&out.layout) == 0) return TYCHO_OK;
  NonzeroTask task = {counted.compaction, *shape, (int64_t *)out.layout.data};
  return op_launch(op,
                   &(KernelCall){TASK_NONZERO, &task, .reads = {&flat, &counted.counts}, .writes = {&out}});
}

// Sorts the elements, and counts the runs of equal ones. `order` may be NULL.
static tycho_status count_distinct(Op *op, Counted *counted, View *order, const tycho_array *x) {
  View flat, sorted;
  TRY(tycho_capture_refuse("counting the distinct elements"));
  TRY(sort_check_length(layout_count(&x->view.layout)));
  TRY(flatten(op, &flat, x));
  TRY(op_scratch(op, &sorted, &flat.layout.shape, flat.layout.dtype));
  if (order) TRY(op_scratch(op, order, &flat.layout.shape, TYCHO_INT64));
  TRY(sort_flat(op, &sorted, order, &flat));
  return count_selected(op, counted, &sorted, true);
}

tycho_status run_unique(Op *op, const unique_arguments *arguments) {
  Counted counted;
  View values;
  TRY(count_distinct(op, &counted, NULL, arguments->x));
  TRY(flat_result(op, &values, &(tycho_shape){1, {counted.total}}));
  if (counted.total == 0) return TYCHO_OK;
  UniqueTask task = {counted.compaction, .values = values.layout.data};
  return op_launch(
      op, &(KernelCall){TASK_UNIQUE, &task, .reads = {&counted.x, &counted.counts}, .writes = {&values}});
}

tycho_status run_unique_all(Op *op, const unique_all_arguments *arguments) {
  Counted counted;
  View order, values, indices, inverse, counts;
  TRY(count_distinct(op, &counted, &order, arguments->x));
  tycho_shape distinct = shape_flat(counted.total);
  TRY(flat_result(op, &values, &distinct));
  TRY(flat_result(op, &indices, &distinct));
  TRY(flat_result(op, &inverse, &arguments->x->view.layout.shape));
  TRY(flat_result(op, &counts, &distinct));
  if (counted.total == 0) return TYCHO_OK;
  UniqueTask task = {counted.compaction,
                     (const int64_t *)order.layout.data,
                     values.layout.data,
                     (int64_t *)indices.layout.data,
                     (int64_t *)inverse.layout.data,
                     (int64_t *)counts.layout.data};
  return op_launch(op, &(KernelCall){TASK_UNIQUE, &task, .reads = {&counted.x, &counted.counts, &order},
                                     .writes = {&values, &indices, &inverse, &counts}});
}

tycho_status tycho_array_nonzero(tycho_stream *stream, tycho_array **out, const tycho_array *x) {
  return call_nonzero(stream, &out, &(nonzero_arguments){x});
}

tycho_status tycho_array_unique(tycho_stream *stream, tycho_array **out, const tycho_array *x) {
  return call_unique(stream, &out, &(unique_arguments){x});
}

tycho_status tycho_array_unique_all(tycho_stream *stream, tycho_array **values, tycho_array **indices,
                                    tycho_array **inverse, tycho_array **counts, const tycho_array *x) {
  return call_unique_all(stream, (tycho_array * *[]){values, indices, inverse, counts},
                         &(unique_all_arguments){x});
}
