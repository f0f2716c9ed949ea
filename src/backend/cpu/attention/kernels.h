// The CPU's two attention kernels. Both iterate over blocks of keys with an online softmax, as FlashAttention
// does, so no score is stored. Blocks start at multiples of their length, and a key that a row does not see
// adds nothing to it. Both add in the order of the elements and of the keys. So a row's bits depend on
// neither its tile nor its kernel, and attention is always batch-invariant.
#ifndef TYCHO_BACKEND_CPU_ATTENTION_KERNELS_H
#define TYCHO_BACKEND_CPU_ATTENTION_KERNELS_H

#include "backend/attention.h"
#include "backend/cpu/simd/dispatch.h"

// The most rows of a tile.
enum { DECODE_ROWS = 8, PREFILL_ROWS = 128 };

// For a few rows. The lanes of a vector hold different keys, and then elements of one head.
SIMD_DECLARE(void, attend_decode, (const AttentionTask *task, RowTile tile, IndexFault *fault));

// For many. The lanes of a vector hold different rows.
SIMD_DECLARE(void, attend_prefill, (const AttentionTask *task, RowTile tile, IndexFault *fault));

#endif
