// Arrays as DLPack tensors.
#include <inttypes.h>
#include <stdlib.h>

#include "base/status.h"
#include "core/lock.h"
#include "core/stream.h"
#include "io/dlpack/dlpack.h"
#include "tycho/graph.h"

typedef struct Export {
  Tensor tensor;
  int64_t dims[TYCHO_MAX_RANK], strides[TYCHO_MAX_RANK];
  tycho_array *array;    // a view of its own, which no resize of the source changes
  tycho_device *device;  // the consumer's
  tycho_stream *stream;  // the consumer's, with a reference, or NULL
} Export;

static void delete_export(Tensor *tensor) {
  Export *self = tensor->context;
  const View *view = &self->array->view;
  tycho_status status = dlpack_follow_peer(self->device, self->stream, view);
  if (status) {
    // Nothing will tell when the consumer's work has ended, so the memory must never be reused.
    references_add(&view->storage->references);
    core_lock();
    device_defer_error(self->device, status);
    core_unlock();
  }
  tycho_stream_release(self->stream);
  tycho_array_release(self->array);
  free(self);
}

const tycho_array *dlpack_exported_array(const Tensor *tensor) {
  return tensor->deleter == delete_export ? ((const Export *)tensor->context)->array : NULL;
}

static void describe(Export *self) {
  const View *view = &self->array->view;
  const Layout *layout = &view->layout;
  int32_t gpu_type = view->space == TYCHO_SPACE_HOST ? DLPACK_PINNED : DLPACK_CUDA;
  int32_t type = self->device->backend->memory_is_hosts ? DLPACK_CPU : gpu_type;
  self->tensor = (Tensor){
      .major = DLPACK_MAJOR,
      .minor = DLPACK_MINOR,
      .context = self,
      .deleter = delete_export,
      .flags = view->writable ? 0 : DLPACK_READ_ONLY,
      .data = layout_count(layout) ? layout->data : NULL,
      .device_type = type,
      .device_index = type == DLPACK_CUDA ? view->device->index : 0,
      .rank = layout->shape.rank,
      .dims = self->dims,
      .strides = self->strides,
  };
  dlpack_set_dtype(&self->tensor, layout->dtype);
  for (int axis = 0; axis < layout->shape.rank; axis++) {
    self->dims[axis] = layout->shape.dims[axis];
    self->strides[axis] = llabs(layout->strides[axis]);  // a negative one is never stepped along
  }
}

// DLPack allows them, but a consumer has no way to say that it does not, and PyTorch aborts the process.
static tycho_status refuse_negative_strides(const Layout *layout) {
  for (int axis = 0; axis < layout->shape.rank && layout_count(layout); axis++) {
    if (layout->strides[axis] >= 0 || layout->shape.dims[axis] == 1) continue;
    return FAIL(UNSUPPORTED,
                "a tensor's strides must not be negative, got %" PRId64 " on axis %d; call contiguous first",
                layout->strides[axis], axis);
  }
  return TYCHO_OK;
}

static tycho_status check_export(const View *view, const tycho_dlpack_options *options) {
  if (!view_is_reachable(view, options->device)) {
    return FAIL(ARGUMENT, "the array is on %s, but the consumer is on %s; move it with `to`",
                view->device->id, options->device->id);
  }
  if (options->access == TYCHO_DLPACK_WRITABLE && !view->writable) {
    return FAIL(ARGUMENT, "a writable tensor needs a writable array, got a read-only view");
  }
  return refuse_negative_strides(&view->layout);
}

tycho_status tycho_array_to_dlpack(tycho_stream *stream, Tensor **tensor, const tycho_array *array,
                                   const tycho_dlpack_options *options) {
  REQUIRE(tensor);
  REQUIRE(array);
  TRY(tycho_capture_refuse("exporting a tensor"));
  View view = array->view;
  tycho_dlpack_options complete;
  TRY(dlpack_complete(&complete, options, stream, view.device));
  TRY(check_export(&view, &complete));
  if (complete.access == TYCHO_DLPACK_READ_ONLY) view.writable = false;
  TRY(view_check_faults(&view));
  bool host_waits = !stream || complete.device->backend->memory_is_hosts;
  TRY(host_waits ? view_wait(&view, view.writable) : dlpack_order_peer(complete.device, stream, &view));

  Export *self = malloc(sizeof *self);
  if (!self) return OUT_OF_HOST_MEMORY();
  tycho_status status = array_from_view(&self->array, &view);
  if (status) {
    free(self);
    return status;
  }
  self->device = complete.device;
  self->stream = dlpack_uses_legacy(stream) ? NULL : tycho_stream_retain(stream);
  describe(self);
  *tensor = &self->tensor;
  return TYCHO_OK;
}
