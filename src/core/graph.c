// What a capture becomes: the backend's graph, and the accesses with which each launch is submitted.
#include "tycho/graph.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/capture.h"
#include "core/event.h"
#include "core/faults.h"
#include "core/lent.h"
#include "core/lock.h"

struct tycho_graph {
  References references;
  tycho_device *device;
  Replay *replay;
  Work work;
  Access *accesses;  // each with a reference to its storage
  List movable;      // the storage whose owner, if it has one, had not moved away when it was captured
  List fault_slots;
  List awaited, recorded;  // events, each with a reference
};

typedef struct GraphLaunch {
  const tycho_graph *graph;
  const tycho_stream *stream;
} GraphLaunch;

static tycho_status launch_graph(const Launch *launch, const void *task) {
  const GraphLaunch *self = task;
  const tycho_graph *graph = self->graph;
  if (launch->recorder) return launch->backend->recorder_include(launch->recorder, graph->replay);
  for (size_t i = 0; i < graph->fault_slots.count; i++) {
    TRY(faults_watch(self->stream, graph->fault_slots.items[i], false));
  }
  return launch->backend->replay_launch(launch->queue, graph->replay);
}

// By address, and writes first.
static int compare_accesses(const void *a, const void *b) {
  const Access *first = a, *second = b;
  if (first->extent.begin == second->extent.begin) return second->writes - first->writes;
  return first->extent.begin < second->extent.begin ? -1 : 1;
}

// Joins the ranges of one kind that touch, and drops those that a write covers. That orders a launch just the
// same, and its cost grows with the square of a storage's accesses. Returns how many are left.
static size_t condense(Access *accesses, size_t count) {
  qsort(accesses, count, sizeof *accesses, compare_accesses);
  Access *read = NULL, *written = NULL;
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    Access next = accesses[i], **latest = next.writes ? &written : &read;
    if (written && extent_contains(written->extent, next.extent)) continue;
    if (!*latest || (*latest)->extent.end < next.extent.begin) {
      *latest = &accesses[kept++];
      **latest = next;
    } else if ((*latest)->extent.end < next.extent.end) {
      (*latest)->extent.end = next.extent.end;
    }
  }
  return kept;
}

static tycho_status take_storage(tycho_graph *graph, const Held *held) {
  if (!held->uses.count) return TYCHO_OK;
  Work *work = &graph->work;
  Access *accesses = graph->accesses + work->access_count;
  for (size_t i = 0; i < held->uses.count; i++) {
    const Use *use = &held->uses.items[i];
    accesses[i] = (Access){held->storage, use->extent, use->writes, held->pinned, NULL};
  }
  size_t count = condense(accesses, held->uses.count);
  for (size_t i = 0; i < count; i++) references_add(&held->storage->references);
  work->access_count += count;
  if (count > work->most_per_storage) work->most_per_storage = count;
  if (held->storage->is_fault_slot) return list_append(&graph->fault_slots, held->storage);
  return held->was_moved ? TYCHO_OK : list_append(&graph->movable, held->storage);
}

static tycho_status take_event(List *events, tycho_event *event) {
  TRY(list_append(events, event));
  tycho_event_retain(event);
  return TYCHO_OK;
}

static tycho_status take_over(tycho_graph *graph, const Capture *capture) {
  const List *all = &capture->holdings.all;
  size_t count = 0;
  for (size_t i = 0; i < all->count; i++) count += ((const Held *)all->items[i])->uses.count;
  graph->work.accesses = graph->accesses = calloc(count + 1, sizeof(Access));
  if (!graph->accesses) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i < all->count; i++) TRY(take_storage(graph, all->items[i]));
  for (size_t i = 0; i < capture->event_uses.count; i++) {
    const EventUse *use = capture->event_uses.items[i];
    if (use->awaited) TRY(take_event(&graph->awaited, use->event));
    if (use->recorded.timeline) TRY(take_event(&graph->recorded, use->event));
  }
  return TYCHO_OK;
}

// The empty step brings out the work that the recorder has held back.
static tycho_status finish_recording(const Capture *capture, Replay **replay) {
  if (!capture->device) return TYCHO_OK;
  const Backend *backend = capture->device->backend;
  core_lock();
  tycho_status status = replay ? backend->recorder_step(capture->recorder, 0, 0) : TYCHO_OK;
  core_unlock();
  tycho_status finished = backend->recorder_finish(capture->recorder, status ? NULL : replay);
  return status ? status : finished;
}

static tycho_status build(tycho_graph **graph, const Capture *capture) {
  tycho_graph *result = malloc(sizeof *result);
  if (!result) {
    (void)finish_recording(capture, NULL);
    return OUT_OF_HOST_MEMORY();
  }
  *result = (tycho_graph){
      .references = 1, .device = capture->device, .work = {.launch = launch_graph, .name = "graph"}};
  if (result->device) device_count_object(result->device, 1);
  tycho_status status = finish_recording(capture, &result->replay);
  if (!status) status = take_over(result, capture);
  if (status) tycho_graph_release(result);
  *graph = status ? NULL : result;
  return status;
}

tycho_status tycho_capture_end(tycho_graph **graph) {
  if (!current_capture()) return FAIL(ARGUMENT, "this thread has begun no capture");
  Capture *capture = capture_leave();
  tycho_status status = graph ? build(graph, capture) : finish_recording(capture, NULL);
  capture_free(capture);
  lent_return_some();
  return status;
}

tycho_graph *tycho_graph_retain(tycho_graph *graph) {
  references_add(&graph->references);
  return graph;
}

static void release_events(List *events) {
  for (size_t i = 0; i < events->count; i++) tycho_event_release(events->items[i]);
  free(events->items);
}

void tycho_graph_release(tycho_graph *graph) {
  if (!graph || !references_drop(&graph->references)) return;
  tycho_device *device = graph->device;
  core_lock();
  if (graph->replay) device_park(device, device->backend->replay_destroy(graph->replay));
  if (device) device->live_objects--;
  core_unlock();
  for (size_t i = 0; i < graph->work.access_count; i++) storage_release(graph->accesses[i].storage);
  release_events(&graph->awaited);
  release_events(&graph->recorded);
  free(graph->accesses);
  free(graph->movable.items);
  free(graph->fault_slots.items);
  free(graph);
}

tycho_device *tycho_graph_device(const tycho_graph *graph) {
  return graph->device;
}

static tycho_status check_launch(const tycho_stream *stream, const tycho_graph *graph) {
  TRY(stream_check_device(stream, graph->device, "the graph is on"));
  for (size_t i = 0; i < graph->movable.count; i++) {
    const Storage *storage = graph->movable.items[i];
    if (!atomic_load_explicit(&storage->moved, memory_order_relaxed)) continue;
    return FAIL(ARGUMENT,
                "an array that the graph captured has been resized past its %zu bytes; capture again",
                (size_t)(storage->extent.end - storage->extent.begin));
  }
  return TYCHO_OK;
}

__attribute__((flatten, hot)) tycho_status tycho_graph_launch(tycho_stream *stream, tycho_graph *graph) {
  REQUIRE(graph);
  if (!graph->device) return TYCHO_OK;
  TRY(stream_or_default(&stream, graph->device));
  TRY(check_launch(stream, graph));
  for (size_t i = 0; i < graph->awaited.count; i++)
    TRY(tycho_stream_wait_event(stream, graph->awaited.items[i]));
  Work work = graph->work;
  work.task = &(GraphLaunch){graph, stream};
  TRY(submit(stream, &work));
  for (size_t i = 0; i < graph->recorded.count; i++) event_follow_graph(stream, graph->recorded.items[i]);
  return TYCHO_OK;
}
