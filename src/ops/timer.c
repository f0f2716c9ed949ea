// A timer forks the device's streams from its own before the work, and joins them afterwards.
#include "tycho/timer.h"

#include <stdlib.h>

#include "base/status.h"
#include "base/thread.h"
#include "core/lock.h"
#include "core/stream.h"
#include "tycho/graph.h"

struct tycho_timer {
  tycho_stream *stream;
  tycho_event *start, *stop;
  // By the id of a timeline:
  bool held[MAX_TIMELINES];
  uint64_t queued[MAX_TIMELINES];  // at the start
};

// A borrowed stream may be in its owner's capture, which a wait would spoil.
static tycho_status fork_streams(tycho_timer *timer) {
  Timeline *own = timer->stream->timeline;
  own->queued++;  // a ticket for the start event
  for (const tycho_stream *stream = own->device->streams; stream; stream = stream->next) {
    if (stream->borrowed && stream != timer->stream) continue;
    TRY(timeline_wait(stream->timeline, timeline_latest(own)));
    timer->held[stream->timeline->id] = true;
  }
  const Timeline *timeline = NULL;
  for (int id = 0; (timeline = timeline_at(id)); id++) timer->queued[id] = timeline->queued;
  return TYCHO_OK;
}

// Which streams have been given work since the start.
static void judge_work(tycho_device_time *time, const tycho_timer *timer) {
  bool has_own = false;
  const Timeline *timeline = NULL;
  for (int id = 0; (timeline = timeline_at(id)); id++) {
    if (timeline->queued == timer->queued[id]) continue;
    bool is_own = timeline->device == timer->stream->device;
    has_own |= is_own;
    if (is_own && !timer->held[id]) time->device_only = false;
    if (!is_own) time->elsewhere = timeline->device;
  }
  if (has_own) time->elsewhere = NULL;
}

// It goes by timelines, since a stream may have been released with work still queued.
static tycho_status join_streams(const tycho_timer *timer) {
  Timeline *own = timer->stream->timeline, *other = NULL;
  for (int id = 0; (other = timeline_at(id)); id++) {
    if (other->device != own->device || other == own) continue;
    if (other->live && timer->held[id]) other->queued++;  // a ticket for whatever was queued natively
    TRY(timeline_wait(own, timeline_latest(other)));
  }
  return TYCHO_OK;
}

static tycho_status begin(tycho_timer *timer, double head_start_ms) {
  TRY(tycho_event_create(&timer->start, timer->stream->device));
  TRY(tycho_event_create(&timer->stop, timer->stream->device));
  uintptr_t nanoseconds = (uintptr_t)(head_start_ms * 1e6);
  if (nanoseconds) TRY(tycho_stream_enqueue(timer->stream, sleep_for, (void *)nanoseconds));
  TRY(tycho_event_record(timer->stream, timer->start));
  core_lock();
  tycho_status status = fork_streams(timer);
  core_unlock();
  return status;
}

tycho_status tycho_timer_start(tycho_stream *stream, tycho_timer **timer, double head_start_ms) {
  REQUIRE(stream);
  REQUIRE(timer);
  if (!(head_start_ms >= 0 && head_start_ms <= TYCHO_MAX_HEAD_START_MS)) {
    return FAIL(ARGUMENT, "the head start must be from 0 to %d ms, got %g", TYCHO_MAX_HEAD_START_MS,
                head_start_ms);
  }
  TRY(tycho_capture_refuse("timing"));
  tycho_timer *result = calloc(1, sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  result->stream = tycho_stream_retain(stream);
  tycho_status status = begin(result, head_start_ms);
  if (status) tycho_timer_release(result);
  if (!status) *timer = result;
  return status;
}

tycho_status tycho_timer_stop(tycho_device_time *time, tycho_timer *timer) {
  REQUIRE(time);
  REQUIRE(timer);
  TRY(tycho_capture_refuse("timing"));
  tycho_device_time result = {.device_only = true};
  bool started = false;
  core_lock();
  judge_work(&result, timer);
  tycho_status status = join_streams(timer);
  core_unlock();
  TRY(status);
  TRY(tycho_event_record(timer->stream, timer->stop));
  TRY(tycho_event_query(timer->start, &started));
  TRY(tycho_event_elapsed_ms(&result.ms, timer->start, timer->stop));
  result.device_only &= !started;
  *time = result;
  return TYCHO_OK;
}

void tycho_timer_release(tycho_timer *timer) {
  if (!timer) return;
  tycho_event_release(timer->start);
  tycho_event_release(timer->stop);
  tycho_stream_release(timer->stream);
  free(timer);
}
