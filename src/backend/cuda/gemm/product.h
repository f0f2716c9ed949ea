// Tycho's own products of rows and weights stored as {n, k}. The shape alone chooses the kernel that
// multiplies, so a product has the same bits whichever steps are fused into it.
#ifndef TYCHO_BACKEND_CUDA_PRODUCT_H
#define TYCHO_BACKEND_CUDA_PRODUCT_H

#include "backend/cuda/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ProductKernel {
  PRODUCT_NONE,
  PRODUCT_GEMV,     // gemv.cuh
  PRODUCT_SMALL,    // gemm_small.cu
  PRODUCT_TILED,    // tiled.cuh
  PRODUCT_GROUPED,  // the same, after sorting the pairs of linear_indexed
} ProductKernel;

// For a product whose operands have rows of whole, aligned vectors.
ProductKernel choose_product_kernel(const FusedProduct *product);

// The same for any problem, and the workspace that it needs.
ProductKernel choose_for_problem(size_t *workspace, const GemmProblem *problem, int device);

void describe_product(FusedProduct *product, const GemmProblem *problem, const GemmTask *task);

bool has_vector_operands(const LinearIndexedTask *task);

tycho_status launch_product(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining);

size_t tiled_workspace(const FusedProduct *product, int device);
tycho_status cuda_tiled(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining);

bool grouped_serves(const FusedProduct *product);
size_t grouped_workspace(const FusedProduct *product);
tycho_status cuda_grouped(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining);

tycho_status cuda_unaligned_indexed(Queue queue, const LinearIndexedTask *task, IndexFault *fault);

// The kernel for a batch of dot products.
bool dots_serve(const GemmProblem *problem);
tycho_status cuda_dots(Queue queue, const GemmProblem *problem, const GemmTask *task);

#ifdef __cplusplus
}
#endif

#endif
