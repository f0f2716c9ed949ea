// Products whose operands both lie along k, as the activations and weights of a layer do.
#ifndef TYCHO_BACKEND_CPU_GEMM_DOTS_H
#define TYCHO_BACKEND_CPU_GEMM_DOTS_H

#include "backend/cpu/gemm/dots.h"
#include "backend/gemm.h"

// Whether the operands have a dtype and a layout for it.
bool dots_can_multiply(const GemmProblem *problem);

// Those that this processor can run, from 0 and the fastest first. NULL past the last.
const DotsKernel *dots_kernel(uint64_t number);

size_t dots_workspace(const GemmProblem *problem);

// Computes the whole batch.
void dots_multiply(const DotsKernel *kernel, const GemmProblem *problem, const GemmTask *task,
                   void *workspace);

#endif
