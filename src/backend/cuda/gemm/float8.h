// Products of many rows with float8 weights, whose activations are rounded to float8 too.
#ifndef TYCHO_BACKEND_CUDA_FLOAT8_H
#define TYCHO_BACKEND_CUDA_FLOAT8_H

#include "backend/cuda/ops/program.h"

// Whether the product takes this route, and the workspace that it then needs.
bool float8_serves(int device, const FusedProduct *product, size_t *workspace);

// Of the steps around the product it takes only the norm before it, and does not store that. With a producer
// the rows that it would read are computed.
tycho_status cuda_float8_from(Queue queue, const FusedProduct *product, void *workspace,
                              const Producer *producer);

#endif
