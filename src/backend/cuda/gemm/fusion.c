// What the products of product.h can take over from their neighbours in a graph.
#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/gemm/gemm.h"
#include "backend/cuda/gemm/gemv.h"
#include "backend/cuda/gemm/product.h"
#include "backend/cuda/jit/generated.h"

enum { VECTOR_BYTES = 16 };

bool cuda_product_describe(FusedProduct *product, const GemmTask *task) {
  if (!is_own_product(task->algorithm)) return false;
  describe_product(product, &task->gemm->problem, task);
  return true;
}

// Whether each block of a GEMV can normalize all these rows for itself.
static bool can_stage(const FusedProduct *product, int64_t width) {
  return product->m <= GEMV_MAX_ROWS &&
         (product->m + 2) * width * dtype_size(product->dtype) <= GEMV_MAX_STAGED;
}

static bool can_normalize(const FusedProduct *product) {
  uintptr_t addresses =
      (uintptr_t)product->norm.x.data | (uintptr_t)product->norm.weight | (uintptr_t)product->norm.bias;
  return can_stage(product, product->k) && addresses % VECTOR_BYTES == 0 &&
         product->norm.x.pitch % pack_lanes(product->dtype) == 0;
}

static bool can_add_residual(const FusedProduct *p) {
  const FusedNorm *norm = &p->residual.norm;
  Strip strips[] = {p->residual.y, p->residual.other, norm->range.out, {(char *)norm->weight, 0}};
  for (size_t i = 0; i < sizeof strips / sizeof *strips; i++) {
    if ((uintptr_t)strips[i].data % VECTOR_BYTES || strips[i].pitch % pack_lanes(p->dtype)) return false;
  }
  if (norm->centered || norm->bias || p->norm.centered || p->norm.bias) return false;
  return gemv_staged_rows(p) * (p->k * dtype_size(p->dtype)) <= GEMV_MAX_STAGED && cuda_can_generate();
}

bool cuda_product_accepts(int device, const FusedProduct *product) {
  if (cuda_product_rounds(device, product)) return false;
  if (is_indexed(product) && !has_vector_operands(&product->indexed)) return false;
  if (product->norm.x.data && !can_normalize(product)) return false;
  if (product->residual.y.data && !can_add_residual(product)) return false;
  ProductKernel kernel = choose_product_kernel(product);
  if (kernel != PRODUCT_GEMV && kernel != PRODUCT_SMALL)
    return kernel && !product->norm.x.data && finish_takes(product);
  if (is_quantized(product) && !gemv_has_room(product)) return false;
  // A norm that would cost this product a second kernel is left to the next one, which takes it for nothing.
  if (product->final_norm.range.out.data && !product->result_norm.range.out.data &&
      can_stage(product, product->n))
    return false;
  return gemv_finishes(product) || finish_takes(product);
}

tycho_status cuda_product_run(Queue queue, const FusedProduct *product, void *workspace) {
  return launch_product(queue, product, workspace, UNCHAINED);
}
