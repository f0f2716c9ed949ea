// Recording events, and waits between streams.
#include "core/ordering.h"

#include "base/status.h"
#include "core/capture.h"
#include "core/event.h"
#include "core/lock.h"
#include "core/spans.h"
#include "core/synchronize.h"

static tycho_status record(tycho_stream *stream, tycho_event *event, bool follows_graph) {
  Capture *capture = current_capture();
  if (capture) return capture_record_event(capture, stream, event);
  event->recordings++;
  event->follows_graph = follows_graph;
  // Knowing too little is safe, so the clock is emptied first and filled last.
  for (int id = 0; id < event->seen.length; id++) event->seen.tickets[id] = 0;
  TRY(stream->device->backend->fence_record(event->fence, stream->queue));
  notifier_arm(event->notifier);
  event->stamp = timeline_latest(stream->timeline);
  (void)clock_merge(&event->seen, &stream->timeline->seen);
  return TYCHO_OK;
}

tycho_status tycho_event_record(tycho_stream *stream, tycho_event *event) {
  REQUIRE(event);
  TRY(stream_or_default(&stream, event->device));
  TRY(stream_check_device(stream, event->device, "the event is on"));
  core_lock();
  tycho_status status = record(stream, event, false);
  core_unlock();
  stream_throttle(stream);
  return status;
}

void stream_record_events(tycho_stream *stream, const Recording *recording) {
  for (size_t i = 0; i < recording->event_uses.count; i++) {
    const EventUse *use = recording->event_uses.items[i];
    if (!use->recorded.timeline || use->event->references == 1) continue;
    core_lock();
    device_defer_error(stream->device, record(stream, use->event, true));
    core_unlock();
  }
}

tycho_status tycho_stream_wait_event(tycho_stream *stream, tycho_event *event) {
  REQUIRE(stream);
  REQUIRE(event);
  if (stream->device->backend != event->device->backend) return event_finish(event);
  core_lock();
  Capture *capture = current_capture();
  tycho_status status = TYCHO_OK;
  if (capture) {
    status = capture_wait_event(capture, stream, event);
  } else if (event->stamp.timeline) {
    Span *span = span_open_wait(stream->timeline, event->stamp, TYCHO_SPAN_REQUESTED_WAIT);
    status =
        span_close(span, timeline_wait_fence(stream->timeline, event->fence, event->stamp, &event->seen));
    notifier_arm(stream->notifier);
  }
  core_unlock();
  stream_throttle(stream);
  return status;
}

tycho_status stream_await_events(tycho_stream *stream, const Recording *recording) {
  for (size_t i = 0; i < recording->event_uses.count; i++) {
    const EventUse *use = recording->event_uses.items[i];
    if (use->awaited) TRY(tycho_stream_wait_event(stream, use->event));
  }
  return TYCHO_OK;
}

static tycho_status wait_stream(tycho_stream *stream, tycho_stream *other, tycho_span_kind kind) {
  other->timeline->queued++;  // a ticket for whatever was queued natively since the last one
  Stamp latest = timeline_latest(other->timeline);
  Span *span = span_open_wait(stream->timeline, latest, kind);
  tycho_status status = span_close(span, timeline_wait(stream->timeline, latest));
  notifier_arm(stream->notifier);
  return status;
}

__attribute__((noinline)) tycho_status stream_insert_wait(tycho_stream *stream, tycho_stream *other) {
  core_lock();
  tycho_status status = wait_stream(stream, other, TYCHO_SPAN_INSERTED_WAIT);
  core_unlock();
  return status;
}

tycho_status tycho_stream_wait_stream(tycho_stream *stream, tycho_stream *other) {
  REQUIRE(stream);
  REQUIRE(other);
  core_lock();
  Capture *capture = current_capture();
  tycho_status status = capture ? capture_wait_stream(capture, stream, other)
                                : wait_stream(stream, other, TYCHO_SPAN_REQUESTED_WAIT);
  core_unlock();
  stream_throttle(stream);
  return status;
}
