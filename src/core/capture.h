// Recording work instead of queuing it, for a graph or for a program.
//
// Each stream that a capture meets gets a lane: a timeline whose tickets are the numbers of recorded steps,
// and never end. So steps are ordered by the same rules as queued work, and the streams themselves are left
// alone. A program has one lane for all streams. The calls that record need the core's lock.
#ifndef TYCHO_CORE_CAPTURE_H
#define TYCHO_CORE_CAPTURE_H

#include "core/current_capture.h"
#include "core/flow.h"
#include "core/native_graph.h"

typedef struct Capture {
  struct Capture *outer;
  Recording recording;
  struct tycho_program *program;  // that it is for, or NULL for a graph
  int open_calls;                 // of foreign code, which may use the native graph's queue at any moment
  NativeGraph native;
  Lane *lane_of[MAX_TIMELINES];  // by the id of a stream's timeline
  // Only for a graph:
  Flow flow;
  List slot_pages;  // of SlotPage
} Capture;

// Fault slots that the recorded steps write to, in the order of the steps.
typedef struct SlotPage {
  IndexFault *slots;
  size_t used, capacity;
} SlotPage;

// Starts one on the calling thread, and ends its innermost one. None of these three needs the lock.
tycho_status capture_enter(struct tycho_program *program);
Capture *capture_leave(void);
void capture_free(Capture *capture);

// What submit, and the calls of the same names, do during a capture.
tycho_status capture_submit(Capture *capture, const tycho_stream *stream, const Work *work, const Flow *flow);
tycho_status capture_wait_stream(Capture *capture, const tycho_stream *stream, const tycho_stream *other);
tycho_status capture_wait_event(Capture *capture, const tycho_stream *stream, tycho_event *event);
tycho_status capture_record_event(Capture *capture, const tycho_stream *stream, tycho_event *event);

// For a graph: storage that the stream's next steps fill. It may be a dead temporary's.
tycho_status capture_allocate(Capture *capture, const tycho_stream *stream, Storage **storage, Pool *pool,
                              size_t size);

// Its address has been given out, so if one of this thread's graphs has made it, that keeps it where it is,
// and computes it. Needs no lock.
void capture_fix_address(const Storage *storage);

// For a program: gives the view a new placeholder of `size` bytes, whose address leaves that remainder modulo
// PLACEHOLDER_ALIGNMENT. The caller owns a reference.
tycho_status capture_add_placeholder(Capture *capture, View *view, BufferRole role, size_t size,
                                     size_t remainder);

#endif
