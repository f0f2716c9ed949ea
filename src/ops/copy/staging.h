// Moving bytes that a stream cannot reach, in chunks through pinned memory. The views are flat uint8.
#ifndef TYCHO_OPS_STAGING_H
#define TYCHO_OPS_STAGING_H

#include "ops/op.h"

// `src` has been consumed on return. Blocks only while queued work holds 256 MiB of freed pinned memory.
tycho_status stage_in(Op *op, const View *dst, const char *src);

// Blocks.
tycho_status stage_out(Op *op, char *dst, const View *src);

// Between two devices, each side on its own op. Blocks as stage_in does.
tycho_status stage_across(Op *dst_op, const View *dst, Op *src_op, const View *src);

#endif
