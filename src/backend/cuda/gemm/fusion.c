// What the product of gemv.h can take over from its neighbours in a graph.
#include "backend/cuda/gemm/gemm.h"
#include "backend/cuda/gemm/gemv.h"

enum { VECTOR_BYTES = 16 };

bool cuda_product_describe(FusedProduct *product, const GemmTask *task) {
  if (!is_gemv(task->algorithm)) return false;
  gemv_describe(product, &task->gemm->problem, task);
  return true;
}

static bool can_normalize(const FusedProduct *product) {
  uintptr_t addresses =
      (uintptr_t)product->norm.x.data | (uintptr_t)product->norm.weight | (uintptr_t)product->norm.bias;
  return (int64_t)(product->m + 2) * product->k <= GEMV_MAX_STAGED && addresses % VECTOR_BYTES == 0 &&
         product->norm.x.pitch % GEMV_LANES == 0;
}

bool cuda_product_accepts(int device, const FusedProduct *product) {
  return product->distance % GEMV_LANES == 0 && (!product->norm.x.data || can_normalize(product));
}

tycho_status cuda_product_run(Queue queue, const FusedProduct *product) {
  return cuda_gemv(queue, product, UNCHAINED);
}
