// Recording work instead of queuing it.
//
// Each stream that a capture meets gets a lane: a timeline whose tickets are the numbers of recorded steps,
// and never end. So steps are ordered by the same rules as queued work, and the streams themselves are left
// alone. The calls that record need the core's lock.
#ifndef TYCHO_CORE_CAPTURE_H
#define TYCHO_CORE_CAPTURE_H

#include "core/current_capture.h"
#include "core/flow.h"
#include "core/holdings.h"

// How a capture uses an event.
typedef struct EventUse {
  tycho_event *event;  // with a reference
  bool awaited;        // before the capture recorded it, so each launch waits for it
  Stamp recorded;      // on a lane, if at all
} EventUse;

// Fault slots that the recorded steps write to, in the order of the steps.
typedef struct SlotPage {
  IndexFault *slots;
  size_t used, capacity;
} SlotPage;

typedef struct Capture {
  struct Capture *outer;
  tycho_device *device;  // that of its first stream
  Recorder *recorder;
  Queue queue;
  uint64_t steps;
  int open_calls;  // of foreign code, which may use the queue at any moment, so that no work can be held back
  List lanes, event_uses;
  Holdings holdings;
  Flow flow;
  List slot_pages;                      // of SlotPage
  struct Lane *lane_of[MAX_TIMELINES];  // by the id of a stream's timeline
} Capture;

// Ends the calling thread's innermost one, but leaves its recorder open. Needs no lock, and neither does
// freeing it afterwards.
Capture *capture_leave(void);
void capture_free(Capture *capture);

// What submit, and the calls of the same names, do during a capture.
tycho_status capture_submit(Capture *capture, const tycho_stream *stream, const Work *work, const Flow *flow);
tycho_status capture_wait_stream(Capture *capture, const tycho_stream *stream, const tycho_stream *other);
tycho_status capture_wait_event(Capture *capture, const tycho_stream *stream, tycho_event *event);
tycho_status capture_record_event(Capture *capture, const tycho_stream *stream, tycho_event *event);

// Storage that the stream's next steps fill. It may be a dead temporary's.
tycho_status capture_allocate(Capture *capture, const tycho_stream *stream, Storage **storage, Pool *pool,
                              size_t size);

#endif
