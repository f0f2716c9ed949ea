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
  Replay *replay;
  Work work;
  Access *accesses;
  Flow flow;
  List slot_pages;
  Recording recording;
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

static void add_accesses(tycho_graph *graph, const Held *held) {
  Work *work = &graph->work;
  Access *accesses = graph->accesses + work->access_count;
  for (size_t i = 0; i < held->uses.count; i++) {
    const Use *use = &held->uses.items[i];
    accesses[i] = (Access){held->storage, use->extent, use->writes, held->pinned, .layout = NULL};
  }
  size_t count = merge_ranges(accesses, held->uses.count);
  work->access_count += count;
  if (count > work->most_per_storage) work->most_per_storage = count;
}

static tycho_status list_accesses(tycho_graph *graph) {
  const List *all = &graph->recording.holdings.all;
  size_t count = 0;
  for (size_t i = 0; i < all->count; i++) count += ((const Held *)all->items[i])->uses.count;
  graph->work.accesses = graph->accesses = calloc(count + 1, sizeof(Access));
  if (!graph->accesses) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i < all->count; i++) add_accesses(graph, all->items[i]);
  return TYCHO_OK;
}

static tycho_status make_replay(Replay **replay, Capture *capture) {
  Recording *recording = &capture->recording;
  if (!recording->device) return TYCHO_OK;
  core_lock();
  tycho_status status = native_graph_add_last(&capture->native, recording);
  core_unlock();
  tycho_status finished = native_graph_finish(&capture->native, recording->device, status ? NULL : replay);
  return status ? status : finished;
}

static void retain_graph(const void *graph) {
  tycho_graph_retain((tycho_graph *)graph);
}

static void release_graph(const void *graph) {
  tycho_graph_release((tycho_graph *)graph);
}

static tycho_status build(tycho_graph **graph, Capture *capture) {
  static const TaskType TYPE = {.retain = retain_graph, .release = release_graph};
  Replay *replay = NULL;
  tycho_graph *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  tycho_status status = make_replay(&replay, capture);
  *result = (tycho_graph){.references = 1,
                          .replay = replay,
                          .work = {.launch = launch_graph,
                                   .task = result,
                                   .may_fault = capture->flow.slots != 0,
                                   .name = "graph",
                                   .type = &TYPE},
                          .flow = capture->flow,
                          .slot_pages = capture->slot_pages,
                          .recording = capture->recording};
  capture->flow = (Flow){0};
  capture->slot_pages = (List){0};
  capture->recording = (Recording){0};
  if (result->recording.device) device_count_object(result->recording.device, 1);
  if (!status) status = recording_finish(&result->recording);
  if (!status) status = list_accesses(result);
  if (status) tycho_graph_release(result);
  *graph = status ? NULL : result;
  return status;
}

tycho_status tycho_capture_begin(void) {
  return capture_enter(NULL);
}

static bool is_among(const Held *held, const tycho_array *const *arrays, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (arrays[i] && arrays[i]->view.storage == held->storage) return true;
  }
  return false;
}

bool tycho_capture_has_other_results(const tycho_array *const *known, size_t count) {
  const Capture *capture = current_capture();
  const List *made = capture ? &capture->recording.holdings.temporaries : &(List){0};
  for (size_t i = 0; i < made->count; i++) {
    const Held *held = made->items[i];
    if (held->buffer && buffer_is_held(held->buffer) && !is_among(held, known, count)) return true;
  }
  return false;
}

tycho_status tycho_capture_end(tycho_graph **graph) {
  if (!current_capture() || is_recording_program()) return FAIL(ARGUMENT, "this thread has begun no capture");
  Capture *capture = capture_leave();
  tycho_status status = graph ? build(graph, capture) : TYCHO_OK;
  capture_free(capture);
  lent_return_some();
  return status;
}

tycho_graph *tycho_graph_retain(tycho_graph *graph) {
  references_add(&graph->references);
  return graph;
}

void tycho_graph_release(tycho_graph *graph) {
  if (!graph || !references_drop(&graph->references)) return;
  tycho_device *device = graph->recording.device;
  if (device)
    device_end_object(device, graph->replay ? device->backend->replay_destroy(graph->replay) : TYCHO_OK);
  recording_release(&graph->recording);
  free(graph->accesses);
  free(graph->flow.entries);
  list_free(&graph->slot_pages);
  free(graph);
}

tycho_device *tycho_graph_device(const tycho_graph *graph) {
  return graph->recording.device;
}

tycho_fusion_info tycho_graph_get_info(const tycho_graph *graph) {
  return graph->recording.info;
}

__attribute__((flatten, hot)) tycho_status tycho_graph_launch(tycho_stream *stream, tycho_graph *graph) {
  REQUIRE(graph);
  const Recording *recording = &graph->recording;
  if (!recording->device) return TYCHO_OK;
  TRY(stream_or_default(&stream, recording->device));
  TRY(stream_check_device(stream, recording->device, "the graph is on"));
  const Storage *moved = recording_find_moved(recording);
  if (moved) {
    return FAIL(ARGUMENT,
                "an array that the graph captured has been resized past its %zu bytes; capture again",
                storage_size(moved));
  }
  TRY(stream_await_events(stream, recording));
  TRY(submit_graph(stream, &graph->work, &graph->flow));
  stream_record_events(stream, recording);
  return TYCHO_OK;
}
