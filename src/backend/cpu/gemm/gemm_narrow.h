// Plain products of float8 and of int8.
#ifndef TYCHO_BACKEND_CPU_GEMM_NARROW_H
#define TYCHO_BACKEND_CPU_GEMM_NARROW_H

#include "backend/gemm.h"

size_t narrow_workspace(const GemmProblem *problem);

// Computes the product at one position of the batch.
void narrow_multiply(const GemmProblem *problem, const GemmTask *task, int64_t position, double *workspace);

#endif
