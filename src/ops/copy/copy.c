// Copies in row-major order between arrays of any shapes, across devices, and to and from ordinary memory.
//
// Where shapes or devices differ, the source is seen as flat bytes, which land in the destination if that is
// contiguous, and otherwise in scratch memory from which they are scattered.
#include "tycho/copy.h"

#include <string.h>

#include "ops/cast.h"
#include "ops/copy/staging.h"
#include "tycho/graph.h"
#include "tycho/ops.h"

static View first_bytes(const View *contiguous, size_t nbytes) {
  View bytes = *contiguous;
  tycho_shape shape = shape_flat((int64_t)nbytes);
  bytes.layout.dtype = TYCHO_UINT8;
  layout_set_shape(&bytes.layout, &shape);
  return bytes;
}

static tycho_status gather_bytes(Op *op, View *bytes, const View *src) {
  View source = *src;
  if (!layout_is_contiguous(&source.layout)) TRY(pack(op, &source, source.layout.dtype));
  *bytes = first_bytes(&source, layout_nbytes(&source.layout));
  return TYCHO_OK;
}

static tycho_status find_landing(Op *op, View *landing, const View *dst, size_t nbytes) {
  *landing = first_bytes(dst, nbytes);
  if (layout_is_contiguous(&dst->layout)) return TYCHO_OK;
  return op_scratch(op, landing, &landing->layout.shape, TYCHO_UINT8);
}

// A prefix of a strided array is some whole rows, then a prefix of the next row.
static tycho_status scatter_landing(Op *op, const View *dst, const View *landing) {
  if (layout_is_contiguous(&dst->layout)) return TYCHO_OK;
  View rest = *dst, source = *landing;
  source.layout.dtype = dst->layout.dtype;
  int64_t left = layout_count(&landing->layout) / (int64_t)tycho_dtype_size(dst->layout.dtype);
  while (left) {
    int64_t row = layout_count(&rest.layout) / rest.layout.shape.dims[0], whole = left / row;
    View rows = rest;
    layout_narrow(&rows.layout, 0, 0, whole);
    layout_set_shape(&source.layout, &rows.layout.shape);
    TRY(copy_elements(op, &rows, &source));
    source.layout.data += layout_nbytes(&source.layout);
    left -= whole * row;
    if (left) layout_narrow(&rest.layout, 0, whole, 1);
    layout_remove_axis(&rest.layout, 0);
  }
  return TYCHO_OK;
}

static tycho_status check_destination(const View *dst, size_t nbytes) {
  const Layout *layout = &dst->layout;
  TRY(op_check_writable(dst, "the destination"));
  if (nbytes > layout_nbytes(layout)) {
    return FAIL(ARGUMENT, "the source has %zu bytes, but the destination, %s %s, holds only %zu", nbytes,
                tycho_dtype_name(layout->dtype), shape_text(&layout->shape).text, layout_nbytes(layout));
  }
  if (nbytes % tycho_dtype_size(layout->dtype)) {
    return FAIL(ARGUMENT, "the source has %zu bytes, which is no whole number of %s elements", nbytes,
                tycho_dtype_name(layout->dtype));
  }
  return TYCHO_OK;
}

static tycho_status check_copy(const View *dst, const View *src) {
  if (dst->layout.dtype != src->layout.dtype && !dst->raw && !src->raw) {
    return FAIL(ARGUMENT, "the source is %s, but the destination is %s; convert it with `cast`",
                tycho_dtype_name(src->layout.dtype), tycho_dtype_name(dst->layout.dtype));
  }
  return check_destination(dst, layout_nbytes(&src->layout));
}

// Gives `dst` the shape of `src` without a copy, where strides allow it.
static bool conform(Layout *dst, const Layout *src) {
  if (dst->dtype != src->dtype) return false;
  bool whole = layout_count(dst) == layout_count(src);
  return (whole || layout_is_contiguous(dst)) && layout_reshape(dst, &src->shape);
}

// The two ops are one if its stream can reach both arrays.
static tycho_status copy(Op *dst_op, const View *dst, Op *src_op, const View *src) {
  View target = *dst, bytes;
  if (dst_op == src_op && conform(&target.layout, &src->layout)) return copy_elements(dst_op, &target, src);
  TRY(gather_bytes(src_op, &bytes, src));
  TRY(find_landing(dst_op, &target, dst, layout_nbytes(&src->layout)));
  TRY(dst_op == src_op ? copy_elements(dst_op, &target, &bytes)
                       : stage_across(dst_op, &target, src_op, &bytes));
  return scatter_landing(dst_op, dst, &target);
}

tycho_status tycho_array_copy(tycho_stream *stream, tycho_array *dst, const tycho_array *src) {
  REQUIRE(dst);
  REQUIRE(src);
  const View *to = &dst->view, *from = &src->view;
  TRY(check_copy(to, from));
  Op op, other;
  TRY(op_open(&op, stream, (to->space == TYCHO_SPACE_DEVICE ? to : from)->device));
  bool reaches_dst = view_is_reachable(to, op.stream->device),
       reaches_src = view_is_reachable(from, op.stream->device);
  if (reaches_dst && reaches_src) return op_close(&op, NULL, copy(&op, to, &op, from));
  if (!reaches_dst && !reaches_src) return op_check_input(&op, to, "the destination");
  TRY(tycho_capture_refuse("a copy between devices"));
  TRY(op_open(&other, NULL, (reaches_dst ? from : to)->device));
  tycho_status status = reaches_dst ? copy(&op, to, &other, from) : copy(&other, to, &op, from);
  return op_close(&op, NULL, op_close(&other, NULL, status));
}

// The host copies such an array itself, so it waits for that array's work and not for a whole stream.
static bool is_plain_host_memory(const View *view) {
  return view->space == TYCHO_SPACE_HOST && layout_is_contiguous(&view->layout);
}

tycho_status tycho_array_copy_now(tycho_stream *stream, tycho_array *dst, const tycho_array *src) {
  REQUIRE(dst);
  REQUIRE(src);
  TRY(tycho_capture_refuse("a blocking copy"));
  if (is_plain_host_memory(&dst->view) && is_plain_host_memory(&src->view)) {
    TRY(check_copy(&dst->view, &src->view));
    TRY(view_wait(&src->view, false));
    return tycho_array_write(stream, dst, src->view.layout.data, layout_nbytes(&src->view.layout));
  }
  TRY(tycho_array_copy(stream, dst, src));
  return view_wait(&dst->view, false);
}

static tycho_status write_staged(Op *op, const View *dst, const void *src, size_t nbytes) {
  View landing;
  TRY(op_check_input(op, dst, "the destination"));
  TRY(find_landing(op, &landing, dst, nbytes));
  TRY(stage_in(op, &landing, src));
  return scatter_landing(op, dst, &landing);
}

tycho_status tycho_array_write(tycho_stream *stream, tycho_array *dst, const void *src, size_t nbytes) {
  REQUIRE(dst);
  TRY(check_destination(&dst->view, nbytes));
  if (nbytes == 0) return TYCHO_OK;
  REQUIRE(src);
  if (is_plain_host_memory(&dst->view)) {
    View written = first_bytes(&dst->view, nbytes);
    TRY(view_wait_to_overwrite(&written));
    memmove(dst->view.layout.data, src, nbytes);
    return TYCHO_OK;
  }
  Op op;
  TRY(op_open(&op, stream, dst->view.device));
  return op_close(&op, NULL, write_staged(&op, &dst->view, src, nbytes));
}

static tycho_status read_staged(Op *op, void *dst, const View *src) {
  View bytes;
  TRY(op_check_input(op, src, "the source"));
  TRY(gather_bytes(op, &bytes, src));
  return stage_out(op, dst, &bytes);
}

tycho_status tycho_array_read(tycho_stream *stream, void *dst, size_t capacity, const tycho_array *src) {
  REQUIRE(src);
  TRY(tycho_capture_refuse("reading values"));
  size_t nbytes = layout_nbytes(&src->view.layout);
  if (nbytes > capacity) {
    return FAIL(ARGUMENT, "the source has %zu bytes, but the destination holds only %zu", nbytes, capacity);
  }
  if (nbytes == 0) return TYCHO_OK;
  REQUIRE(dst);
  if (is_plain_host_memory(&src->view)) {
    TRY(view_wait(&src->view, false));
    memmove(dst, src->view.layout.data, nbytes);
    return TYCHO_OK;
  }
  Op op;
  TRY(op_open(&op, stream, src->view.device));
  return op_close(&op, NULL, read_staged(&op, dst, &src->view));
}

static tycho_status check_target(const View *out, const View *x, const tycho_device *device) {
  if (out->device == device && out->layout.dtype == x->layout.dtype &&
      shape_equal(&out->layout.shape, &x->layout.shape)) {
    return TYCHO_OK;
  }
  return FAIL(ARGUMENT, "out must be %s %s on %s, got %s %s on %s", tycho_dtype_name(x->layout.dtype),
              shape_text(&x->layout.shape).text, device->id, tycho_dtype_name(out->layout.dtype),
              shape_text(&out->layout.shape).text, out->device->id);
}

tycho_status tycho_array_to(tycho_stream *stream, tycho_array **out, const tycho_array *x,
                            tycho_device *device, tycho_space space) {
  REQUIRE(out);
  REQUIRE(x);
  REQUIRE(device);
  if (*out) {
    TRY(check_target(&(*out)->view, &x->view, device));
    return tycho_array_copy(stream, *out, x);
  }
  tycho_array *result = NULL;
  tycho_array_options options = {.device = device, .space = space, .raw = x->view.raw};
  tycho_stream *first_user = stream && stream->device == device ? stream : NULL;
  TRY(tycho_array_create(first_user, &result, &x->view.layout.shape, x->view.layout.dtype, &options));
  tycho_status status = tycho_array_copy(stream, result, x);
  if (status) tycho_array_release(result);
  *out = status ? NULL : result;
  return status;
}
