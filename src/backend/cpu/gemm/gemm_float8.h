// Plain products of float8.
#ifndef TYCHO_BACKEND_CPU_GEMM_FLOAT8_H
#define TYCHO_BACKEND_CPU_GEMM_FLOAT8_H

#include "backend/gemm.h"

size_t float8_workspace(const GemmProblem *problem);

// Computes the product at one position of the batch.
void float8_multiply(const GemmProblem *problem, const GemmTask *task, int64_t position, double *workspace);

#endif
