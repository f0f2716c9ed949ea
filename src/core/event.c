// Events. One remembers what its stream had waited for, so that waiting on it spares the automatic waits.
#include "core/event.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/capture.h"
#include "core/faults.h"
#include "core/lent.h"
#include "core/lock.h"
#include "core/spans.h"
#include "tycho/graph.h"

struct tycho_event {
  References references;
  tycho_device *device;
  Fence fence;

  // Under the core's lock:
  Stamp stamp;  // no timeline until it is recorded
  Clock seen;
  uint64_t recordings;
  bool follows_graph;
};

tycho_status tycho_event_create(tycho_event **event, tycho_device *device) {
  REQUIRE(event);
  REQUIRE(device);
  tycho_event *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (tycho_event){.references = 1, .device = device};
  tycho_status status = device->backend->fence_create(&result->fence, device->index, true);
  if (status) {
    free(result);
    return status;
  }
  device_count_object(device, 1);
  *event = result;
  return TYCHO_OK;
}

tycho_event *tycho_event_retain(tycho_event *event) {
  references_add(&event->references);
  return event;
}

void tycho_event_release(tycho_event *event) {
  if (!event || !references_drop(&event->references)) return;
  core_lock();
  device_park(event->device, event->device->backend->fence_destroy(event->fence));
  core_unlock();
  device_count_object(event->device, -1);
  free(event->seen.tickets);
  free(event);
}

tycho_device *tycho_event_device(const tycho_event *event) {
  return event->device;
}

static tycho_status record(tycho_stream *stream, tycho_event *event, bool follows_graph) {
  Capture *capture = current_capture();
  if (capture) return capture_record_event(capture, stream, event);
  event->recordings++;
  event->follows_graph = follows_graph;
  // Knowing too little is safe, so the clock is emptied first and filled last.
  for (int id = 0; id < event->seen.length; id++) event->seen.tickets[id] = 0;
  TRY(stream->device->backend->fence_record(event->fence, stream->queue));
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
  return status;
}

void event_follow_graph(tycho_stream *stream, tycho_event *event) {
  if (event->references == 1) return;
  core_lock();
  device_park(stream->device, record(stream, event, true));
  core_unlock();
}

// Blocks if `done` is NULL.
static tycho_status observe(tycho_event *event, bool *done) {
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
  if (event->stamp.timeline && event->recordings == recordings) stamp_note_ended(event->stamp, &event->seen);
  if (event->stamp.timeline) status = faults_report(event->device, event->stamp.timeline);
  core_unlock();
  lent_return_all();
  return status;
}

tycho_status tycho_event_synchronize(tycho_event *event) {
  REQUIRE(event);
  return observe(event, NULL);
}

tycho_status tycho_event_query(tycho_event *event, bool *done) {
  REQUIRE(event);
  REQUIRE(done);
  return observe(event, done);
}

tycho_status tycho_stream_wait_event(tycho_stream *stream, tycho_event *event) {
  REQUIRE(stream);
  REQUIRE(event);
  if (stream->device->backend != event->device->backend) return observe(event, NULL);
  core_lock();
  Capture *capture = current_capture();
  tycho_status status = TYCHO_OK;
  if (capture) {
    status = capture_wait_event(capture, stream, event);
  } else if (event->stamp.timeline) {
    Span *span = span_open_wait(stream->timeline, event->stamp, TYCHO_SPAN_REQUESTED_WAIT);
    status =
        span_close(span, timeline_wait_fence(stream->timeline, event->fence, event->stamp, &event->seen));
  }
  core_unlock();
  return status;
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
  TRY(observe(start, NULL));
  TRY(observe(stop, NULL));
  return start->device->backend->fence_elapsed_ms(start->fence, stop->fence, ms);
}
