// Tickets, vector clocks, and the fences that stand behind them.
#include "core/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "core/lock.h"
#include "core/spans.h"

static Timeline *timelines[MAX_TIMELINES];
static int timeline_count;

Timeline *timeline_at(int id) {
  return id < timeline_count ? timelines[id] : NULL;
}

static void raise_to(uint64_t *ticket, uint64_t least) {
  if (*ticket < least) *ticket = least;
}

static tycho_status clock_extend(Clock *clock, int length) {
  if (length <= clock->length) return TYCHO_OK;
  uint64_t *tickets = realloc(clock->tickets, (size_t)length * sizeof *tickets);
  if (!tickets) return OUT_OF_HOST_MEMORY();
  memset(tickets + clock->length, 0, (size_t)(length - clock->length) * sizeof *tickets);
  *clock = (Clock){tickets, length};
  return TYCHO_OK;
}

tycho_status clock_merge(Clock *clock, const Clock *other) {
  TRY(clock_extend(clock, other->length));
  for (int id = 0; id < other->length; id++) raise_to(&clock->tickets[id], other->tickets[id]);
  return TYCHO_OK;
}

// A timeline's clock describes its latest ticket only, because every wait takes a ticket.
static const Clock *clock_at(Stamp stamp) {
  return stamp.ticket == stamp.timeline->queued ? &stamp.timeline->seen : NULL;
}

void stamp_note_ended(Stamp stamp, const Clock *seen) {
  raise_to(&stamp.timeline->ended, stamp.ticket);
  if (!seen) seen = clock_at(stamp);
  for (int id = 0; seen && id < seen->length; id++) raise_to(&timelines[id]->ended, seen->tickets[id]);
}

static Mark *mark_at(Timeline *timeline, uint64_t number) {
  return &timeline->marks[number % TIMELINE_MARKS];
}

static uint64_t oldest_mark(const Timeline *timeline) {
  return timeline->mark_count > TIMELINE_MARKS ? timeline->mark_count - TIMELINE_MARKS : 0;
}

static uint64_t marked_up_to(Timeline *timeline) {
  return timeline->mark_count ? mark_at(timeline, timeline->mark_count - 1)->ticket : 0;
}

__attribute__((noinline)) static tycho_status record(Timeline *timeline, Mark *mark, uint64_t ticket) {
  if (!mark->fence.native) TRY(timeline->backend->fence_create(&mark->fence, timeline->queue.device, false));
  TRY(timeline->backend->fence_record(mark->fence, timeline->queue));
  mark->ticket = ticket;
  return TYCHO_OK;
}

static tycho_status mark_up_to(Timeline *timeline, uint64_t ticket) {
  if (ticket <= timeline->ended || ticket <= marked_up_to(timeline)) return TYCHO_OK;
  tycho_status status = record(timeline, mark_at(timeline, timeline->mark_count), ticket);
  if (!status) timeline->mark_count++;
  // Without memory for another fence the latest one is recorded again, so that work which was queued can be
  // waited for.
  if (status == TYCHO_ERROR_MEMORY && timeline->mark_count)
    return record(timeline, mark_at(timeline, timeline->mark_count - 1), ticket);
  return status;
}

tycho_status timeline_mark(Timeline *timeline) {
  TRY(mark_up_to(timeline, timeline->queued));
  timeline->open = false;
  return TYCHO_OK;
}

tycho_status timeline_mark_earlier(Timeline *timeline) {
  enum { LAG = 8 };
  return mark_up_to(timeline, timeline->queued > LAG ? timeline->queued - LAG : 0);
}

// The earliest mark that comes after work which has not ended.
static tycho_status mark_after(Mark *mark, Stamp stamp) {
  Timeline *timeline = stamp.timeline;
  if (marked_up_to(timeline) < stamp.ticket) TRY(timeline_mark(timeline));
  uint64_t number = timeline->mark_count - 1;
  while (number > oldest_mark(timeline) && mark_at(timeline, number - 1)->ticket >= stamp.ticket) number--;
  *mark = *mark_at(timeline, number);
  return TYCHO_OK;
}

tycho_status stamp_round_up(Stamp *stamp) {
  Mark mark;
  TRY(mark_after(&mark, *stamp));
  stamp->ticket = mark.ticket;
  return TYCHO_OK;
}

tycho_status stamp_finish(Stamp stamp) {
  if (stamp_ended(stamp)) return TYCHO_OK;
  Mark mark;
  TRY(mark_after(&mark, stamp));
  Span *span = span_open_block("wait", (Stamp){stamp.timeline, mark.ticket});
  core_unlock();
  tycho_status status = span_close(span, stamp.timeline->backend->fence_synchronize(mark.fence));
  core_lock();
  if (!status) stamp_note_ended((Stamp){stamp.timeline, mark.ticket}, NULL);
  return status;
}

// The work of a lost device never ends. That must not fail a call that polls or waits for all devices.
static tycho_status unless_lost(const Timeline *timeline, tycho_status status) {
  return status && timeline->backend->device_loss(timeline->queue.device) ? TYCHO_OK : status;
}

tycho_status timelines_finish(const tycho_device *device) {
  for (int id = 0; id < timeline_count; id++) {
    Timeline *timeline = timelines[id];
    if (device && timeline->device != device) continue;
    tycho_status status = stamp_finish(timeline_latest(timeline));
    TRY(device ? status : unless_lost(timeline, status));
  }
  return TYCHO_OK;
}

tycho_status timeline_note_wait(Timeline *timeline, Stamp stamp, const Clock *seen) {
  TRY(clock_extend(&timeline->seen, stamp.timeline->id + 1));
  raise_to(&timeline->seen.tickets[stamp.timeline->id], stamp.ticket);
  if (!seen) seen = clock_at(stamp);
  return seen ? clock_merge(&timeline->seen, seen) : TYCHO_OK;
}

tycho_status timeline_wait_fence(Timeline *timeline, Fence fence, Stamp stamp, const Clock *seen) {
  TRY(timeline->backend->queue_wait(timeline->queue, fence));
  timeline->queued++;
  return timeline_note_wait(timeline, stamp, seen);
}

tycho_status timeline_wait(Timeline *timeline, Stamp stamp) {
  if (timeline_follows(timeline, stamp)) return TYCHO_OK;
  if (stamp.timeline->backend != timeline->backend) return stamp_finish(stamp);
  Mark mark;
  TRY(mark_after(&mark, stamp));
  stamp.ticket = mark.ticket;
  return timeline_wait_fence(timeline, mark.fence, stamp, NULL);
}

static tycho_status poll_mark(Timeline *timeline, const Mark *mark) {
  bool done = false;
  if (mark->ticket > timeline->ended) TRY(timeline->backend->fence_query(mark->fence, &done));
  if (done) stamp_note_ended((Stamp){timeline, mark->ticket}, NULL);
  return TYCHO_OK;
}

static tycho_status poll(Timeline *timeline) {
  bool all_queued = timeline->live && !timeline->open, idle = false;
  if (all_queued) TRY(timeline->backend->queue_query(timeline->queue, &idle));
  if (idle) {
    stamp_note_ended(timeline_latest(timeline), NULL);
    return TYCHO_OK;
  }
  TRY(poll_mark(timeline, &timeline->checkpoint));
  for (uint64_t number = oldest_mark(timeline); number < timeline->mark_count; number++) {
    TRY(poll_mark(timeline, mark_at(timeline, number)));
    if (mark_at(timeline, number)->ticket > timeline->ended) break;
  }
  bool renew = all_queued && timeline->checkpoint.ticket <= timeline->ended;
  tycho_status status = renew ? record(timeline, &timeline->checkpoint, timeline->queued) : TYCHO_OK;
  return status == TYCHO_ERROR_MEMORY ? TYCHO_OK : status;  // a later poll renews it
}

tycho_status timeline_poll(Timeline *timeline) {
  return timeline->ended < timeline->queued ? unless_lost(timeline, poll(timeline)) : TYCHO_OK;
}

tycho_status timelines_poll(void) {
  for (int id = 0; id < timeline_count; id++) TRY(timeline_poll(timelines[id]));
  return TYCHO_OK;
}

tycho_status timelines_poll_some(void) {
  enum { MOST = 64 };
  static int turn;
  for (int left = timeline_count, polled = 0; left > 0 && polled < MOST; left--) {
    turn = (turn + 1) % timeline_count;
    polled += timelines[turn]->ended < timelines[turn]->queued;
    TRY(timeline_poll(timelines[turn]));
  }
  return TYCHO_OK;
}

static void add_retired(RetiredTimelines *retired, Timeline *timeline) {
  *(retired->count++ ? &retired->last->next_retired : &retired->first) = timeline;
  retired->last = timeline;
}

// While there is room for a new one it looks at only a few, and busy ones go to the back.
static tycho_status take_idle(Timeline **found, RetiredTimelines *retired) {
  enum { FEW = 4 };
  int tries = timeline_count < MAX_TIMELINES && retired->count > FEW ? FEW : retired->count;
  while (tries-- && !*found) {
    Timeline *timeline = retired->first;
    TRY(timeline_poll(timeline));
    retired->first = timeline->next_retired;
    retired->count--;
    if (timeline->ended == timeline->queued) {
      *found = timeline;
    } else {
      add_retired(retired, timeline);
    }
  }
  return TYCHO_OK;
}

tycho_status timeline_claim(Timeline **timeline, RetiredTimelines *retired, tycho_device *device,
                            const Backend *backend, Queue queue) {
  Timeline *claimed = NULL;
  TRY(take_idle(&claimed, retired));
  if (!claimed) {
    if (timeline_count == MAX_TIMELINES) {
      return FAIL(MEMORY, "too many streams: at most %d can be open or busy at once", MAX_TIMELINES);
    }
    claimed = malloc(sizeof *claimed);
    if (!claimed) return OUT_OF_HOST_MEMORY();
    *claimed = (Timeline){.device = device, .backend = backend, .id = timeline_count};
    timelines[timeline_count++] = claimed;
  }
  Fence *first = &claimed->marks[0].fence;  // see mark_up_to
  tycho_status status = first->native ? TYCHO_OK : backend->fence_create(first, queue.device, false);
  if (status) add_retired(retired, claimed);
  TRY(status);
  claimed->queue = queue;
  claimed->live = true;
  claimed->seen.length = 0;  // or the new stream would report the faults of work that it never waited for
  claimed->claims++;
  claimed->inherited = claimed->queued;
  claimed->name[0] = '\0';
  *timeline = claimed;
  return TYCHO_OK;
}

tycho_status timeline_retire(Timeline *timeline, RetiredTimelines *retired) {
  TRY(timeline_mark(timeline));
  timeline->live = false;
  add_retired(retired, timeline);
  return TYCHO_OK;
}
