// Kernel fusion for the consecutive steps of a capture.
//
// A Fusion holds back one kernel, so that later steps can join it. That is a product of few rows with the
// steps of gemv.h, or an attention for one query. The kernels that it launches one after another form a
// chain, in which they overlap through programmatic dependent launch.
#ifndef TYCHO_BACKEND_CUDA_FUSION_H
#define TYCHO_BACKEND_CUDA_FUSION_H

#include "backend/cuda/gemm/gemv_join.h"

typedef struct Fusion {
  TaskKind held;  // TASK_OTHER if there is none; TASK_NORM only until its product comes
  bool chained;   // to the kernel before
  NormTask norm;
  FusedProduct gemv;
  AttentionTask attention;
  void *workspace;
  IndexFault *fault;
  Footprint footprint;
} Fusion;

// Whether a kernel can start with this step.
bool fusion_wants(const Offer *offer);

// Starts one, when none is held.
void fusion_hold(Fusion *fusion, const Offer *offer);

// Makes the step part of the held kernel, if it can be.
bool fusion_join(Fusion *fusion, const Offer *offer);

// Launches the held kernel, if any. It is `followed` if the next one to be held comes right after it.
tycho_status fusion_launch(Fusion *fusion, Queue queue, bool followed);

#endif
