// Taint tracking: which bytes of a storage may have been computed from an index that was out of range.
//
// The host learns whether work met such an index only after the work has ended, and by then it has queued
// more work on the result. So bytes carry a verdict that may still be pending. Everything here needs the
// core's lock.
#ifndef TYCHO_CORE_TAINTS_H
#define TYCHO_CORE_TAINTS_H

#include "core/region.h"
#include "core/timeline.h"

// Whether a result is sound. It is if its own work, and the work behind each of its causes, reported no
// fault.
typedef struct Verdict {
  size_t references;
  Stamp stamp;              // once this has ended, so has all the work that the verdict depends on
  bool pending, reported;   // `reported`: a call has failed with this verdict's own fault
  struct Verdict *culprit;  // once it is settled: NULL for a sound result, itself, or a reference to another
  struct Verdict *next;     // among its timeline's pending verdicts, and then among the unreported ones
  // While it is pending:
  struct Verdict *causes[2];
  struct Storage *page;    // holds the slot
  const IndexFault *slot;  // NULL if it only joins its causes
  // Of work with a slot:
  const char *name;
  IndexFault fault;
} Verdict;

// One reference to a pending verdict without causes, or NULL if the host is out of memory.
Verdict *verdict_create(Stamp stamp);

// Both accept NULL.
Verdict *verdict_retain(Verdict *verdict);
void verdict_release(Verdict *verdict);

PORTABLE bool verdict_is_sound(const Verdict *verdict) {
  return !verdict->pending && !verdict->culprit;
}

typedef struct Taint {
  Region region;
  Verdict *verdict;  // with a reference
} Taint;

// A storage without taints has NULL, which all but taints_free accept.
typedef struct Taints {
  size_t count, capacity;
  Extent bounds;  // of all the regions, or wider
  Taint items[];
} Taints;

// False if a long list can be passed over, so that filling an array row by row takes linear time. A short one
// is always searched, and so pruned.
PORTABLE bool taints_need_search(const Taints *taints, const Region *region) {
  enum { SHORT = 8 };
  return taints && (taints->count <= SHORT || extents_overlap(taints->bounds, region->extent));
}

// Notes that the region is overwritten with a result of that verdict, or with a sound one if it is NULL.
tycho_status taints_assign(Taints **taints, const Region *region, Verdict *verdict);

// Drops those that have turned out sound.
void taints_prune(Taints **taints);

void taints_free(Taints *taints);

#endif
