// Products with quantised weights.
#ifndef TYCHO_BACKEND_CPU_GEMM_QUANTIZED_H
#define TYCHO_BACKEND_CPU_GEMM_QUANTIZED_H

#include "backend/cpu/simd/dispatch.h"
#include "backend/fused_product.h"

// For a product without an index or further steps.
size_t quantized_workspace(const FusedProduct *product);
void quantized_multiply(const FusedProduct *product, void *workspace);

// A panel is so many rows of weights, or fewer at their end.
enum { QUANTIZED_PANEL = 4, QUANTIZED_MOST_ROWS = 96 };

// Up to QUANTIZED_MOST_ROWS rows of a product, with their activations in the order of quantized_chains.h.
typedef struct ActivationRows {
  const FusedProduct *product;
  int64_t first, count;
  float *data;
  int64_t pitch;
} ActivationRows;

SIMD_DECLARE(int64_t, activation_pitch, (const FusedProduct *product));

// Fills those rows from `begin` to `end`.
SIMD_DECLARE(void, arrange_activations, (const void *context, int64_t begin, int64_t end));

// Computes their results for the panels from `begin` to `end`.
SIMD_DECLARE(void, quantized_panels, (const void *context, int64_t begin, int64_t end));

#endif
