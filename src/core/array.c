// The life of arrays, and their properties.
#include "core/array.h"

#include "base/status.h"
#include "core/capture.h"
#include "core/faults.h"
#include "core/lent.h"
#include "core/lock.h"
#include "core/placeholder.h"
#include "core/spares.h"
#include "core/workspace.h"
#include "tycho/graph.h"
#include "tycho/info.h"
#include "tycho/memory.h"

static Spares spare_arrays;

__attribute__((noinline)) static tycho_status take_in_capture(const tycho_stream *stream, View *view,
                                                              size_t nbytes) {
  Capture *capture = current_capture();
  if (capture->program) return capture_add_placeholder(capture, view, BUFFER_RESULT, nbytes, 0);
  return capture_allocate(capture, stream, &view->storage, &view->device->pools[view->space], nbytes);
}

// Needs the core's lock.
static void describe_storage(const View *view) {
  view->storage->dtype = view->layout.dtype;
  view->storage->shape = view->layout.shape;
}

// Needs the core's lock. A `temporary` is wholly written by the stream's next work.
static tycho_status give_storage(const tycho_stream *stream, View *view, const tycho_shape *shape,
                                 bool temporary) {
  size_t nbytes = 0;
  TRY(shape_measure(&nbytes, shape, view->layout.dtype));
  layout_set_shape(&view->layout, shape);
  view->layout.data = NULL;
  view->storage = NULL;
  view->writable = true;
  if (nbytes == 0) return TYCHO_OK;
  if (!stream) stream = atomic_load_explicit(&view->device->default_stream, memory_order_relaxed);
  if (temporary && current_capture() && (is_recording_program() || stream->device == view->device)) {
    TRY(take_in_capture(stream, view, nbytes));
  } else {
    TRY(device_allocate(&view->storage, view->device, view->space, nbytes, stream ? stream->timeline : NULL,
                        false));
  }
  view->layout.data = (char *)view->storage->extent.begin;
  describe_storage(view);
  return TYCHO_OK;
}

tycho_status view_allocate(tycho_stream *stream, View *view, const tycho_shape *shape, bool temporary) {
  core_lock();
  tycho_status status = give_storage(stream, view, shape, temporary);
  core_unlock();
  return status;
}

// Needs the core's lock.
static tycho_array *begin_life(tycho_array *array, bool owner) {
  atomic_init(&array->references, 1);
  array->owner = owner;
  array->view.device->live_objects++;
  return array;
}

tycho_status array_from_view(tycho_array **array, const View *view) {
  REQUIRE(array);
  core_lock();
  tycho_array *result = spares_take(&spare_arrays, sizeof *result);
  if (result) {
    result->view = *view;
    *array = begin_life(result, false);
  }
  core_unlock();
  if (!result) return OUT_OF_HOST_MEMORY();
  if (view->storage) references_add(&view->storage->references);
  return TYCHO_OK;
}

static tycho_status check_stream(const tycho_stream *stream, const View *view) {
  if (!stream || view_is_reachable(view, stream->device)) return TYCHO_OK;
  return stream_check_device(stream, view->device, "the array is on");
}

static tycho_status allocate_as(const tycho_stream *stream, View *view, const tycho_shape *shape,
                                tycho_dtype dtype, const tycho_array_options *options, bool temporary) {
  if (options->raw && dtype != TYCHO_UINT8) return FAIL(ARGUMENT, "a raw array must be uint8");
  view->device = options->device;
  view->layout.dtype = dtype;
  view->space = options->space == TYCHO_SPACE_HOST ? TYCHO_SPACE_HOST : TYCHO_SPACE_DEVICE;
  view->raw = options->raw;
  TRY(check_stream(stream, view));
  return give_storage(stream, view, shape, temporary || is_recording_program());
}

tycho_status array_create(tycho_stream *stream, tycho_array **array, const tycho_shape *shape,
                          tycho_dtype dtype, const tycho_array_options *options, bool temporary) {
  core_lock();
  tycho_array *result = spares_take(&spare_arrays, sizeof *result);
  tycho_status status = result ? TYCHO_OK : OUT_OF_HOST_MEMORY();
  if (!status) status = allocate_as(stream, &result->view, shape, dtype, options, temporary);
  if (!status) *array = begin_life(result, true);
  if (status && result) spares_give(&spare_arrays, result);
  core_unlock();
  return status;
}

__attribute__((flatten)) tycho_status tycho_array_create(tycho_stream *stream, tycho_array **array,
                                                         const tycho_shape *shape, tycho_dtype dtype,
                                                         const tycho_array_options *options) {
  REQUIRE(array);
  tycho_array_options complete = options ? *options : (tycho_array_options){0};
  if (!complete.device && !stream) TRY(tycho_device_find(&complete.device, NULL));
  if (!complete.device && stream) complete.device = stream->device;
  return array_create(stream, array, shape, dtype, &complete, false);
}

tycho_array *tycho_array_retain(tycho_array *array) {
  references_add(&array->references);
  return array;
}

__attribute__((flatten)) void tycho_array_release(tycho_array *array) {
  if (!array || !references_drop(&array->references)) return;
  core_lock();
  array->view.device->live_objects--;
  bool returns_lent = storage_drop(array->view.storage);
  spares_give(&spare_arrays, array);
  core_unlock();
  if (returns_lent) lent_return_some();
}

void arrays_release(tycho_array **arrays, size_t count) {
  for (size_t i = 0; i < count; i++) {
    tycho_array_release(arrays[i]);
    arrays[i] = NULL;
  }
}

// What a pool can hold: its cap, and for a device's own memory what the driver leaves of that.
static size_t pool_ceiling(const View *view) {
  size_t ceiling = tycho_memory_get_stats(view->device, view->space).limit;
  tycho_device_properties properties;
  if (view->space == TYCHO_SPACE_HOST || tycho_device_get_properties(&properties, view->device))
    return ceiling;
  size_t usable = properties.memory - properties.memory / 16;
  return usable < ceiling ? usable : ceiling;
}

// Sets `*suffices` if there is room for `size` bytes in place of the view's storage, but not beside it.
static tycho_status check_replacing(bool *suffices, const View *view, size_t size, size_t ceiling) {
  const Storage *storage = view->storage;
  Pool *pool = storage->pool;
  if (storage->references != 1 || pool->in_use - storage->counted + size > ceiling) return TYCHO_OK;
  TRY(storage_trim(pool));
  *suffices = pool->reserved + size > ceiling && pool_fits_instead(pool, storage->block, size, ceiling);
  return TYCHO_OK;
}

// For a resize that was refused: frees the old storage first, if that is sure to make room. Should another
// thread or program take the room meanwhile, the array gets its old size back, or else none.
__attribute__((cold, noinline)) static tycho_status replace_storage(const tycho_stream *stream, View *view,
                                                                    const View *resized) {
  size_t ceiling = pool_ceiling(view);
  tycho_shape old_shape = view->layout.shape, empty = shape_flat(0);
  bool suffices = false;
  core_lock();
  tycho_status status =
      check_replacing(&suffices, view, pool_round(layout_nbytes(&resized->layout)), ceiling);
  if (suffices) {
    storage_drop(view->storage);
    status = give_storage(stream, view, &resized->layout.shape, false);
    if (status && give_storage(stream, view, &old_shape, false))
      (void)give_storage(stream, view, &empty, false);
  }
  core_unlock();
  return status || suffices ? status : TYCHO_ERROR_MEMORY;
}

tycho_status tycho_array_resize(tycho_stream *stream, tycho_array *array, const tycho_shape *shape) {
  REQUIRE(array);
  if (!array->owner)
    return FAIL(ARGUMENT, "only an array that owns its storage can be resized, not a slice or view");
  TRY(shape_check(shape, array->view.layout.dtype));
  TRY(check_stream(stream, &array->view));
  View resized = array->view;
  layout_set_shape(&resized.layout, shape);
  if (layout_nbytes(&resized.layout) > tycho_array_capacity(array)) {
    if (array->view.storage && array->view.storage->is_placeholder)
      return FAIL(UNSUPPORTED, "an array that a compiled function makes cannot grow; make a new one");
    tycho_status status = view_allocate(stream, &resized, shape, false);
    if (status == TYCHO_ERROR_MEMORY && array->view.storage)
      return replace_storage(stream, &array->view, &resized);
    TRY(status);
    if (array->view.storage) array->view.storage->moved = true;
    storage_release(array->view.storage);
  } else if (resized.storage) {
    core_lock();
    describe_storage(&resized);
    core_unlock();
  }
  array->view = resized;
  return TYCHO_OK;
}

bool view_is_reachable(const View *view, const tycho_device *device) {
  if (view->device == device) return true;
  return view->space == TYCHO_SPACE_HOST &&
         (device->backend->memory_is_hosts || device->backend == view->device->backend);
}

// These two need the core's lock, and a view with elements.
static tycho_status finish_uses(const View *view, bool writes) {
  TRY(device_report(view->device));
  if (view->storage->is_placeholder) return placeholder_refuse(view->storage);
  Extent extent = layout_extent(&view->layout);
  for (Stamp conflict; uses_find_conflict(&conflict, &view->storage->uses, NULL, extent, writes);) {
    TRY(stamp_finish(conflict));
  }
  view->storage->reads += !writes;
  view->storage->writes += writes;
  return TYCHO_OK;
}

static tycho_status check_faults(const View *view) {
  if (!view->storage->taints) return TYCHO_OK;
  Region region;
  region_of_layout(&region, &view->layout);
  return faults_check(view->storage, &region);
}

static bool has_elements(const View *view) {
  return view->storage && layout_count(&view->layout);
}

tycho_status view_wait(const View *view, bool writes) {
  TRY(tycho_capture_refuse("waiting for an array"));
  if (!has_elements(view)) return TYCHO_OK;
  core_lock();
  tycho_status status = finish_uses(view, writes);
  if (!status) status = check_faults(view);
  core_unlock();
  return status;
}

tycho_status view_wait_to_overwrite(const View *view) {
  TRY(tycho_capture_refuse("waiting for an array"));
  if (!has_elements(view)) return TYCHO_OK;
  Region region;
  core_lock();
  tycho_status status = finish_uses(view, true);
  if (!status && view->storage->taints && region_of_layout(&region, &view->layout)) {
    status = taints_assign(&view->storage->taints, &region, NULL);
  }
  core_unlock();
  return status;
}

tycho_status view_check_faults(const View *view) {
  if (!has_elements(view)) return TYCHO_OK;
  core_lock();
  tycho_status status = device_check(view->device);
  if (!status) status = check_faults(view);
  core_unlock();
  return status;
}

tycho_status tycho_array_synchronize(const tycho_array *array) {
  REQUIRE(array);
  return view_wait(&array->view, true);
}

uint64_t tycho_array_read_count(const tycho_array *array) {
  if (!array || !array->view.storage) return 0;
  core_lock();
  uint64_t count = array->view.storage->reads;
  core_unlock();
  return count;
}

uint64_t tycho_array_write_count(const tycho_array *array) {
  if (!array || !array->view.storage) return 0;
  core_lock();
  uint64_t count = array->view.storage->writes;
  core_unlock();
  return count;
}

tycho_status tycho_array_dim(int64_t *length, const tycho_array *array, int64_t axis) {
  REQUIRE(length);
  REQUIRE(array);
  int resolved = 0;
  TRY(shape_axis(&resolved, &array->view.layout.shape, axis));
  *length = array->view.layout.shape.dims[resolved];
  return TYCHO_OK;
}

size_t tycho_array_capacity(const tycho_array *array) {
  const Storage *storage = array->view.storage;
  return array->owner && storage ? storage_size(storage) : 0;
}

void *tycho_array_data(const tycho_array *array) {
  if (array->view.storage) capture_fix_address(array->view.storage);
  return array->view.layout.data;
}

const tycho_shape *tycho_array_shape(const tycho_array *array) {
  return &array->view.layout.shape;
}

const int64_t *tycho_array_strides(const tycho_array *array) {
  return array->view.layout.strides;
}

tycho_dtype tycho_array_dtype(const tycho_array *array) {
  return array->view.layout.dtype;
}

tycho_device *tycho_array_device(const tycho_array *array) {
  return array->view.device;
}

tycho_space tycho_array_space(const tycho_array *array) {
  return array->view.space;
}

int64_t tycho_array_count(const tycho_array *array) {
  return layout_count(&array->view.layout);
}

size_t tycho_array_nbytes(const tycho_array *array) {
  return layout_nbytes(&array->view.layout);
}

bool tycho_array_is_contiguous(const tycho_array *array) {
  return layout_is_contiguous(&array->view.layout);
}

bool tycho_array_is_writable(const tycho_array *array) {
  return array->view.writable;
}

bool tycho_array_is_raw(const tycho_array *array) {
  return array->view.raw;
}

bool tycho_array_is_owner(const tycho_array *array) {
  return array->owner;
}
