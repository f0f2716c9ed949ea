// A batch of large matrices runs one by one in the tiled kernel, which a single matrix gets too. Small
// matrices and the other dtypes run in invariant.cuh.
#include "backend/cuda/gemm/invariant.h"

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/gemm/kernel_name.h"
#include "backend/cuda/gemm/product.h"

static bool is_tiled(GemmProblem *single, size_t *workspace, const GemmProblem *problem, int device) {
  *single = *problem;
  single->batch = 1;
  return choose_for_problem(workspace, single, device) == PRODUCT_TILED;
}

tycho_status invariant_workspace(size_t *workspace, const GemmProblem *problem, int device) {
  GemmProblem single;
  if (!cuda_can_generate())
    return FAIL(UNSUPPORTED, "a product on a batch-invariant stream needs NVRTC, which is not installed");
  if (!is_tiled(&single, workspace, problem, device)) *workspace = 0;
  return TYCHO_OK;
}

static tycho_status run_one_by_one(Queue queue, const GemmProblem *single, int64_t count,
                                   const GemmTask *task, void *workspace) {
  FusedProduct product;
  describe_product(&product, single, task);
  for (int64_t i = 0; i < count; i++) {
    TRY(launch_product(queue, &product, workspace, UNCHAINED));
    product.a.data += single->a.batch_stride * dtype_size(single->dtype);
    product.b.data += single->b.batch_stride * dtype_size(single->dtype);
    product.out.data += single->out.batch_stride * dtype_size(single->out_dtype);
    if (product.c.data) product.c.data += single->c.batch_stride * dtype_size(single->out_dtype);
  }
  return TYCHO_OK;
}

tycho_status cuda_invariant_gemm(Queue queue, const GemmProblem *p, const GemmTask *task, void *workspace) {
  enum { WARPS = ORDERED_THREADS / 32, MOST_BLOCKS = 1 << 20 };
  GemmProblem single;
  size_t bytes = 0;
  if (is_tiled(&single, &bytes, p, queue.device))
    return run_one_by_one(queue, &single, p->batch, task, workspace);
  DeviceFunction *kernel = NULL;
  TRY(find_product_kernel(&kernel, queue.device, "invariant", "ordered_kernel<%d, %d>", p->dtype,
                          p->b_dtype));
  int64_t blocks = pieces_in(p->batch * pieces_in(p->m, ORDERED_SIDE) * pieces_in(p->n, ORDERED_SIDE), WARPS);
  LaunchShape shape = {.blocks = (unsigned)(blocks < MOST_BLOCKS ? blocks : MOST_BLOCKS),
                       .threads = ORDERED_THREADS};
  return cuda_launch_function(queue, kernel, &shape, (void *[]){(void *)p, (void *)task});
}
