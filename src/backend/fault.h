// How running work tells the host of an index that is out of range.
#ifndef TYCHO_BACKEND_FAULT_H
#define TYCHO_BACKEND_FAULT_H

#include "base/portable.h"
#include "tycho/dtype.h"

enum { FAULT_NONE, FAULT_CLAIMED, FAULT_WRITTEN };

// An index of an indexed copy, or an entry of attention's `length`, `pages` or `offsets`.
typedef enum FaultKind { FAULT_OF_INDEX, FAULT_OF_LENGTH, FAULT_OF_PAGE, FAULT_OF_OFFSET } FaultKind;

// Lies in pinned memory. Whoever moves `state` from NONE to CLAIMED, atomically, fills in the rest and then
// makes it WRITTEN, after a fence that reaches the host.
typedef struct IndexFault {
  uint32_t state;
  FaultKind kind;
  tycho_scalar index;
  int64_t length;  // of the axis
} IndexFault;

#ifdef __CUDA_ARCH__
// The fault lies across the bus, so a plain read spares most of the atomics when many entries are bad.
PORTABLE bool fault_claim(IndexFault *fault) {
  return *(volatile uint32_t *)&fault->state == FAULT_NONE &&
         atomicCAS(&fault->state, FAULT_NONE, FAULT_CLAIMED) == FAULT_NONE;
}

PORTABLE void fault_publish(IndexFault *fault) {
  __threadfence_system();
  *(volatile uint32_t *)&fault->state = FAULT_WRITTEN;
}
#else
PORTABLE bool fault_claim(IndexFault *fault) {
  uint32_t none = FAULT_NONE;
  return __atomic_compare_exchange_n(&fault->state, &none, FAULT_CLAIMED, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED);
}

PORTABLE void fault_publish(IndexFault *fault) {
  __atomic_store_n(&fault->state, FAULT_WRITTEN, __ATOMIC_RELEASE);
}
#endif

// `entry` is an element of that dtype, widened. Only the first report counts.
PORTABLE void fault_report(IndexFault *fault, FaultKind kind, tycho_dtype dtype, uint64_t entry,
                           int64_t length) {
  if (!fault_claim(fault)) return;
  fault->kind = kind;
  fault->index.kind = dtype == TYCHO_UINT64 ? TYCHO_SCALAR_UNSIGNED : TYCHO_SCALAR_SIGNED;
  fault->index.as.u = entry;
  fault->length = length;
  fault_publish(fault);
}

// Moves a fault to an empty slot, and empties its own. No running work may report to either.
PORTABLE void fault_move(IndexFault *dst, IndexFault *src) {
  if (src->state != FAULT_WRITTEN) return;
  dst->kind = src->kind;
  dst->index = src->index;
  dst->length = src->length;
  fault_publish(dst);
  src->state = FAULT_NONE;
}

#endif
