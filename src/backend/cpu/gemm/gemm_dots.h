// Products whose operands both lie along k, as the activations and weights of a layer do.
#ifndef TYCHO_BACKEND_CPU_GEMM_DOTS_H
#define TYCHO_BACKEND_CPU_GEMM_DOTS_H

#include "backend/cpu/gemm/dots.h"
#include "backend/gemm.h"

// Whether the operands have a dtype and a layout for it.
bool dots_can_multiply(const GemmProblem *problem);

// Whether they also have few enough rows for it to be the best way.
bool dots_are_fastest(const GemmProblem *problem);

// Of the algorithm that uses those instructions.
const char *dots_name(SimdLevel level);

size_t dots_workspace(const GemmProblem *problem);

// Computes the whole batch.
void dots_multiply(SimdLevel level, const GemmProblem *problem, const GemmTask *task, void *workspace);

#endif
