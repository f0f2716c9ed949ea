// Checking and uploading indices, for one call or, as an Index, for many.
#include "ops/indexing/index.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ops/cast.h"
#include "ops/copy/staging.h"

struct tycho_index {
  References references;
  Indices indices;  // with a reference to the storage
};

// Also notes whether the values rise, which shows without a table that they are distinct.
static tycho_status survey(Indices *indices, const int64_t *values, const tycho_shape *shape) {
  TRY(shape_check(shape, TYCHO_INT64));
  int64_t count = shape_count(shape);
  if (count) REQUIRE(values);
  *indices = (Indices){.given = true, .seen = true, .distinct = true, .first = INT64_MAX, .last = -1};
  for (int64_t i = 0; i < count; i++) {
    if (i && values[i] <= values[i - 1]) indices->distinct = false;
    if (values[i] < indices->first) indices->first = values[i];
    if (values[i] > indices->last) indices->last = values[i];
  }
  return TYCHO_OK;
}

// Copies the values to `targets`, with SUPERSEDED for each that occurs again later.
static tycho_status supersede(int64_t *targets, bool *distinct, const int64_t *values, int64_t count) {
  uint64_t mask = target_slots(count) - 1, *slots = calloc(mask + 1, sizeof *slots);  // each a value + 1
  if (!slots) return OUT_OF_HOST_MEMORY();
  *distinct = true;
  for (int64_t i = count - 1; i >= 0; i--) {
    uint64_t key = (uint64_t)values[i] + 1, at = target_hash(key) & mask;
    while (slots[at] && slots[at] != key) at = (at + 1) & mask;
    if (slots[at]) *distinct = false;
    targets[i] = slots[at] ? SUPERSEDED : values[i];
    slots[at] = key;
  }
  free(slots);
  return TYCHO_OK;
}

// Puts the values in scratch memory, followed by the targets unless those are NULL.
static tycho_status upload(Op *op, View *bytes, const int64_t *values, const int64_t *targets,
                           int64_t count) {
  int64_t nbytes = count * (int64_t)sizeof *values;
  tycho_shape shape = shape_flat(targets ? 2 * nbytes : nbytes);
  TRY(op_scratch(op, bytes, &shape, TYCHO_UINT8));
  View half = *bytes;
  layout_narrow(&half.layout, 0, 0, nbytes);
  TRY(stage_in(op, &half, (const char *)values));
  half.layout.data += nbytes;
  return targets ? stage_in(op, &half, (const char *)targets) : TYCHO_OK;
}

static tycho_status store(Op *op, Indices *indices, const int64_t *values, const int64_t *targets,
                          const tycho_shape *shape) {
  int64_t count = shape_count(shape);
  if (count > SHORT_INDEX || indices->last > INT32_MAX) {
    TRY(upload(op, &indices->entries, values, targets, count));
  } else {
    indices->entries.device = op->stream->device;
    for (int64_t i = 0; i < count; i++) {
      indices->list[i] = (int32_t)values[i];
      if (targets) indices->list[SHORT_INDEX + i] = (int32_t)targets[i];
    }
  }
  indices->entries.layout.dtype = TYCHO_INT64;
  layout_set_shape(&indices->entries.layout, shape);
  return TYCHO_OK;
}

static tycho_status settle_and_store(Op *op, Indices *indices, const int64_t *values,
                                     const tycho_shape *shape) {
  if (indices->distinct) return store(op, indices, values, NULL, shape);
  int64_t count = shape_count(shape), *targets = malloc((size_t)count * sizeof *targets);
  if (!targets) return OUT_OF_HOST_MEMORY();
  tycho_status status = supersede(targets, &indices->distinct, values, count);
  if (!status) status = store(op, indices, values, indices->distinct ? NULL : targets, shape);
  free(targets);
  return status;
}

static tycho_status check_range(const Indices *indices, const char *name, int64_t length) {
  if (indices->first >= 0 && indices->last < length) return TYCHO_OK;
  return FAIL(ARGUMENT, "in %s, index %" PRId64 " is out of range for an axis of length %" PRId64, name,
              indices->first < 0 ? indices->first : indices->last, length);
}

static tycho_status open_values(Op *op, Indices *indices, const int64_t *values, const tycho_shape *shape,
                                const char *name, int64_t length, bool targets) {
  TRY(survey(indices, values, shape));
  TRY(check_range(indices, name, length));
  return targets ? settle_and_store(op, indices, values, shape) : store(op, indices, values, NULL, shape);
}

static tycho_status open_index(const Op *op, Indices *indices, const tycho_index *index, const char *name,
                               int64_t length) {
  REQUIRE(index);
  *indices = index->indices;
  if (indices->entries.device == op->stream->device) return check_range(indices, name, length);
  return FAIL(ARGUMENT, "%s is an Index on %s, but the work is queued on %s", name,
              indices->entries.device->id, op->stream->device->id);
}

static tycho_status open_array(const Op *op, Indices *indices, const tycho_array *array, const char *name,
                               int64_t length) {
  REQUIRE(array);
  TRY(op_check_integers(&array->view, name));
  if (length == 0 && layout_count(&array->view.layout))
    return FAIL(ARGUMENT, "in %s, every index is out of range for an axis of length 0", name);
  *indices = (Indices){.given = true, .last = length - 1, .entries = array->view};
  return op_check_input(op, &array->view, name);
}

tycho_status indices_open(Op *op, Indices *indices, const tycho_indices *given, const char *name,
                          int64_t length, bool targets) {
  switch (given->kind) {
    case TYCHO_INDICES_NONE:
      *indices = (Indices){.seen = true, .distinct = true, .last = length - 1};
      return TYCHO_OK;
    case TYCHO_INDICES_VALUES:
      return open_values(op, indices, given->as.values.data, &given->as.values.shape, name, length, targets);
    case TYCHO_INDICES_INDEX: return open_index(op, indices, given->as.index, name, length);
    case TYCHO_INDICES_ARRAY: return open_array(op, indices, given->as.array, name, length);
  }
  return FAIL(ARGUMENT, "%s has the unknown kind %d", name, (int)given->kind);
}

void indices_drop_superseded(Indices *indices) {
  if (indices->distinct) return;
  if (indices->entries.storage) {
    indices->entries.layout.data += layout_nbytes(&indices->entries.layout);
  } else {
    memcpy(indices->list, indices->list + SHORT_INDEX, SHORT_INDEX * sizeof *indices->list);
  }
  indices->distinct = true;
}

tycho_status indices_flatten(Op *op, Indices *indices, const View *written) {
  View *entries = &indices->entries;
  if (!entries->storage) return TYCHO_OK;
  tycho_shape flat = shape_flat(layout_count(&entries->layout));
  if (entries->space != TYCHO_SPACE_DEVICE || views_overlap(entries, written))
    TRY(pack(op, entries, entries->layout.dtype));
  return reshape_or_pack(op, entries, &flat);
}

void indices_describe(Lookup *lookup, const Indices *indices) {
  const Layout *entries = &indices->entries.layout;
  lookup->entries = entries->data;
  lookup->dtype = entries->dtype;
  lookup->wraps = indices->wraps;
  lookup->entry_step = entries->data ? entries->strides[0] * dtype_size(entries->dtype) : 1;
  memcpy(lookup->list, indices->list, sizeof lookup->list);
}

static tycho_status create(Op *op, tycho_index **index, const int64_t *values, const tycho_shape *shape) {
  Indices indices;
  TRY(survey(&indices, values, shape));
  if (indices.first < 0)
    return FAIL(ARGUMENT, "index %" PRId64 " is out of range for every axis", indices.first);
  TRY(settle_and_store(op, &indices, values, shape));
  tycho_index *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (tycho_index){.references = 1, .indices = indices};
  if (indices.entries.storage) references_add(&indices.entries.storage->references);
  device_count_object(indices.entries.device, 1);
  *index = result;
  return TYCHO_OK;
}

tycho_status tycho_index_create(tycho_stream *stream, tycho_index **index, const int64_t *values,
                                const tycho_shape *shape, tycho_device *device) {
  REQUIRE(index);
  REQUIRE(shape);
  TRY(device_or_default(&device, stream));
  Op op;
  TRY(op_open(&op, stream, device));
  return op_close(&op, NULL, create(&op, index, values, shape));
}

tycho_index *tycho_index_retain(tycho_index *index) {
  references_add(&index->references);
  return index;
}

void tycho_index_release(tycho_index *index) {
  if (!index || !references_drop(&index->references)) return;
  storage_release(index->indices.entries.storage);
  device_count_object(index->indices.entries.device, -1);
  free(index);
}

tycho_device *tycho_index_device(const tycho_index *index) {
  return index->indices.entries.device;
}

int64_t tycho_index_count(const tycho_index *index) {
  return layout_count(&index->indices.entries.layout);
}
