// Describing the planes of quantised weights to TMA, for gemv_boxes.cuh.
#include "backend/cuda/gemm/gemv.h"
#include "backend/cuda/runtime/driver.h"

tycho_status gemv_describe_planes(GemvPlan *plan, int device, const FusedProduct *task, int columns,
                                  int promotion) {
  enum { WORD = sizeof(uint64_t) };
  for (int plane = 0; plane < GEMV_PLANES; plane++) {
    int vectors = gemv_box_vectors(task->quantized, plane, columns), start = plan->planes[plane];
    if (!vectors) continue;
    cuuint64_t dims[] = {(cuuint64_t)(plan->planes[plane + 1] - start) / WORD, (cuuint64_t)task->n};
    cuuint64_t pitch = (cuuint64_t)(task->n > 1 ? task->b.pitch : plan->planes[GEMV_PLANES]);
    cuuint32_t box[] = {(cuuint32_t)vectors * QUANTIZED_ALIGNMENT / WORD, GEMV_LANES}, steps[] = {1, 1};
    TRY(ON_DRIVER(
        device, "describing weights to the copy engine",
        TensorMapEncodeTiled((CUtensorMap *)&plan->maps[plane], CU_TENSOR_MAP_DATA_TYPE_UINT64, 2,
                             task->b.data + start, dims, &pitch, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                             CU_TENSOR_MAP_SWIZZLE_NONE, (CUtensorMapL2promotion)promotion,
                             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)));
  }
  return TYCHO_OK;
}
