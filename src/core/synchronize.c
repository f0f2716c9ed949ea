// Waiting for, and querying, devices, streams and events.
#include "core/synchronize.h"

#include "base/status.h"
#include "core/event.h"
#include "core/faults.h"
#include "core/lent.h"
#include "core/lock.h"
#include "core/spans.h"
#include "tycho/graph.h"
#include "tycho/interrupt.h"

tycho_status tycho_device_synchronize(tycho_device *device) {
  REQUIRE(device);
  TRY(tycho_capture_refuse("waiting for a device"));
  Span *span = span_open_block("wait", (Stamp){0});
  core_lock();
  tycho_status status = device_report(device);
  if (!status) status = timelines_finish(device);
  core_unlock();
  if (!status && device->backend->device_synchronize)
    status = device->backend->device_synchronize(device->index);
  core_lock();
  if (!span_close(span, status)) status = faults_report_device(device);
  core_unlock();
  lent_return_all();
  return status;
}

void tycho_device_drain(tycho_device *device) {
  if (!device) return;
  // The caller is about to free what the work uses, so nothing may cut this wait short.
  tycho_interrupt_check check = tycho_interrupt_check_exchange(NULL);
  core_lock();
  device_defer_error(device, timelines_finish(device));
  core_unlock();
  tycho_interrupt_check_exchange(&check);
  lent_return_all();
}

// Goes to the native queue, which may also hold work that Tycho has not seen. Blocks if `idle` is NULL.
static tycho_status observe_stream(tycho_stream *stream, bool *idle, bool reports_faults) {
  TRY(tycho_capture_refuse(idle ? "querying a stream" : "waiting for a stream"));
  const Backend *backend = stream->device->backend;
  core_lock();
  tycho_status status = device_report(stream->device);
  Stamp latest = timeline_latest(stream->timeline);
  // The next ticket is this stream's own, even if it has had no work yet.
  Span *span = idle ? NULL : span_open_block("wait", (Stamp){latest.timeline, latest.ticket + 1});
  core_unlock();
  if (!status)
    status = idle ? backend->queue_query(stream->queue, idle) : backend->queue_synchronize(stream->queue);
  if (span_close(span, status) || (idle && !*idle)) return status;
  core_lock();
  notifier_check(stream->notifier);
  stamp_note_ended(latest, NULL);
  if (reports_faults) status = faults_report(latest, &stream->timeline->seen);
  core_unlock();
  lent_return_all();
  return status;
}

tycho_status stream_finish(tycho_stream *stream) {
  return observe_stream(stream, NULL, false);
}

tycho_status tycho_stream_synchronize(tycho_stream *stream) {
  REQUIRE(stream);
  return observe_stream(stream, NULL, true);
}

tycho_status tycho_stream_query(tycho_stream *stream, bool *idle) {
  REQUIRE(stream);
  REQUIRE(idle);
  return observe_stream(stream, idle, true);
}

// Blocks if `done` is NULL.
static tycho_status observe_event(tycho_event *event, bool *done, bool reports_faults) {
  TRY(tycho_capture_refuse(done ? "querying an event" : "waiting for an event"));
  const Backend *backend = event->device->backend;
  core_lock();
  tycho_status status = device_report(event->device);
  uint64_t recordings = event->recordings;
  Span *span = done ? NULL : span_open_block("wait", event->stamp);
  core_unlock();
  if (!status)
    status = done ? backend->fence_query(event->fence, done) : backend->fence_synchronize(event->fence);
  if (span_close(span, status) || (done && !*done)) return status;
  core_lock();
  notifier_check(event->notifier);
  if (event->stamp.timeline && event->recordings == recordings) {
    stamp_note_ended(event->stamp, &event->seen);
    if (reports_faults) status = faults_report(event->stamp, &event->seen);
  }
  core_unlock();
  lent_return_all();
  return status;
}

tycho_status event_finish(tycho_event *event) {
  return observe_event(event, NULL, false);
}

tycho_status tycho_event_synchronize(tycho_event *event) {
  REQUIRE(event);
  return observe_event(event, NULL, true);
}

tycho_status tycho_event_query(tycho_event *event, bool *done) {
  REQUIRE(event);
  REQUIRE(done);
  return observe_event(event, done, true);
}

static tycho_status check_timed(const tycho_event *event, const char *name) {
  core_lock();
  bool recorded = event->stamp.timeline, follows_graph = event->follows_graph;
  core_unlock();
  if (!recorded) return FAIL(ARGUMENT, "the %s event was never recorded", name);
  if (!follows_graph) return TYCHO_OK;
  return FAIL(ARGUMENT, "the %s event was recorded by a graph, and tells no time; record around the launch",
              name);
}

tycho_status tycho_event_elapsed_ms(double *ms, tycho_event *start, tycho_event *stop) {
  REQUIRE(ms);
  REQUIRE(start);
  REQUIRE(stop);
  if (start->device != stop->device) {
    return FAIL(ARGUMENT, "the events must be on one device, got %s and %s", start->device->id,
                stop->device->id);
  }
  TRY(tycho_capture_refuse("timing"));
  TRY(check_timed(start, "start"));
  TRY(check_timed(stop, "stop"));
  TRY(event_finish(start));
  TRY(event_finish(stop));
  return start->device->backend->fence_elapsed_ms(start->fence, stop->fence, ms);
}
