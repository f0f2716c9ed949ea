// Tycho's GEMV, for up to eight rows, and the kernel for small products, which has the same tiles and
// epilogue.
#ifndef TYCHO_BACKEND_CUDA_GEMV_H
#define TYCHO_BACKEND_CUDA_GEMV_H

#include "backend/cuda/cuda.h"
#include "backend/cuda/ops/divisor.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  GEMV_MAX_ROWS = 8,
  GEMV_MAX_PAIRS = 32,        // of a product whose weights an index picks
  GEMV_LANES = 8,             // the columns of half a tile
  GEMV_MAX_STAGED = 42 << 10  // bytes of the rows that it normalizes, with the norm's weight and bias
};

// How a launch divides its work and its shared memory. Sizes are in 16-byte vectors.
typedef struct GemvPlan {
  int tiles, vectors;            // `vectors` is the length of a row
  int distance;                  // between the two columns that a thread finishes
  int row_tiles, passes;         // the tiles along a row of the result, and the passes of each
  int group;                     // the tiles that a block finishes together
  int slots;                     // of the ring
  int slices;                    // of a pass
  int slot_bytes, last_slot;     // the size of one, and where the last one starts, in bytes
  int share;                     // what a warp has of a slot: weights, and then `a`, unless a norm gives that
  int staged_pitch;              // of the rows of a norm
  int addresses, parts, staged;  // where these start, after the ring
  int prefetched;                // the slices after those of the ring that it brings into L2 before it waits
  Divisor by_distance;
  QuantizedPlanes planes;
} GemvPlan;

// What a warp takes at once of each row of quantised weights, in vectors of each plane.
typedef struct GemvLines {
  int codes, high, groups, spans;
} GemvLines;

PORTABLE_CONSTEXPR int gemv_vectors(int bytes) {
  return quantized_padded(bytes) / QUANTIZED_ALIGNMENT;
}

PORTABLE_CONSTEXPR GemvLines gemv_lines(QuantizedLayout q, int columns) {
  int blocks = columns / QUANTIZED_BLOCK;
  GemvLines lines = {gemv_vectors(blocks * quantized_code_bytes(q)),
                     gemv_vectors(blocks * quantized_high_bytes(q)),
                     gemv_vectors(quantized_groups(q, columns) * quantized_group_bytes(q)),
                     gemv_vectors(quantized_span_bytes(q))};
  return lines;
}

// A thread finishes a gate with its operand, or the two elements that RoPE rotates together.
PORTABLE int gemv_distance(const FusedProduct *task) {
  return task->activation.gates ? task->n / 2 : task->ropes[0].out.data ? task->head_size / 2 : GEMV_LANES;
}

// What a block keeps in shared memory for the norms before the product: rows, weights and a bias.
PORTABLE int gemv_staged_rows(const FusedProduct *task) {
  return task->residual.y.data ? 2 * task->m + 2 : task->m + (task->norm.bias ? 2 : 1);
}

// Along a row of the result.
PORTABLE int gemv_count_tiles(const FusedProduct *task) {
  int distance = gemv_distance(task);
  return ((task->n - 1) / (2 * distance) + 1) * (distance / GEMV_LANES);
}

// Whether the epilogue of these two kernels can run all the steps that follow the product.
PORTABLE bool gemv_finishes(const FusedProduct *task) {
  bool rotates_halves = !task->angles.interleaved && 2 * task->angles.pairs == task->head_size;
  return !has_row_norm(task) && !task->head_norms[0].range.out.data && !task->copies[0].out.data &&
         (!task->ropes[0].out.data || rotates_halves) && gemv_distance(task) % GEMV_LANES == 0;
}

// Whether the GEMV has a kernel for these quantised weights. The fused steps do not change that.
bool gemv_takes_quantized(const FusedProduct *task);

// Whether every GPU has the shared memory for the product, with its norms.
bool gemv_has_room(const FusedProduct *task);

tycho_status cuda_gemv(Queue queue, const FusedProduct *task, Chaining chaining);
tycho_status cuda_small_gemm(Queue queue, const FusedProduct *task, Chaining chaining);

#ifdef __cplusplus
}
#endif

#endif
