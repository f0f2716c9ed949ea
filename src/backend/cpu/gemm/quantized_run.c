// The backend's slots for products with quantised weights. The CPU has a kernel for each of them.
#include "backend/cpu/cpu.h"
#include "backend/cpu/gemm/linear_indexed.h"
#include "backend/cpu/gemm/quantized.h"

typedef struct Job {
  FusedProduct product;
  void *workspace;
} Job;

static void multiply(const void *arguments) {
  const Job *job = arguments;
  quantized_multiply(&job->product, job->workspace);
}

bool cpu_quantized_serves(int device, const FusedProduct *product, size_t *workspace) {
  *workspace = is_indexed(product) ? indexed_workspace(&product->indexed, product->quantized)
                                   : quantized_workspace(product);
  return true;
}

tycho_status cpu_quantized_run(Queue queue, const FusedProduct *product, void *workspace) {
  if (is_indexed(product))
    return indexed_enqueue(queue, &product->indexed, product->quantized, workspace, product->fault);
  return cpu_enqueue(queue, multiply, &(Job){*product, workspace}, sizeof(Job));
}
