// Building and running flows.
#include "core/flow.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"

// A step is its reads, then its check if it may fault, then its writes.
typedef enum EntryKind { ENTRY_READ, ENTRY_CHECK, ENTRY_WRITE } EntryKind;

typedef struct FlowEntry {
  EntryKind kind;
  bool ends_step;
  Storage *storage;
  Region region;
  const char *name;  // of a check
} FlowEntry;

static tycho_status reserve(Flow *flow, size_t more) {
  if (flow->count + more <= flow->capacity) return TYCHO_OK;
  size_t capacity = 2 * flow->count + more;
  FlowEntry *entries = realloc(flow->entries, capacity * sizeof *entries);
  if (!entries) return OUT_OF_HOST_MEMORY();
  flow->entries = entries;
  flow->capacity = capacity;
  return TYCHO_OK;
}

// What is no array, such as a library's handle, carries no taint: nothing could ever clear it.
static void add_access(Flow *flow, const Access *access, EntryKind kind) {
  if (!access->storage || !access->layout || (kind == ENTRY_WRITE && !access->writes)) return;
  FlowEntry *entry = &flow->entries[flow->count];
  *entry = (FlowEntry){.kind = kind, .storage = access->storage, .region.extent = access->extent};
  bool has_no_gaps = access->extent.end - access->extent.begin == layout_nbytes(access->layout);
  bool exact = has_no_gaps || region_of_layout(&entry->region, access->layout);
  // A write that may keep some of the region's old bytes counts as a read too.
  if (kind == ENTRY_WRITE || !access->writes || access->updates || !exact) flow->count++;
}

tycho_status flow_add_work(Flow *flow, const Work *work) {
  TRY(reserve(flow, 2 * work->access_count + 1));
  for (size_t i = 0; i < work->access_count; i++) add_access(flow, &work->accesses[i], ENTRY_READ);
  if (work->may_fault) flow->entries[flow->count++] = (FlowEntry){.kind = ENTRY_CHECK, .name = work->name};
  flow->slots += work->may_fault;
  for (size_t i = 0; i < work->access_count; i++) add_access(flow, &work->accesses[i], ENTRY_WRITE);
  if (flow->count) flow->entries[flow->count - 1].ends_step = true;
  return TYCHO_OK;
}

tycho_status flow_add_flow(Flow *flow, const Flow *other) {
  if (!other->count) return TYCHO_OK;
  TRY(reserve(flow, other->count));
  memcpy(flow->entries + flow->count, other->entries, other->count * sizeof(FlowEntry));
  flow->count += other->count;
  flow->slots += other->slots;
  return TYCHO_OK;
}

tycho_status flow_add_reuse(Flow *flow, Storage *storage) {
  TRY(reserve(flow, 1));
  flow->entries[flow->count++] = (FlowEntry){
      .kind = ENTRY_WRITE, .ends_step = true, .storage = storage, .region.extent = storage->extent};
  return TYCHO_OK;
}

static tycho_status inherit(Verdict **verdict, Stamp stamp, const FlowEntry *read) {
  const Taints *taints = read->storage->taints;
  if (!taints_need_search(taints, &read->region)) return TYCHO_OK;
  for (size_t i = 0; i < taints->count; i++) {
    const Taint *taint = &taints->items[i];
    if (regions_overlap(&taint->region, &read->region))
      TRY(verdict_add_cause(verdict, stamp, taint->verdict));
  }
  taints_prune(&read->storage->taints);
  return TYCHO_OK;
}

tycho_status flow_run(const Flow *flow, Stamp stamp, const Slots *slots) {
  Verdict *verdict = NULL;  // of the step
  size_t slot = 0;
  tycho_status status = TYCHO_OK;
  for (size_t i = 0; i < flow->count && !status; i++) {
    const FlowEntry *entry = &flow->entries[i];
    switch (entry->kind) {
      case ENTRY_READ: status = inherit(&verdict, stamp, entry); break;
      case ENTRY_CHECK: status = verdict_add_slot(&verdict, stamp, slots, slot++, entry->name); break;
      case ENTRY_WRITE: status = taints_assign(&entry->storage->taints, &entry->region, verdict); break;
    }
    if (!entry->ends_step && !status) continue;
    verdict_release(verdict);
    verdict = NULL;
  }
  return status;
}
