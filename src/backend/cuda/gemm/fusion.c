// The kernel that a recorder holds back.
#include "backend/cuda/gemm/fusion.h"

bool fusion_wants(const Offer *offer) {
  FusedProduct unused;
  switch (offer->kind) {
    case TASK_NORM: return gemv_may_follow(offer->task);
    case TASK_GEMM: return cuda_gemm_as_gemv(&unused, offer->task);
    case TASK_ATTENTION: return cuda_attention_chains(offer->task);
    default: return false;
  }
}

void fusion_hold(Fusion *fusion, const Offer *offer) {
  StepAccess step;
  if (offer->kind == TASK_NORM) {
    fusion->norm = *(const NormTask *)offer->task;
    step = gemv_norm_access(&fusion->norm);
  } else if (offer->kind == TASK_GEMM) {
    cuda_gemm_as_gemv(&fusion->gemv, offer->task);
    step = gemv_access(&fusion->gemv);
  } else {
    const AttentionTask *task = offer->task;
    fusion->attention = *task;
    fusion->workspace = offer->workspace;
    fusion->fault = offer->fault;
    step = (StepAccess){.written = layout_extent(&task->out), .constants = {layout_extent(&task->length)}};
  }
  fusion->held = offer->kind;
  footprint_add(&fusion->footprint, &step);
}

bool fusion_join(Fusion *fusion, const Offer *offer) {
  FusedProduct gemv = fusion->gemv;
  StepAccess step;
  if (fusion->held == TASK_NORM && offer->kind == TASK_GEMM) {
    if (!cuda_gemm_as_gemv(&gemv, offer->task) || !gemv_join_norm(&gemv, &fusion->norm)) return false;
    step = gemv_access(&gemv);
  } else if (fusion->held != TASK_GEMM || !gemv_join(&gemv, &step, offer)) {
    return false;
  }
  if (!footprint_add(&fusion->footprint, &step)) return false;
  fusion->held = TASK_GEMM;
  fusion->gemv = gemv;
  return true;
}

// Before the driver of CUDA 12.3 a graph cannot hold such a dependency.
static bool has_chains(int device) {
#ifdef TYCHO_CUDA_OLD_PTX
  return false;  // the kernels may have been compiled from PTX that lacks the waits
#endif
  int version = 0;
  return cuda_generation(device) >= 9 && cudaDriverGetVersion(&version) == cudaSuccess && version >= 12030;
}

static tycho_status launch_held(const Fusion *fusion, Queue queue, bool followed) {
  Chaining chaining = {LINK_NONE, followed};
  if (fusion->chained) chaining.link = footprint_is_ahead(&fusion->footprint) ? LINK_AHEAD : LINK_OVERLAPS;
  switch (fusion->held) {
    case TASK_NORM: return cuda_norm(queue, &fusion->norm, NULL, NULL);
    case TASK_GEMM: return cuda_gemv(queue, &fusion->gemv, chaining);
    case TASK_ATTENTION:
      return cuda_chained_attention(queue, &fusion->attention, fusion->workspace, fusion->fault, chaining);
    default: return TYCHO_OK;
  }
}

tycho_status fusion_launch(Fusion *fusion, Queue queue, bool followed) {
  followed = followed && fusion->held != TASK_NORM && has_chains(queue.device);
  TRY(launch_held(fusion, queue, followed));
  fusion->chained = footprint_advance(&fusion->footprint, followed);
  fusion->held = TASK_OTHER;
  return TYCHO_OK;
}
