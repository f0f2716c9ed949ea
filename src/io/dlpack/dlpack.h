// What the two directions of DLPack share.
#ifndef TYCHO_IO_DLPACK_H
#define TYCHO_IO_DLPACK_H

#include "core/array.h"
#include "io/dlpack/dlpack_format.h"
#include "tycho/dlpack.h"

void dlpack_set_dtype(Tensor *tensor, tycho_dtype dtype);
tycho_status dlpack_get_dtype(tycho_dtype *dtype, const Tensor *tensor);

// Fills in a copy of `options`, which may be NULL, with the stream's device or else `fallback`.
tycho_status dlpack_complete(tycho_dlpack_options *complete, const tycho_dlpack_options *options,
                             const tycho_stream *stream, tycho_device *fallback);

// The array that a tensor keeps, or NULL if Tycho did not make the tensor.
const tycho_array *dlpack_exported_array(const Tensor *tensor);

// Whether a GPU's legacy stream stands in for the stream, as it does for NULL.
bool dlpack_uses_legacy(const tycho_stream *stream);

// The peer is the other library, whose work Tycho does not see. These two bypass a capture.

// Makes the stream wait for the work that the peer's access to the view conflicts with. Blocks only between
// two kinds of device.
tycho_status dlpack_order_peer(tycho_device *device, tycho_stream *stream, const View *view);

// Counts all that the stream holds now as an access to the view. Never blocks.
tycho_status dlpack_follow_peer(tycho_device *device, tycho_stream *stream, const View *view);

#endif
