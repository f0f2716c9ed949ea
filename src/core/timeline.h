// What is known about the progress of each stream, without asking the driver.
//
// Every piece of work takes the next ticket, or sequence number, of its stream's timeline. A timeline knows
// how far its own work has ended, and how far it has waited for each other timeline: a vector clock.
// Timelines are never freed. A new stream takes over an idle one and counts on from there, so a stale stamp
// simply reads as ended.
//
// Everything here needs the core's lock. The calls marked as blocking let go of it while they wait.
#ifndef TYCHO_CORE_TIMELINE_H
#define TYCHO_CORE_TIMELINE_H

#include "backend/backend.h"
#include "tycho/stream.h"

#define MAX_TIMELINES 4096
#define TIMELINE_MARKS 64

// The latest ticket of each timeline, by id, that something is known to come after.
typedef struct Clock {
  uint64_t *tickets;
  int length;
} Clock;

// A native event (a fence) that was recorded after the work of `ticket`.
typedef struct Mark {
  Fence fence;
  uint64_t ticket;
} Mark;

typedef struct Timeline {
  tycho_device *device;
  const Backend *backend;
  Queue queue;
  int id;
  bool live;  // a stream has it, and `queue` is valid
  bool open;  // the unmarked tickets stand for work that the host may not have queued yet: see `touch`
  uint64_t queued, ended;
  Clock seen;
  Mark marks[TIMELINE_MARKS];  // a ring; a ticket older than all of them waits for the oldest
  uint64_t mark_count;
  Mark checkpoint;                    // shows progress on a stream that lags behind every mark in the ring
  uint64_t claims, inherited;         // how many streams have had it, and the last ticket of the earlier ones
  char name[TYCHO_STREAM_NAME_SIZE];  // of the latest
  struct Timeline *next_retired;
} Timeline;

// A device's timelines that no stream has, in a first-in, first-out list. Their fences tie them to that
// device.
typedef struct RetiredTimelines {
  Timeline *first, *last;
  int count;
} RetiredTimelines;

// One piece of work. All zero stands for none.
typedef struct Stamp {
  Timeline *timeline;
  uint64_t ticket;
} Stamp;

PORTABLE bool stamp_ended(Stamp stamp) {
  return !stamp.timeline || stamp.ticket <= stamp.timeline->ended;
}

// Whether `stamp` is the timeline's own, or one that it has waited for.
PORTABLE bool timeline_has_seen(const Timeline *timeline, Stamp stamp) {
  if (stamp.timeline == timeline) return true;
  int id = stamp.timeline->id;
  return timeline && id < timeline->seen.length && stamp.ticket <= timeline->seen.tickets[id];
}

// Whether work queued on `timeline` from now on runs after `stamp`. A NULL timeline is the host.
PORTABLE bool timeline_follows(const Timeline *timeline, Stamp stamp) {
  return stamp.timeline == timeline || stamp_ended(stamp) || timeline_has_seen(timeline, stamp);
}

PORTABLE Stamp timeline_latest(Timeline *timeline) {
  Stamp stamp = {timeline, timeline->queued};
  return stamp;
}

Timeline *timeline_at(int id);  // NULL past the last

tycho_status timeline_claim(Timeline **timeline, RetiredTimelines *retired, tycho_device *device,
                            const Backend *backend, Queue queue);

// Once this succeeds, the queue may be destroyed.
tycho_status timeline_retire(Timeline *timeline, RetiredTimelines *retired);

// Records a fence after the latest ticket, unless it has one or has ended.
tycho_status timeline_mark(Timeline *timeline);

// The same for an open timeline. The event excludes the last few tickets, whose declared work may not be
// launched yet.
tycho_status timeline_mark_earlier(Timeline *timeline);

// Advances a stamp to the mark that a wait for it uses. That is a later one once the ring has wrapped.
tycho_status stamp_round_up(Stamp *stamp);

// Makes later work on `timeline` wait for `stamp`. Blocking only between two kinds of device.
tycho_status timeline_wait(Timeline *timeline, Stamp stamp);

// The same for a fence of the same backend, which comes after `stamp` and after all of `seen`.
tycho_status timeline_wait_fence(Timeline *timeline, Fence fence, Stamp stamp, const Clock *seen);

// Blocking: returns when the work has ended.
tycho_status stamp_finish(Stamp stamp);
tycho_status timelines_finish(const tycho_device *device);  // NULL: of every device that is not lost

// Notes that `stamp` has ended, and with it all of `seen`, which may be NULL.
void stamp_note_ended(Stamp stamp, const Clock *seen);

// Asks the drivers how far the work has got, without waiting.
tycho_status timeline_poll(Timeline *timeline);
tycho_status timelines_poll(void);
tycho_status timelines_poll_some(void);  // among very many busy ones, only those whose turn it is

// Raises `clock` to `other`.
tycho_status clock_merge(Clock *clock, const Clock *other);

// Notes that `timeline` has waited for `stamp`, and with it for all of `seen`, which may be NULL.
tycho_status timeline_note_wait(Timeline *timeline, Stamp stamp, const Clock *seen);

#endif
