// Queueing a product that reads quantised weights as they are.
#ifndef TYCHO_OPS_QUANTIZED_PRODUCT_H
#define TYCHO_OPS_QUANTIZED_PRODUCT_H

#include "ops/launch.h"
#include "ops/quantized/quantized.h"

// Copies the view unless its rows are contiguous, aligned to 16 bytes, and at rising addresses.
tycho_status align_rows(Op *op, View *view);

// Whether the backend has a kernel for the product, and the workspace that it needs.
bool product_is_served(const Op *op, const FusedProduct *product, size_t *workspace);

// The task of the call is a product that is served.
tycho_status product_launch(const Op *op, const KernelCall *call, size_t workspace);

// Any other product dequantises so many rows of its weights at a time, each of which then takes `row_bytes`.
int64_t panel_rows(int64_t n, int64_t row_bytes);

#endif
