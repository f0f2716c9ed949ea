// Products with quantised weights. The threads divide the weights, and share a block of activations that
// stays in the second-level cache.
#include "backend/cpu/gemm/quantized.h"

#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

enum {
  BLOCK_BYTES = 320 << 10,
  FEWEST_ROWS = 30,  // a multiple of every kernel's tile
  GRAIN = 1 << 14,   // multiplications, or conversions, that are worth handing to another thread
};

static int64_t block_rows(const FusedProduct *product) {
  int64_t fitting = BLOCK_BYTES / (SIMD_CHOOSE(activation_pitch)(product) * (int64_t)sizeof(float)) / 6 * 6;
  return least_of(product->m, least_of(QUANTIZED_MOST_ROWS, fitting > FEWEST_ROWS ? fitting : FEWEST_ROWS));
}

size_t quantized_workspace(const FusedProduct *product) {
  return (size_t)(block_rows(product) * SIMD_CHOOSE(activation_pitch)(product)) * sizeof(float);
}

void quantized_multiply(const FusedProduct *product, void *workspace) {
  int64_t panels = ((int64_t)product->n + QUANTIZED_PANEL - 1) / QUANTIZED_PANEL;
  ActivationRows rows = {product, .data = workspace, .pitch = SIMD_CHOOSE(activation_pitch)(product)};
  for (; rows.first < product->m; rows.first += rows.count) {
    rows.count = least_of(block_rows(product), product->m - rows.first);
    cpu_parallel(rows.count, GRAIN / rows.pitch, SIMD_CHOOSE(arrange_activations), &rows);
    cpu_parallel(panels, GRAIN / (QUANTIZED_PANEL * rows.pitch * rows.count), SIMD_CHOOSE(quantized_panels),
                 &rows);
  }
}
