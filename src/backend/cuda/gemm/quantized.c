// Which products with quantised weights have a kernel, and launching it.
#include "backend/cuda/gemm/float8.h"
#include "backend/cuda/gemm/product.h"

bool cuda_quantized_serves(int device, const FusedProduct *product, size_t *workspace) {
  if (float8_serves(device, product, workspace)) return true;
  ProductKernel kernel = choose_product_kernel(product);
  *workspace = kernel == PRODUCT_TILED     ? tiled_workspace(product, device)
               : kernel == PRODUCT_GROUPED ? grouped_workspace(product)
                                           : 0;
  return kernel != PRODUCT_NONE;
}

tycho_status cuda_quantized_run(Queue queue, const FusedProduct *product, void *workspace) {
  if (cuda_product_rounds(queue.device, product)) return cuda_float8_from(queue, product, workspace, NULL);
  return launch_product(queue, product, workspace, UNCHAINED);
}
