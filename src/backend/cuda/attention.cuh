// The kernels of attention. attention.cu chooses among them.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_CUH

#include "backend/cuda/launch.cuh"

// attention_prefill.cu: many queries, on tensor cores. It needs no workspace.
bool prefill_serves(const AttentionTask &task);
tycho_status attend_prefill(Queue queue, const AttentionTask &task, IndexFault *fault);

#endif
