// Recognising the steps that can be fused into the product of gemv.h.
#ifndef TYCHO_BACKEND_CUDA_GEMV_JOIN_H
#define TYCHO_BACKEND_CUDA_GEMV_JOIN_H

#include "backend/cuda/gemm/footprint.h"
#include "backend/cuda/gemm/gemv.h"

// Whether this norm could be fused into a product, and the memory that it accesses.
bool gemv_may_follow(const NormTask *norm);
StepAccess gemv_norm_access(const NormTask *norm);

// The memory that the product alone accesses.
StepAccess gemv_access(const FusedProduct *gemv);

// These add a step before or after the product. If they return false, the task is half changed and must be
// discarded.
bool gemv_join_norm(FusedProduct *gemv, const NormTask *norm);
bool gemv_join(FusedProduct *gemv, StepAccess *step, const Offer *offer);

#endif
