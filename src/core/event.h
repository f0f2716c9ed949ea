// An event. It remembers what its stream had waited for, so that a wait for it makes automatic waits
// unnecessary.
#ifndef TYCHO_CORE_EVENT_H
#define TYCHO_CORE_EVENT_H

#include "core/device.h"
#include "core/notifier.h"
#include "core/references.h"

struct tycho_event {
  References references;
  tycho_device *device;
  Fence fence;

  // Under the core's lock:
  Stamp stamp;  // no timeline until it is recorded
  Clock seen;
  uint64_t recordings;
  bool follows_graph;
  Notifier *notifier;  // once its descriptor has been asked for
};

#endif
