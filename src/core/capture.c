// Lanes and steps.
#include "core/capture.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/lock.h"
#include "core/workspace.h"
#include "tycho/graph.h"

typedef struct Lane {
  Timeline timeline;
  const Timeline *of;  // the stream's
} Lane;

tycho_status tycho_capture_begin(void) {
  Capture *capture = calloc(1, sizeof *capture);
  if (!capture) return OUT_OF_HOST_MEMORY();
  capture->outer = current_capture();
  set_current_capture(capture);
  return TYCHO_OK;
}

Capture *capture_leave(void) {
  Capture *capture = current_capture();
  set_current_capture(capture->outer);
  return capture;
}

void capture_free(Capture *capture) {
  for (size_t i = 0; i < capture->lanes.count; i++)
    free(((Lane *)capture->lanes.items[i])->timeline.seen.tickets);
  for (size_t i = 0; i < capture->event_uses.count; i++) {
    tycho_event_release(((EventUse *)capture->event_uses.items[i])->event);
  }
  holdings_release(&capture->holdings);
  free(capture->flow.entries);
  list_free(&capture->slot_pages);
  list_free(&capture->lanes);
  list_free(&capture->event_uses);
  free(capture);
}

static tycho_status find_lane(Lane **lane, Capture *capture, const tycho_stream *stream) {
  tycho_device *device = stream->device;
  if (!capture->device) {
    core_unlock();
    tycho_status status =
        device->backend->recorder_create(&capture->recorder, &capture->queue, device->index);
    core_lock();
    TRY(status);
    capture->device = device;
  }
  if (device != capture->device) {
    return FAIL(UNSUPPORTED, "a capture keeps to one device; it began on %s, and this work is on %s",
                capture->device->id, device->id);
  }
  Lane **known = &capture->lane_of[stream->timeline->id];
  *lane = *known;
  if (*lane) return TYCHO_OK;
  *lane = *known = list_append_new(&capture->lanes, sizeof **lane);
  if (!*lane) return OUT_OF_HOST_MEMORY();
  (*lane)->of = stream->timeline;
  (*lane)->timeline.id = (int)capture->lanes.count - 1;
  return TYCHO_OK;
}

static tycho_status start_step(Capture *capture, Lane *lane, uint64_t also_after) {
  TRY(capture->device->backend->recorder_step(capture->recorder, lane->timeline.queued, also_after));
  lane->timeline.queued = ++capture->steps;
  return TYCHO_OK;
}

// A wait is an empty step.
static tycho_status lane_wait(Capture *capture, Lane *lane, Stamp stamp) {
  if (timeline_follows(&lane->timeline, stamp)) return TYCHO_OK;
  TRY(start_step(capture, lane, stamp.ticket));
  return timeline_note_wait(&lane->timeline, stamp, NULL);
}

tycho_status capture_wait_stream(Capture *capture, const tycho_stream *stream, const tycho_stream *other) {
  Lane *lane = NULL, *awaited = NULL;
  TRY(find_lane(&lane, capture, stream));
  TRY(find_lane(&awaited, capture, other));
  return lane_wait(capture, lane, timeline_latest(&awaited->timeline));
}

static tycho_status find_event_use(EventUse **use, Capture *capture, tycho_event *event) {
  for (size_t i = capture->event_uses.count; i-- > 0;) {
    *use = capture->event_uses.items[i];
    if ((*use)->event == event) return TYCHO_OK;
  }
  *use = list_append_new(&capture->event_uses, sizeof **use);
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

// The last step that may have used a temporary which is to be reused. Aliasing prevents fusion, so the reuse
// of a small one is delayed for a few steps.
static uint64_t last_step_before_reuse(const Capture *capture, size_t size) {
  enum { LARGE = 1 << 20 };
  if (size >= LARGE || !capture->device->backend->recorder_offer) return capture->steps;
  return capture->steps < MAX_JOINED_STEPS ? 0 : capture->steps + 1 - MAX_JOINED_STEPS;
}

static tycho_status allocate(Storage **storage, Capture *capture, const Lane *lane, Pool *pool, size_t size) {
  *storage = holdings_reuse(&capture->holdings, pool, size, 2 * size, &lane->timeline,
                            last_step_before_reuse(capture, size));
  if (*storage) return TYCHO_OK;
  tycho_status status = device_allocate(storage, capture->device, pool->space, size, lane->of, false);
  if (status == TYCHO_ERROR_MEMORY)
    *storage = holdings_reuse(&capture->holdings, pool, size, SIZE_MAX, &lane->timeline, capture->steps);
  if (status) return *storage ? TYCHO_OK : status;
  Held *held = NULL;
  status = holdings_add(&held, &capture->holdings, *storage);
  if (!status) status = list_append(&capture->holdings.temporaries, held);
  if (!status) held->is_fresh = true;
  if (status) storage_drop(*storage);
  return status;
}

tycho_status capture_allocate(Capture *capture, const tycho_stream *stream, Storage **storage, Pool *pool,
                              size_t size) {
  Lane *lane = NULL;
  TRY(find_lane(&lane, capture, stream));
  return allocate(storage, capture, lane, pool, size);
}

// Holds the storage, and orders the lane after the steps that conflict with the access.
static tycho_status prepare(Capture *capture, Lane *lane, const Access *access, size_t room) {
  if (!access->storage) return TYCHO_OK;
  Held *held = NULL;
  TRY(holdings_add(&held, &capture->holdings, access->storage));
  held->pinned |= access->pinned;
  if (held->is_fresh) TRY(flow_add_reuse(&capture->flow, held->storage));
  held->is_fresh = false;
  Stamp conflict;
  while (uses_find_conflict(&conflict, &held->uses, &lane->timeline, access->extent, access->writes)) {
    TRY(lane_wait(capture, lane, conflict));
  }
  return uses_reserve(&held->uses, room);
}

static void remember(const Capture *capture, Lane *lane, const Access *access) {
  if (!access->storage) return;
  uses_add(&holdings_find(&capture->holdings, access->storage)->uses,
           (Use){timeline_latest(&lane->timeline), access->extent, access->writes});
}

static Access access_to_all(Storage *storage, bool writes) {
  return storage ? (Access){.storage = storage, .extent = storage->extent, .writes = writes} : (Access){0};
}

static tycho_status offer_or_launch(Capture *capture, Lane *lane, const Work *work, const Launch *launch) {
  bool taken = false;
  if (work->kind && launch->backend->recorder_offer && !capture->open_calls) {
    Offer offer = {work->kind, work->task, launch->workspace, launch->fault};
    TRY(launch->backend->recorder_offer(capture->recorder, &taken, lane->timeline.queued, &offer));
  }
  if (taken) {
    lane->timeline.queued = ++capture->steps;
    return TYCHO_OK;
  }
  TRY(start_step(capture, lane, 0));
  return work->launch(launch, work->task);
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
  TRY(slots_create(&slots, capture->device, capacity));
  Held *held = NULL;
  tycho_status status = holdings_add(&held, &capture->holdings, slots.page);
  if (!status) uses_add(&held->uses, (Use){.extent = slots.page->extent, .writes = true});
  storage_drop(slots.page);
  TRY(status);
  *page = list_append_new(pages, sizeof **page);
  if (!*page) return OUT_OF_HOST_MEMORY();
  **page = (SlotPage){slots.first, .capacity = capacity};
  return TYCHO_OK;
}

static tycho_status record(Capture *capture, Lane *lane, const Work *work, const Flow *flow,
                           Storage *workspace) {
  size_t slot_count = flow ? flow->slots : work->may_fault;
  SlotPage *page = NULL;
  if (slot_count) TRY(find_slot_page(&page, capture, slot_count));
  Access scratch = access_to_all(workspace, true);
  TRY(prepare(capture, lane, &scratch, 1));
  for (size_t i = 0; i < work->access_count; i++)
    TRY(prepare(capture, lane, &work->accesses[i], work_room(work)));
  size_t entries_before = capture->flow.count;
  TRY(flow ? flow_add_flow(&capture->flow, flow) : flow_add_work(&capture->flow, work));
  Launch launch = {capture->device->backend, capture->queue, workspace ? workspace->block->data : NULL,
                   page ? page->slots + page->used : NULL, capture->recorder};
  tycho_status status = offer_or_launch(capture, lane, work, &launch);
  if (status) {
    capture->flow.count = entries_before;
    capture->flow.slots -= slot_count;
    return status;
  }
  if (page) page->used += slot_count;
  remember(capture, lane, &scratch);
  for (size_t i = 0; i < work->access_count; i++) remember(capture, lane, &work->accesses[i]);
  return TYCHO_OK;
}

// A graph can run beside any stream's work, so its workspaces are temporaries of its own.
tycho_status capture_submit(Capture *capture, const tycho_stream *stream, const Work *work,
                            const Flow *flow) {
  Lane *lane = NULL;
  Storage *workspace = NULL;
  TRY(find_lane(&lane, capture, stream));
  if (work->workspace) {
    TRY(allocate(&workspace, capture, lane, &capture->device->pools[TYCHO_SPACE_DEVICE], work->workspace));
  }
  tycho_status status = record(capture, lane, work, flow, workspace);
  storage_drop(workspace);
  return status;
}
