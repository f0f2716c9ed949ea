// Lanes and steps.
#include "core/capture.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/lock.h"
#include "core/placeholder.h"
#include "core/workspace.h"

tycho_status capture_enter(struct tycho_program *program) {
  Capture *capture = calloc(1, sizeof *capture);
  if (!capture) return OUT_OF_HOST_MEMORY();
  capture->outer = current_capture();
  capture->program = program;
  set_current_capture(capture, program != NULL);
  return TYCHO_OK;
}

Capture *capture_leave(void) {
  Capture *capture = current_capture(), *outer = capture->outer;
  set_current_capture(outer, outer && outer->program);
  return capture;
}

void capture_free(Capture *capture) {
  (void)native_graph_finish(&capture->native, capture->recording.device, NULL);
  recording_release(&capture->recording);
  free(capture->flow.entries);
  list_free(&capture->slot_pages);
  free(capture);
}

static tycho_status find_lane(Lane **lane, Capture *capture, const tycho_stream *stream) {
  tycho_device *device = stream->device, **own = &capture->recording.device;
  TRY(device_check(device));
  if (!*own) *own = device;
  if (device != *own) {
    return FAIL(UNSUPPORTED, "a %s keeps to one device; it began on %s, and this work is on %s",
                capture->program ? "compiled function" : "capture", (*own)->id, device->id);
  }
  Lane **known = &capture->lane_of[capture->program ? 0 : stream->timeline->id];
  *lane = *known;
  if (*lane) return TYCHO_OK;
  *lane = *known = list_append_new(&capture->native.lanes, sizeof **lane);
  if (!*lane) return OUT_OF_HOST_MEMORY();
  (*lane)->of = stream->timeline;
  (*lane)->timeline.id = (int)capture->native.lanes.count - 1;
  return TYCHO_OK;
}

static tycho_status add_step(Capture *capture, Lane *lane, Step *model) {
  model->lane = lane->timeline.id;
  TRY(step_list_add(&capture->recording.list, model));
  lane->timeline.queued = capture->recording.list.steps.count;
  return TYCHO_OK;
}

// A wait is a step without a task.
static tycho_status lane_wait(Capture *capture, Lane *lane, Stamp stamp) {
  if (timeline_follows(&lane->timeline, stamp)) return TYCHO_OK;
  TRY(add_step(capture, lane, &(Step){.after = stamp.ticket}));
  return timeline_note_wait(&lane->timeline, stamp, NULL);
}

tycho_status capture_wait_stream(Capture *capture, const tycho_stream *stream, const tycho_stream *other) {
  Lane *lane = NULL, *awaited = NULL;
  TRY(find_lane(&lane, capture, stream));
  TRY(find_lane(&awaited, capture, other));
  return lane_wait(capture, lane, timeline_latest(&awaited->timeline));
}

static tycho_status find_event_use(EventUse **use, Capture *capture, tycho_event *event) {
  List *uses = &capture->recording.event_uses;
  for (size_t i = uses->count; i-- > 0;) {
    *use = uses->items[i];
    if ((*use)->event == event) return TYCHO_OK;
  }
  *use = list_append_new(uses, sizeof **use);
  if (!*use) return OUT_OF_HOST_MEMORY();
  (*use)->event = tycho_event_retain(event);
  return TYCHO_OK;
}

tycho_status capture_wait_event(Capture *capture, const tycho_stream *stream, tycho_event *event) {
  Lane *lane = NULL;
  EventUse *use = NULL;
  TRY(find_lane(&lane, capture, stream));
  TRY(find_event_use(&use, capture, event));
  use->awaited |= !use->recorded.timeline;
  return lane_wait(capture, lane, use->recorded);
}

tycho_status capture_record_event(Capture *capture, const tycho_stream *stream, tycho_event *event) {
  Lane *lane = NULL;
  EventUse *use = NULL;
  TRY(find_lane(&lane, capture, stream));
  TRY(find_event_use(&use, capture, event));
  use->recorded = timeline_latest(&lane->timeline);
  return TYCHO_OK;
}

static tycho_status add_buffer(Capture *capture, Held *held, BufferRole role, size_t size) {
  Buffer *buffer = step_list_add_buffer(&capture->recording.list, role, held->storage->extent, size);
  if (!buffer) return OUT_OF_HOST_MEMORY();
  buffer->owner = held;
  held->buffer = buffer;
  return TYCHO_OK;
}

// The last step that may have used a temporary which is to be reused. Where temporaries keep their memory to
// the end, aliasing prevents fusion, so the reuse of a small one is delayed for a few steps.
static uint64_t last_step_before_reuse(const Capture *capture, size_t size) {
  enum { LARGE = 4 << 20, DELAY = 10 };
  size_t steps = capture->recording.list.steps.count;
  return size >= LARGE ? steps : steps < DELAY ? 0 : steps - DELAY;
}

static tycho_status find_storage(Storage **storage, Capture *capture, const Lane *lane, Pool *pool,
                                 size_t size) {
  Holdings *holdings = &capture->recording.holdings;
  *storage =
      holdings_reuse(holdings, pool, size, 2 * size, &lane->timeline, last_step_before_reuse(capture, size));
  if (*storage) return TYCHO_OK;
  tycho_status status =
      device_allocate(storage, capture->recording.device, pool->space, size, lane->of, false);
  if (status == TYCHO_ERROR_MEMORY)
    *storage = holdings_reuse(holdings, pool, size, SIZE_MAX, &lane->timeline, UINT64_MAX);
  if (status) return *storage ? TYCHO_OK : status;
  Held *held = NULL;
  status = holdings_add(&held, holdings, *storage);
  if (!status) status = list_append(&holdings->temporaries, held);
  if (status) storage_drop(*storage);
  return status;
}

// Pinned memory is left where it is.
tycho_status capture_allocate(Capture *capture, const tycho_stream *stream, Storage **storage, Pool *pool,
                              size_t size) {
  Lane *lane = NULL;
  TRY(find_lane(&lane, capture, stream));
  TRY(find_storage(storage, capture, lane, pool, size));
  Held *held = holdings_find(&capture->recording.holdings, *storage);
  held->is_fresh = true;
  tycho_status status =
      add_buffer(capture, held, pool->space == TYCHO_SPACE_DEVICE ? BUFFER_RESULT : BUFFER_OUTER, size);
  if (status) storage_drop(*storage);
  return status;
}

void capture_fix_address(const Storage *storage) {
  for (const Capture *capture = current_capture(); capture; capture = capture->outer) {
    const Held *held = capture->program ? NULL : holdings_find(&capture->recording.holdings, storage);
    if (held && held->buffer) held->buffer->is_fixed = true;
  }
}

tycho_status capture_add_placeholder(Capture *capture, View *view, BufferRole role, size_t size,
                                     size_t remainder) {
  TRY(placeholder_create(&view->storage, size, remainder));
  Held *held = NULL;
  tycho_status status = holdings_add(&held, &capture->recording.holdings, view->storage);
  if (!status) status = add_buffer(capture, held, role, size);
  if (status) {
    storage_drop(view->storage);
    return status;
  }
  held->is_own_placeholder = true;
  held->device = view->device;
  held->buffer->is_pinned = view->space == TYCHO_SPACE_HOST;
  return TYCHO_OK;
}

static void describe_access(BufferAccess *described, Held *held, const Access *access) {
  Buffer *buffer = held->buffer;
  *described =
      (BufferAccess){buffer, access->extent, access->writes, access->updates, .has_layout = access->layout};
  if (access->layout) described->layout = *access->layout;
  size_t reach = access->extent.end - buffer->extent.begin;
  if (reach > buffer->size) buffer->size = reach;
  held->used = held->used.end ? extents_spanning(held->used, access->extent) : access->extent;
  held->pinned |= access->pinned;
}

// Holds the storage, orders the lane after the steps that conflict with the access, and adds it to the step.
static tycho_status prepare(Capture *capture, Lane *lane, Step *step, const Access *access, size_t room) {
  Storage *storage = access->storage;
  if (!storage) return TYCHO_OK;
  if (storage->is_placeholder && (!capture->program || storage->moved)) return placeholder_refuse(storage);
  Held *held = NULL;
  TRY(holdings_add(&held, &capture->recording.holdings, storage));
  if (!held->buffer) TRY(add_buffer(capture, held, BUFFER_OUTER, 0));
  describe_access(&step->accesses[step->access_count++], held, access);
  if (held->is_fresh) TRY(flow_add_reuse(&capture->flow, storage));
  held->is_fresh = false;
  Stamp conflict;
  while (uses_find_conflict(&conflict, &held->uses, &lane->timeline, access->extent, access->writes)) {
    TRY(lane_wait(capture, lane, conflict));
  }
  return uses_reserve(&held->uses, room);
}

// Finds a page with room for `count` more slots. It counts as written, so that a graph holds it and no
// two launches share it at a time. Each page costs a launch one small kernel, so they grow quickly.
static tycho_status find_slot_page(SlotPage **page, Capture *capture, size_t count) {
  enum { FIRST_PAGE = 256, GROWTH = 8 };
  List *pages = &capture->slot_pages;
  *page = pages->count ? pages->items[pages->count - 1] : NULL;
  if (*page && (*page)->used + count <= (*page)->capacity) return TYCHO_OK;
  size_t capacity = count + (*page ? GROWTH * (*page)->used : FIRST_PAGE - 1);
  Slots slots;
  TRY(slots_create(&slots, capture->recording.device, capacity));
  tycho_status status = holdings_add_scratch(&capture->recording.holdings, slots.page);
  storage_drop(slots.page);
  TRY(status);
  *page = list_append_new(pages, sizeof **page);
  if (!*page) return OUT_OF_HOST_MEMORY();
  **page = (SlotPage){slots.first, .capacity = capacity};
  return TYCHO_OK;
}

// A graph has the fault slots, the flow and the workspaces of all its steps.
static tycho_status add_to_graph(Capture *capture, Lane *lane, Step *step, const Work *work) {
  size_t slot_count = step->flow ? step->flow->slots : work->may_fault;
  SlotPage *page = NULL;
  if (slot_count) TRY(find_slot_page(&page, capture, slot_count));
  if (page) step->fault = page->slots + page->used;
  TRY(lane_reserve_workspace(lane, capture->recording.device, work->workspace));
  size_t entries_before = capture->flow.count;
  TRY(step->flow ? flow_add_flow(&capture->flow, step->flow) : flow_add_work(&capture->flow, work));
  tycho_status status = add_step(capture, lane, step);
  if (status) {
    capture->flow.count = entries_before;
    capture->flow.slots -= slot_count;
  } else if (page) {
    page->used += slot_count;
  }
  return status;
}

// A program's steps get theirs each time that they are queued.
static tycho_status add_to_program(Capture *capture, Lane *lane, Step *step, const Work *work) {
  static IndexFault stand_in;
  if (work->may_fault) step->fault = &stand_in;
  return add_step(capture, lane, step);
}

static tycho_status record(Capture *capture, Lane *lane, Step *step, const Work *work) {
  for (size_t i = 0; i < work->access_count; i++)
    TRY(prepare(capture, lane, step, &work->accesses[i], work_room(work)));
  TRY((capture->program ? add_to_program : add_to_graph)(capture, lane, step, work));
  for (const BufferAccess *access = step->accesses; access < step->accesses + step->access_count; access++) {
    Held *held = access->buffer->owner;
    uses_add(&held->uses, (Use){timeline_latest(&lane->timeline), access->extent, access->writes});
  }
  return capture->open_calls ? native_graph_add(&capture->native, &capture->recording) : TYCHO_OK;
}

tycho_status capture_submit(Capture *capture, const tycho_stream *stream, const Work *work,
                            const Flow *flow) {
  Lane *lane = NULL;
  const TaskType *type = work->type ? work->type : task_type_of(work->kind);
  if (work->launch && !type) return tycho_capture_refuse(work->name);
  TRY(find_lane(&lane, capture, stream));
  Step step = {.kind = work->kind,
               .type = type,
               .task = (void *)work->task,
               .launch = work->launch,
               .name = work->name,
               .workspace = work->workspace,
               .most_per_storage = work->most_per_storage,
               .accesses = malloc((work->access_count + 1) * sizeof(BufferAccess)),
               .flow = flow};
  if (!step.accesses) return OUT_OF_HOST_MEMORY();
  tycho_status status = record(capture, lane, &step, work);
  free(step.accesses);
  return status;
}
