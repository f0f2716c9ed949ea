// What a capture gathers, and a graph or a program then keeps.
#ifndef TYCHO_CORE_RECORDING_H
#define TYCHO_CORE_RECORDING_H

#include "core/holdings.h"
#include "core/stream.h"
#include "tycho/graph.h"

// How a capture uses an event.
typedef struct EventUse {
  tycho_event *event;  // with a reference
  bool awaited;        // before the capture recorded it, so each launch waits for it
  Stamp recorded;      // on a lane, if at all; only a capture may look at that lane
} EventUse;

// All zero is an empty one.
typedef struct Recording {
  tycho_device *device;  // that of its first stream
  StepList list;
  Holdings holdings;  // the `owner` of each buffer is among them
  List event_uses;
  List movable;  // the storage whose owner, if it has one, had not moved away when it was recorded
  tycho_fusion_info info;
} Recording;

// Fills in `movable` and `info`, once the kernels have been chosen.
tycho_status recording_finish(Recording *recording);

// Storage that it uses, and whose array has since been resized to other storage. NULL if there is none.
const Storage *recording_find_moved(const Recording *recording);

// Needs no lock.
void recording_release(Recording *recording);

#endif
