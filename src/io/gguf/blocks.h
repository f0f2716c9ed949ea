// GGUF's types of tensors. A quantised one cuts each row into blocks of a fixed size.
#ifndef TYCHO_IO_GGUF_BLOCKS_H
#define TYCHO_IO_GGUF_BLOCKS_H

#include "io/stored.h"
#include "tycho/quantized.h"

// Sets the `dtype`, `blocks` and `nbytes` of a tensor that has its shape. A type that is not implemented
// becomes its `problem`.
tycho_status blocks_set_type(Stored *tensor, uint32_t type);

// Such as "Q4_K".
const char *blocks_name(const Blocks *blocks);

// Queues the repacking of the tensor's bytes. TYCHO_DTYPE_NONE is float32.
tycho_status blocks_pack(tycho_stream *stream, tycho_quantized **result, const Stored *tensor,
                         const tycho_array *bytes, tycho_dtype dtype);

#endif
