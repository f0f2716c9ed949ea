// Recognising the steps that the product of gemv.h can take over.
#ifndef TYCHO_BACKEND_CUDA_GEMV_JOIN_H
#define TYCHO_BACKEND_CUDA_GEMV_JOIN_H

#include "backend/cuda/gemm/footprint.h"
#include "backend/cuda/gemm/gemv.h"

// Whether a product could take over this norm, and what the norm touches.
bool gemv_may_follow(const NormTask *norm);
Touch gemv_norm_touch(const NormTask *norm);

// What the product alone touches.
Touch gemv_touch(const GemvTask *gemv);

// These add a step before or after the product. If they return false, the task is spoilt.
bool gemv_join_norm(GemvTask *gemv, const NormTask *norm);
bool gemv_join(GemvTask *gemv, Touch *touch, const Offer *offer);

#endif
