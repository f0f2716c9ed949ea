// What a capture becomes: the backend's graph, and the accesses with which each launch is submitted.
#include "tycho/graph.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/capture.h"
#include "core/lent.h"
#include "core/lock.h"
#include "core/ordering.h"
#include "core/submit.h"

struct tycho_graph {
  References references;
  tycho_device *device;
  Replay *replay;
  Work work;
  Access *accesses;  // each with a reference to its storage
  List movable;      // the storage whose owner, if it has one, had not moved away when it was captured
  Flow flow;
  List slot_pages;
  List awaited, recorded;  // events, each with a reference
};

// The steps of every launch write to the same fault slots, so each launch moves what they hold to its own.
static tycho_status launch_graph(const Launch *launch, const void *task) {
  const tycho_graph *graph = task;
  const Backend *backend = launch->backend;
  TRY(launch->recorder ? backend->recorder_include(launch->recorder, graph->replay)
                       : backend->replay_launch(launch->queue, graph->replay));
  IndexFault *own = launch->fault;
  for (size_t i = 0; i < graph->slot_pages.count; i++) {
    const SlotPage *page = graph->slot_pages.items[i];
    if (!page->used) continue;
    TRY(backend->move_faults(launch->queue, own, page->slots, page->used));
    own += page->used;
  }
  return TYCHO_OK;
}

// By address, and writes first.
static int compare_accesses(const void *a, const void *b) {
  const Access *first = a, *second = b;
  if (first->extent.begin == second->extent.begin) return second->writes - first->writes;
  return first->extent.begin < second->extent.begin ? -1 : 1;
}

// Joins the ranges of one kind that touch, and drops those that a write covers. That orders a launch just the
// same, and its cost grows with the square of a storage's accesses. Returns how many are left.
static size_t merge_ranges(Access *accesses, size_t count) {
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
    accesses[i] = (Access){held->storage, use->extent, use->writes, held->pinned, .layout = NULL};
  }
  size_t count = merge_ranges(accesses, held->uses.count);
  for (size_t i = 0; i < count; i++) references_add(&held->storage->references);
  work->access_count += count;
  if (count > work->most_per_storage) work->most_per_storage = count;
  return held->was_moved ? TYCHO_OK : list_append(&graph->movable, held->storage);
}

static tycho_status take_event(List *events, tycho_event *event) {
  TRY(list_append(events, event));
  tycho_event_retain(event);
  return TYCHO_OK;
}

static tycho_status take_over(tycho_graph *graph, Capture *capture) {
  graph->flow = capture->flow;
  graph->slot_pages = capture->slot_pages;
  capture->flow = (Flow){0};
  capture->slot_pages = (List){0};
  graph->work.may_fault = graph->flow.slots != 0;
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

// The empty step flushes the kernel that the recorder holds back for fusion.
static tycho_status finish_recording(const Capture *capture, Replay **replay) {
  if (!capture->device) return TYCHO_OK;
  const Backend *backend = capture->device->backend;
  core_lock();
  tycho_status status = replay ? backend->recorder_step(capture->recorder, 0, 0) : TYCHO_OK;
  core_unlock();
  tycho_status finished = backend->recorder_finish(capture->recorder, status ? NULL : replay);
  return status ? status : finished;
}

static tycho_status build(tycho_graph **graph, Capture *capture) {
  tycho_graph *result = malloc(sizeof *result);
  if (!result) {
    (void)finish_recording(capture, NULL);
    return OUT_OF_HOST_MEMORY();
  }
  *result = (tycho_graph){.references = 1,
                          .device = capture->device,
                          .work = {.launch = launch_graph, .task = result, .name = "graph"}};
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
  if (device)
    device_end_object(device, graph->replay ? device->backend->replay_destroy(graph->replay) : TYCHO_OK);
  for (size_t i = 0; i < graph->work.access_count; i++) storage_release(graph->accesses[i].storage);
  release_events(&graph->awaited);
  release_events(&graph->recorded);
  free(graph->accesses);
  free(graph->movable.items);
  free(graph->flow.entries);
  list_free(&graph->slot_pages);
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
  TRY(submit_graph(stream, &graph->work, &graph->flow));
  for (size_t i = 0; i < graph->recorded.count; i++) event_follow_graph(stream, graph->recorded.items[i]);
  return TYCHO_OK;
}
