// How the core tells the calling thread's profile what happens.
//
// A span is opened before the thing itself and closed after it. On a stream, each end is a timed fence.
// Opening gives NULL where nothing is recorded, which the other calls accept. None of them fails: the profile
// keeps its first failure for its end. Those that are given a timeline need the core's lock.
#ifndef TYCHO_CORE_SPANS_H
#define TYCHO_CORE_SPANS_H

#include "base/list.h"
#include "core/timeline.h"
#include "tycho/profile.h"

struct Work;

// One stream's part of a profile.
typedef struct Track {
  tycho_profiled_stream stream;
  uint64_t claim;   // of its timeline
  List operations;  // by ticket
  // While the spans are placed, from the last to the first: a later fence, and its time.
  Fence later;
  double later_ms;
} Track;

typedef struct Span {
  tycho_span record;
  Track *track;  // NULL for a block
  Queue queue;
  Fence start, stop;
  uint64_t ticket;  // of an operation
  bool closed;
  const struct Work *work;    // while an operation is open
  struct Span *outer;         // the operation that was open before this one
  tycho_span_array arrays[];  // and then its name
} Span;

struct tycho_profile {
  tycho_profile_totals totals;
  List spans, tracks;
  Span *innermost;  // of the open operations
  bool is_blocked;
  tycho_status failure;
  char message[TYCHO_MESSAGE_SIZE];
  Track *latest_tracks[MAX_TIMELINES];  // by the id of a timeline
};

// The calling thread's, or NULL.
tycho_profile *current_profile(void);
void set_current_profile(tycho_profile *profile);

// Keeps the first failure, with its message. True for a success.
bool profile_check(tycho_profile *profile, tycho_status status);

// Around the launch of work that has a name, and has no ticket yet. Work that is not `queued` is forgotten.
void span_open_work(const Timeline *timeline, const struct Work *work);
void span_close_work(const Timeline *timeline, const struct Work *work, bool queued);

Span *span_open_wait(const Timeline *timeline, Stamp awaited, tycho_span_kind kind);

// `awaited` may be none. A block inside another is no span of its own.
Span *span_open_block(const char *name, Stamp awaited);

// Closes a wait or a block, and passes the status on.
tycho_status span_close(Span *span, tycho_status status);

#endif
