// linear_indexed with weights that are quantised if the layout has bits.
#ifndef TYCHO_BACKEND_CPU_GEMM_LINEAR_INDEXED_H
#define TYCHO_BACKEND_CPU_GEMM_LINEAR_INDEXED_H

#include "backend/backend.h"

size_t indexed_workspace(const LinearIndexedTask *task, QuantizedLayout layout);
tycho_status indexed_enqueue(Queue queue, const LinearIndexedTask *task, QuantizedLayout layout,
                             void *workspace, IndexFault *fault);

#endif
