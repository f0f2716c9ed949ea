// The path of topk for a small k, which needs no sort.
#ifndef TYCHO_BACKEND_CUDA_TOPK_CUH
#define TYCHO_BACKEND_CUDA_TOPK_CUH

#include "backend/cuda/ops/order.cuh"

bool is_small_topk(const SortTask &task);
size_t small_topk_workspace(const SortTask &task);
tycho_status small_topk(Queue queue, const SortTask &task, void *workspace);

#endif
