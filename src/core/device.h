// A device, and what the core keeps for it.
#ifndef TYCHO_CORE_DEVICE_H
#define TYCHO_CORE_DEVICE_H

#include <stdatomic.h>

#include "core/pool.h"
#include "tycho/device.h"

struct tycho_device {
  const Backend *backend;
  int index;

  // Under the core's lock:
  tycho_status deferred;
  uint64_t live_objects;
  tycho_stream *streams;  // all of them, as a list
  int stream_count;       // without the legacy one
  _Atomic(tycho_stream *) default_stream, legacy_stream;
  RetiredTimelines retired;
  Pool pools[2];  // by tycho_space
  char deferred_message[TYCHO_MESSAGE_SIZE];

  char id[24], name[256];
};

// For what it can do without a device, such as compiling kernels. NULL in a build that has none.
const Backend *gpu_backend(void);

// These take the core's lock. The second also defers a failure to destroy the object.
void device_count_object(tycho_device *device, int change);
void device_end_object(tycho_device *device, tycho_status destroyed);

// Fails if the device is lost for good, to a fork or a kernel's fault.
tycho_status device_check(const tycho_device *device);

// These need the core's lock. A release cannot return an error, so it defers the error to the device's next
// call.
void device_defer_error(tycho_device *device, tycho_status status);
tycho_status device_report(tycho_device *device);  // fails if the device is lost, or has a deferred error

#endif
