// Running the passes over a capture's steps, and launching the kernels into a recorder.
#include "core/native_graph.h"

#include <stdlib.h>

#include "core/lock.h"
#include "core/placeholder.h"
#include "core/workspace.h"
#include "graph/passes.h"

tycho_status lane_reserve_workspace(Lane *lane, tycho_device *device, size_t size) {
  if (size <= (lane->workspace ? storage_size(lane->workspace) : 0)) return TYCHO_OK;
  Storage *larger = NULL;
  TRY(device_allocate(&larger, device, TYCHO_SPACE_DEVICE, size, lane->of, false));
  storage_drop(lane->workspace);
  lane->workspace = larger;
  return TYCHO_OK;
}

static void find_temporaries(Steps steps) {
  for (size_t at = 0; at < steps.count; at++) {
    const Step *step = steps.items[at];
    for (size_t i = 0; i < step->access_count; i++) {
      Buffer *buffer = step->accesses[i].buffer;
      if (buffer->role == BUFFER_RESULT && !buffer->is_fixed && !buffer_is_held(buffer))
        buffer->role = BUFFER_TEMPORARY;
    }
  }
}

static tycho_status choose(Recording *recording, Steps steps) {
  return choose_kernels(&recording->list, steps,
                        (Target){recording->device->backend, recording->device->index});
}

// Temporaries that took over each other's memory during the capture would seem to conflict. So for the passes
// each gets addresses of its own, and the memory goes back to the pool. The flow keeps naming the storage.
static void separate_temporaries(Recording *recording, uintptr_t *addresses) {
  const List *buffers = &recording->list.buffers;
  uintptr_t next = FIRST_PLACEHOLDER;
  for (size_t i = 0; i < buffers->count; i++) {
    const Buffer *buffer = buffers->items[i];
    if (buffer->role != BUFFER_TEMPORARY) continue;
    addresses[i] = next;
    next += placeholder_span(buffer->extent.end - buffer->extent.begin);
    Held *held = buffer->owner;
    if (held->buffer == buffer && storage_hollow(held->storage)) held->uses.count = 0;
  }
  step_list_move(&recording->list, addresses);
}

static tycho_status find_home_address(uintptr_t *address, Recording *recording, const Buffer *home,
                                      const Lane *lane) {
  Storage *storage = ((Held *)home->owner)->storage;
  bool is_new = home->role == BUFFER_TEMPORARY;
  if (is_new)
    TRY(device_allocate(&storage, recording->device, TYCHO_SPACE_DEVICE, home->size, lane->of, false));
  *address = storage->extent.begin;
  tycho_status status = holdings_add_scratch(&recording->holdings, storage);
  if (is_new) storage_drop(storage);
  return status;
}

static tycho_status place_temporaries(Recording *recording, uintptr_t *addresses, const Lane *lane) {
  const List *buffers = &recording->list.buffers;
  for (size_t i = 0; i < buffers->count; i++) addresses[i] = 0;
  for (size_t i = 0; i < buffers->count; i++) {
    const Buffer *buffer = buffers->items[i], *home = buffer->home;
    if (buffer->role != BUFFER_TEMPORARY || !home) continue;
    if (!addresses[home->index]) TRY(find_home_address(&addresses[home->index], recording, home, lane));
    addresses[i] = addresses[home->index];
  }
  step_list_move(&recording->list, addresses);
  return TYCHO_OK;
}

static tycho_status choose_and_place(Recording *recording, const Lane *lane) {
  uintptr_t *addresses = calloc(recording->list.buffers.count + 1, sizeof *addresses);
  if (!addresses) return OUT_OF_HOST_MEMORY();
  separate_temporaries(recording, addresses);
  tycho_status status = choose(recording, steps_from(&recording->list, 0));
  if (!status) status = plan_memory(&recording->list);
  if (!status) status = place_temporaries(recording, addresses, lane);
  free(addresses);
  return status;
}

// Sharing memory between lanes would take waits that the program has not asked for.
static bool may_move_temporaries(const NativeGraph *graph, const Recording *recording) {
  const List *buffers = &recording->list.buffers;
  for (size_t i = 0; i < buffers->count; i++) {
    const Buffer *buffer = buffers->items[i];
    if (buffer->role != BUFFER_OUTER && buffer->is_fixed) return false;
  }
  return graph->added == 0 && graph->lanes.count == 1;
}

// A wait for a step is one for all of its lane up to it, and the kernels of those steps may come in another
// order. None comes after a later wait.
static void settle_before(NativeGraph *graph, const Recording *recording, const Step *wait) {
  for (; graph->settled + 1 < wait->number; graph->settled++) {
    Step *step = recording->list.steps.items[graph->settled];
    Lane *lane = graph->lanes.items[step->lane];
    if (step->kernel && step->kernel->node > lane->settled) lane->settled = step->kernel->node;
    step->node = lane->settled;
  }
}

// A kernel can overlap only with the one that the queue has just taken, so a chain is one step of the
// recorder.
static tycho_status add_kernel(NativeGraph *graph, Recording *recording, Step *kernel) {
  const Backend *backend = recording->device->backend;
  Lane *lane = graph->lanes.items[kernel->lane];
  if (kernel->after) settle_before(graph, recording, kernel);
  if (kernel->chaining.link < LINK_OVERLAPS) {
    const Step *awaited = kernel->after ? recording->list.steps.items[kernel->after - 1] : NULL;
    TRY(backend->recorder_step(graph->recorder, lane->node, awaited ? awaited->node : 0));
    lane->node = ++graph->nodes;
  }
  kernel->node = lane->node;
  if (!kernel->launch) return TYCHO_OK;
  Launch launch = {backend, graph->queue, .fault = kernel->fault, .recorder = graph->recorder};
  if (kernel->workspace) {
    TRY(lane_reserve_workspace(lane, recording->device, kernel->workspace));
    TRY(holdings_add_scratch(&recording->holdings, lane->workspace));
    launch.workspace = lane->workspace->block->data;
  }
  return kernel_launch(&launch, kernel, kernel->task);
}

static tycho_status add_kernels(NativeGraph *graph, Recording *recording, Steps steps) {
  const tycho_device *device = recording->device;
  if (!graph->recorder) {
    core_unlock();
    tycho_status status = device->backend->recorder_create(&graph->recorder, &graph->queue, device->index);
    core_lock();
    TRY(status);
  }
  for (size_t at = 0; at < steps.count; at++) {
    Step *kernel = kernel_at(steps.items[at]);
    if (kernel) TRY(add_kernel(graph, recording, kernel));
  }
  return TYCHO_OK;
}

static tycho_status add(NativeGraph *graph, Recording *recording, bool is_last) {
  if (graph->has_failed) return FAIL(DEVICE, "the capture has lost some of its work to an earlier failure");
  Steps steps = steps_from(&recording->list, graph->added);
  find_temporaries(steps);
  bool moves = is_last && may_move_temporaries(graph, recording);
  tycho_status status = moves ? choose_and_place(recording, graph->lanes.items[0]) : choose(recording, steps);
  if (!status) status = add_kernels(graph, recording, steps);
  graph->added += steps.count;
  graph->has_failed = status != TYCHO_OK;
  return status;
}

tycho_status native_graph_add(NativeGraph *graph, Recording *recording) {
  return add(graph, recording, false);
}

tycho_status native_graph_add_last(NativeGraph *graph, Recording *recording) {
  return add(graph, recording, true);
}

tycho_status native_graph_finish(NativeGraph *graph, const tycho_device *device, Replay **replay) {
  tycho_status status =
      graph->recorder ? device->backend->recorder_finish(graph->recorder, replay) : TYCHO_OK;
  for (size_t i = 0; i < graph->lanes.count; i++) {
    Lane *lane = graph->lanes.items[i];
    storage_release(lane->workspace);
    free(lane->timeline.seen.tickets);
  }
  list_free(&graph->lanes);
  *graph = (NativeGraph){0};
  return status;
}
