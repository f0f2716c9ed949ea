// Watching slots, and reporting what they hold.
#include "core/faults.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/status.h"
#include "core/workspace.h"

// One stream's work on one slot, from ticket to ticket.
typedef struct Watch {
  Storage *slot;
  Timeline *timeline;
  uint64_t first, last;
  bool own, orphaned;
  struct Watch *next;
} Watch;

// A new stream can take over the timeline of a freed one.
static bool is_of(const Watch *watch, const tycho_stream *stream) {
  return watch->timeline == stream->timeline && !watch->orphaned;
}

void faults_orphan(const tycho_stream *stream) {
  for (Watch *watch = stream->device->watches; watch; watch = watch->next) {
    if (is_of(watch, stream)) watch->orphaned = true;
  }
}

IndexFault *fault_in(const Storage *slot) {
  return (IndexFault *)slot->block->data;
}

static bool holds_fault(const Watch *watch) {
  return __atomic_load_n(&fault_in(watch->slot)->state, __ATOMIC_ACQUIRE) == FAULT_WRITTEN;
}

tycho_status fault_slot_create(Storage **slot, tycho_device *device) {
  TRY(device_allocate(slot, device, TYCHO_SPACE_HOST, sizeof(IndexFault), NULL, true));
  (*slot)->is_fault_slot = true;
  fault_in(*slot)->state = FAULT_NONE;
  return TYCHO_OK;
}

tycho_status fault_slot_of(Storage **slot, const tycho_stream *stream) {
  for (const Watch *watch = stream->device->watches; watch; watch = watch->next) {
    if (!watch->own || !is_of(watch, stream)) continue;
    *slot = watch->slot;
    references_add(&watch->slot->references);
    return TYCHO_OK;
  }
  return fault_slot_create(slot, stream->device);
}

void faults_sweep(tycho_device *device) {
  for (Watch **link = &device->watches; *link;) {
    Watch *watch = *link;
    if (!stamp_ended((Stamp){watch->timeline, watch->last}) || holds_fault(watch)) {
      link = &watch->next;
      continue;
    }
    *link = watch->next;
    storage_drop(watch->slot);
    free(watch);
  }
}

tycho_status faults_watch(const tycho_stream *stream, Storage *slot, bool own) {
  tycho_device *device = stream->device;
  uint64_t ticket = stream->timeline->queued + 1;
  Watch *watch = device->watches;
  while (watch && (watch->slot != slot || !is_of(watch, stream))) watch = watch->next;
  if (!watch) {
    faults_sweep(device);
    watch = malloc(sizeof *watch);
    if (!watch) return OUT_OF_HOST_MEMORY();
    *watch = (Watch){slot, stream->timeline, .first = ticket, .own = own, .next = device->watches};
    references_add(&slot->references);
    device->watches = watch;
  }
  watch->last = ticket;
  return TYCHO_OK;
}

// A freed stream has no next wait, so any will do.
static bool is_due(const Watch *watch, const Timeline *waited) {
  Stamp first = {watch->timeline, watch->first};
  return stamp_ended(first) && (!waited || watch->orphaned || timeline_has_seen(waited, first));
}

static tycho_status take_fault(IndexFault *fault) {
  set_error_message(
      fault->kind == FAULT_OF_LENGTH
          ? "in an earlier attention, length %s is out of range for %" PRId64 " keys; its sequence gave zeros"
          : "in an earlier indexed copy, index %s is out of range for an axis of length %" PRId64
            "; its rows were skipped",
      scalar_text(fault->index).text, fault->length);
  __atomic_store_n(&fault->state, FAULT_NONE, __ATOMIC_RELEASE);
  return TYCHO_ERROR_ARGUMENT;
}

// Takes every fault that is due, or the others would fail later waits for work that has none. The message
// that remains is the oldest watch's, which is the likeliest cause of the rest.
tycho_status faults_report(tycho_device *device, const Timeline *timeline) {
  tycho_status status = TYCHO_OK;
  for (const Watch *watch = device->watches; watch; watch = watch->next) {
    if (is_due(watch, timeline) && holds_fault(watch)) status = take_fault(fault_in(watch->slot));
  }
  faults_sweep(device);
  return status;
}
