// Automatic ordering between streams.
#include "core/submit.h"

#include "base/status.h"
#include "core/capture.h"
#include "core/flow.h"
#include "core/lock.h"
#include "core/placeholder.h"
#include "core/spans.h"
#include "core/workspace.h"

Access access_to(const View *view, bool writes) {
  Extent extent = layout_extent(&view->layout);
  if (extent.begin == extent.end) return (Access){0};
  return (Access){view->storage, extent, writes, view->space == TYCHO_SPACE_HOST, .layout = &view->layout};
}

static bool find_conflict(Stamp *conflict, const Timeline *timeline, const Work *work) {
  for (const Access *access = work->accesses; access < work->accesses + work->access_count; access++) {
    if (!access->storage) continue;
    if (uses_find_conflict(conflict, &access->storage->uses, timeline, access->extent, access->writes))
      return true;
  }
  return false;
}

// The state of a warm loop, in which `prepare` would do nothing.
static bool is_prepared(const tycho_stream *stream, const Work *work) {
  if (stream->device->deferred || !workspace_holds(stream, work->workspace)) return false;
  for (const Access *access = work->accesses; access < work->accesses + work->access_count; access++) {
    const Storage *storage = access->storage;
    if (!storage) continue;
    if (storage->taints || storage->is_placeholder ||
        !uses_are_ready(&storage->uses, stream->timeline, work_room(work)))
      return false;
  }
  return true;
}

static tycho_status make_room(const Work *work) {
  for (size_t i = 0; i < work->access_count; i++) {
    Storage *storage = work->accesses[i].storage;
    if (storage && storage->is_placeholder) return placeholder_refuse(storage);
    if (storage) TRY(uses_reserve(&storage->uses, work_room(work)));
  }
  return TYCHO_OK;
}

static bool touches_taints(const Work *work) {
  for (size_t i = 0; i < work->access_count; i++) {
    if (work->accesses[i].storage && work->accesses[i].storage->taints) return true;
  }
  return false;
}

// `flow` is NULL for work of one step. A verdict with a slot waits for the ticket that the work will take.
static tycho_status pass_taints(Timeline *timeline, const Work *work, const Flow *flow, const Slots *slots) {
  static Flow step;
  if (!flow) {
    step.count = step.slots = 0;
    TRY(flow_add_work(&step, work));
  }
  TRY(faults_settle(timeline));
  return flow_run(flow ? flow : &step, (Stamp){timeline, timeline->queued + (slots != NULL)}, slots);
}

// Does all that can fail before the launch. Two of its steps may let go of the lock, so it looks afresh
// after each wait.
__attribute__((noinline)) static tycho_status prepare(tycho_stream *stream, const Work *work,
                                                      const Flow *flow, const Slots *slots) {
  TRY(device_report(stream->device));
  for (Stamp conflict;; stream->inserted_waits++) {
    TRY(workspace_reserve(stream, work->workspace));
    if (!find_conflict(&conflict, stream->timeline, work)) break;
    if (current_profile()) TRY(stamp_round_up(&conflict));
    Span *span = span_open_wait(stream->timeline, conflict, TYCHO_SPAN_INSERTED_WAIT);
    TRY(span_close(span, timeline_wait(stream->timeline, conflict)));
  }
  TRY(make_room(work));
  return slots || touches_taints(work) ? pass_taints(stream->timeline, work, flow, slots) : TYCHO_OK;
}

// Gives the work its ticket. It is `open` if the caller has yet to queue it.
static void record_uses(const tycho_stream *stream, const Work *work, bool open) {
  Timeline *timeline = stream->timeline;
  timeline->queued++;
  timeline->open = open;
  if (stream->notifier) notifier_arm(stream->notifier);
  Stamp stamp = timeline_latest(timeline);
  bool pinned = false;
  for (const Access *access = work->accesses; access < work->accesses + work->access_count; access++) {
    pinned |= access->pinned;
    if (!access->storage) continue;
    uses_add(&access->storage->uses, (Use){stamp, access->extent, access->writes});
    access->storage->reads += !access->writes;
    access->storage->writes += access->writes;
  }
  // A fence right behind the work lets others wait for it and for nothing later. While a device has one
  // stream, nothing else waits for its work, so the fence is left out. If this fails, the fence is recorded
  // when it is needed.
  if (!open && (pinned || stream->device->stream_count > 1)) (void)timeline_mark(timeline);
}

static tycho_status queue_work(tycho_stream *stream, const Work *work, const Flow *flow, const Slots *slots,
                               bool profiled) {
  Timeline *timeline = stream->timeline;
  // A stream that gets nothing but declared work would otherwise never be seen to end any.
  if (timeline->open && !work->launch) TRY(timeline_mark_earlier(timeline));
  if (slots || !is_prepared(stream, work)) TRY(prepare(stream, work, flow, slots));
  if (work->launch) {
    Launch launch = {.backend = stream->device->backend, .queue = stream->queue};
    if (work->workspace) launch.workspace = stream->workspace->block->data;
    if (slots) launch.fault = slots->first;
    if (profiled) span_open_work(timeline, work);
    tycho_status status = work->launch(&launch, work->task);
    if (profiled) span_close_work(timeline, work, !status);
    TRY(status);
  }
  record_uses(stream, work, !work->launch);
  return TYCHO_OK;
}

__attribute__((noinline)) static tycho_status submit_unusual(tycho_stream *stream, const Work *work,
                                                             const Flow *flow) {
  Capture *capture = current_capture();
  if (capture) return capture_submit(capture, stream, work, flow);
  if (!work->may_fault) return queue_work(stream, work, flow, NULL, current_profile());
  Slots slots;
  TRY(slots_take(&slots, stream, flow ? flow->slots : 1));
  tycho_status status = queue_work(stream, work, flow, &slots, current_profile());
  if (status) stream->timeline->queued++;  // a verdict may be waiting for this ticket
  storage_drop(slots.page);
  return status;
}

static inline tycho_status submit_flow(tycho_stream *stream, const Work *work, const Flow *flow) {
  core_lock();
  bool unusual = work->may_fault || current_capture() || current_profile();
  tycho_status status =
      unusual ? submit_unusual(stream, work, flow) : queue_work(stream, work, flow, NULL, false);
  core_unlock();
  stream_throttle(stream);
  return status;
}

tycho_status submit(tycho_stream *stream, const Work *work) {
  return submit_flow(stream, work, NULL);
}

tycho_status submit_graph(tycho_stream *stream, const Work *work, const Flow *flow) {
  return submit_flow(stream, work, flow);
}

__attribute__((noinline)) static tycho_status record_step(const tycho_stream *stream, const Work *work) {
  if (!is_recording_program()) return capture_submit(current_capture(), stream, work, NULL);
  return FAIL(
      UNSUPPORTED,
      "foreign code cannot be captured in a compiled function, since its work cannot be moved to other "
      "arrays; call it outside the function, or use tycho.capture");
}

// While a call is open, each step goes to the native graph at once, and includes all that is queued until the
// next one starts.
__attribute__((noinline)) static tycho_status open_call(Capture *capture, const tycho_stream *stream,
                                                        const Work *work) {
  capture->open_calls++;
  tycho_status status = record_step(stream, work);
  if (status) capture->open_calls--;
  return status;
}

tycho_status submit_begin(tycho_stream *stream, void **native, const Work *work) {
  TRY(device_check(stream->device));
  Capture *capture = current_capture();
  core_lock();
  tycho_status status = capture                     ? open_call(capture, stream, work)
                        : is_prepared(stream, work) ? TYCHO_OK
                                                    : prepare(stream, work, NULL, NULL);
  if (!status && !capture && current_profile()) span_open_work(stream->timeline, work);
  core_unlock();
  void *queue = capture ? capture->native.queue.native : stream->queue.native;
  if (!status) *native = queue ? queue : LEGACY_STREAM;
  return status;
}

void submit_end(tycho_stream *stream, const Work *work) {
  Capture *capture = current_capture();
  if (capture && capture->open_calls) capture->open_calls--;
  if (current_profile()) {
    core_lock();
    span_close_work(stream->timeline, work, true);
    core_unlock();
  }
  submit_declare(stream, work->accesses, work->access_count);
}

void submit_declare(tycho_stream *stream, const Access *accesses, size_t count) {
  Work work = {.accesses = accesses, .access_count = count};
  bool captured = current_capture();
  core_lock();
  tycho_status status = captured ? record_step(stream, &work) : make_room(&work);
  if (!status && !captured) record_uses(stream, &work, false);
  device_defer_error(stream->device, status);
  core_unlock();
}
