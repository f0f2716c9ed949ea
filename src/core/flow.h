// The data flow of some work: what each of its steps reads and writes, and which of them may fault.
//
// Running a flow passes taints from the bytes that are read to those that are written. Queued work is a flow
// of one step. A graph keeps the flow of all its steps and runs it at each launch, so that a fault taints
// just what it would have tainted without the graph.
#ifndef TYCHO_CORE_FLOW_H
#define TYCHO_CORE_FLOW_H

#include "core/faults.h"
#include "core/work.h"

// All zero is an empty one, and `free(entries)` ends it. It holds no reference to its storage.
typedef struct Flow {
  struct FlowEntry *entries;
  size_t count, capacity;
  size_t slots;  // one for each step that may fault, in their order
} Flow;

tycho_status flow_add_work(Flow *flow, const Work *work);
tycho_status flow_add_flow(Flow *flow, const Flow *other);

// Adds a step in which the storage passes to a new array, which inherits no taint.
tycho_status flow_add_reuse(Flow *flow, Storage *storage);

// For work that is ordered after all that it conflicts with, and has ended when `stamp` has. Needs the core's
// lock, and keeps it.
tycho_status flow_run(const Flow *flow, Stamp stamp, const Slots *slots);

#endif
