// DLPack tensors as arrays.
#include <inttypes.h>
#include <stdio.h>

#include "base/status.h"
#include "core/stream.h"
#include "core/wrap.h"
#include "io/dlpack/dlpack.h"
#include "tycho/graph.h"

static tycho_status find_device(tycho_device **device, const Tensor *tensor) {
  char id[24];
  switch (tensor->device_type) {
    case DLPACK_CPU: return tycho_device_find(device, "cpu");
    case DLPACK_PINNED: *device = NULL; return TYCHO_OK;
    case DLPACK_CUDA:
    case DLPACK_MANAGED:
      (void)snprintf(id, sizeof id, "cuda:%" PRId32, tensor->device_index);
      return tycho_device_find(device, id);
    default:
      return FAIL(
          UNSUPPORTED,
          "the tensor's device type must be 1 (CPU), 2 (CUDA), 3 (pinned) or 13 (managed), got %" PRId32,
          tensor->device_type);
  }
}

tycho_status tycho_dlpack_locate(tycho_device **device, tycho_space *space, const Tensor *tensor) {
  REQUIRE(device);
  REQUIRE(space);
  REQUIRE(tensor);
  if (tensor->major != DLPACK_MAJOR) {
    return FAIL(UNSUPPORTED,
                "the tensor must be a DLManagedTensorVersioned of DLPack %d.x, got %" PRIu32 ".%" PRIu32,
                DLPACK_MAJOR, tensor->major, tensor->minor);
  }
  const tycho_array *own = dlpack_exported_array(tensor);
  if (own) {
    *device = own->view.device;
    *space = own->view.space;
    return TYCHO_OK;
  }
  TRY(find_device(device, tensor));
  *space = *device ? TYCHO_SPACE_DEVICE : TYCHO_SPACE_HOST;
  return TYCHO_OK;
}

static tycho_status read_layout(Layout *layout, const Tensor *tensor) {
  tycho_dtype dtype = TYCHO_DTYPE_NONE;
  TRY(dlpack_get_dtype(&dtype, tensor));
  if (tensor->rank < 0 || tensor->rank > TYCHO_MAX_RANK) {
    return FAIL(UNSUPPORTED, "the tensor must have 0 to %d dimensions, got %" PRId32, TYCHO_MAX_RANK,
                tensor->rank);
  }
  if (tensor->rank && !tensor->dims)
    return FAIL(ARGUMENT, "a tensor with dimensions needs a shape, got NULL");
  tycho_shape shape = {.rank = tensor->rank};
  for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = tensor->dims[axis];
  uintptr_t first = 0;
  if (tensor->data && __builtin_add_overflow((uintptr_t)tensor->data, tensor->byte_offset, &first)) {
    return FAIL(ARGUMENT, "from %p, the byte_offset %" PRIu64 " leaves the address space", tensor->data,
                tensor->byte_offset);
  }
  return layout_describe(layout, (void *)first, &shape, tensor->strides, dtype);
}

// Where a writable array is demanded, tycho_array_wrap judges the strides.
static tycho_status choose_writable(bool *writable, const Tensor *tensor, const Layout *layout,
                                    tycho_dlpack_access access) {
  bool allowed = !(tensor->flags & DLPACK_READ_ONLY), demanded = access == TYCHO_DLPACK_WRITABLE;
  if (demanded && !allowed)
    return FAIL(ARGUMENT, "a writable array needs a writable tensor, got a read-only one");
  *writable = demanded || (access == TYCHO_DLPACK_AS_SOURCE && allowed && layout_axes_nest(layout));
  return TYCHO_OK;
}

static tycho_status wrap(tycho_stream *stream, tycho_array **array, const Tensor *tensor,
                         const tycho_dlpack_options *options) {
  tycho_wrap_options how = {0};
  TRY(tycho_dlpack_locate(&how.device, &how.space, tensor));
  tycho_dlpack_options complete;
  TRY(dlpack_complete(&complete, options, stream, how.device));
  if (how.device && how.device != complete.device) {
    return FAIL(ARGUMENT, "the tensor is on %s, not on %s; import it there and move it with `to`",
                how.device->id, complete.device->id);
  }
  Layout layout;
  TRY(read_layout(&layout, tensor));
  TRY(choose_writable(&how.writable, tensor, &layout, complete.access));
  how.device = complete.device;
  how.strides = layout.strides;
  how.owner = dlpack_exported_array(tensor);
  return tycho_array_wrap(array, layout.data, &layout.shape, layout.dtype, &how);
}

// The producer may be writing, whatever Tycho is allowed to do.
static tycho_status follow_producer(tycho_stream *stream, View view) {
  TRY(stream_or_default(&stream, view.device));
  view.writable = true;
  return dlpack_follow_peer(view.device, stream, &view);
}

static void release_tensor(void *tensor) {
  tycho_dlpack_release(tensor);
}

tycho_status tycho_array_from_dlpack(tycho_stream *stream, tycho_array **array, Tensor *tensor,
                                     const tycho_dlpack_options *options) {
  REQUIRE(array);
  TRY(tycho_capture_refuse("importing a tensor"));
  tycho_array *result = NULL;
  TRY(wrap(stream, &result, tensor, options));
  tycho_status status = follow_producer(stream, result->view);
  if (status) {
    tycho_array_release(result);
    return status;
  }
  // The tensor changes hands only here, where nothing can fail any more.
  if (dlpack_exported_array(tensor)) {
    tycho_dlpack_release(tensor);
  } else {
    result->view.storage->release = release_tensor;
    result->view.storage->context = tensor;
  }
  *array = result;
  return TYCHO_OK;
}
