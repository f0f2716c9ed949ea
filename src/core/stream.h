// A stream: a native queue, its timeline and its workspace.
#ifndef TYCHO_CORE_STREAM_H
#define TYCHO_CORE_STREAM_H

#include "base/status.h"
#include "core/device.h"
#include "core/notifier.h"
#include "core/storage.h"
#include "tycho/stream.h"

struct tycho_stream {
  References references;
  tycho_device *device;
  Timeline *timeline;
  Queue queue;
  bool borrowed, is_throttled, batch_invariant;

  // Under the core's lock:
  Storage *workspace;  // for kernels that need one; they run in order, so they share it
  Notifier *notifier;  // once its descriptor has been asked for
  uint64_t inserted_waits;
  tycho_stream *next, **link;  // in its device's list; `link` is what points to it
};

// For after queuing, without the core's lock: blocks while the native queue holds too much.
static inline void stream_throttle(const tycho_stream *stream) {
  if (stream->is_throttled) stream->device->backend->queue_throttle(stream->queue);
}

// Replaces a NULL stream by the device's default one, without taking a reference.
tycho_status stream_or_default(tycho_stream **stream, tycho_device *device);

// Refuses a stream of another device. `subject` begins the message, as in "the plan is on".
static inline tycho_status stream_check_device(const tycho_stream *stream, const tycho_device *device,
                                               const char *subject) {
  if (!stream || stream->device == device) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s %s, but the stream is on %s", subject, device->id, stream->device->id);
}

// Replaces a NULL device by the stream's, or else the default one. One that is given must be the stream's.
tycho_status device_or_default(tycho_device **device, const tycho_stream *stream);

// A GPU's LEGACY_STREAM, likewise without a reference.
tycho_status stream_legacy(tycho_stream **stream, tycho_device *device);

// tycho_stream_wait_stream where the program has not asked for it. Not for a capture.
tycho_status stream_insert_wait(tycho_stream *stream, tycho_stream *other);

#endif
