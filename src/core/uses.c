// Which work a new access conflicts with, and which old uses a new one makes redundant.
#include "core/uses.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"

// Past this many pending ranges a stream's uses are joined, which can add a wait but never loses one.
enum { MAX_EXACT_USES = 128 };

// Only many streams make a list this long, as when they share a model's weights. A read then neither searches
// the other reads nor replaces any. They are joined instead, whenever the list has doubled.
enum { CROWDED = MAX_EXACT_USES + 32 };

void uses_init(Uses *uses) {
  uses->items = uses->first;
  uses->count = uses->joined_count = 0;
  uses->capacity = INLINE_USES;
}

void uses_free(Uses *uses) {
  if (uses->items != uses->first) free(uses->items);
}

// The state of a warm loop.
static bool has_one_by(const Uses *uses, const Timeline *timeline) {
  return __builtin_expect(uses->count == 1 && uses->items->stamp.timeline == timeline, 1);
}

bool uses_are_ready(const Uses *uses, const Timeline *timeline, size_t more) {
  if (has_one_by(uses, timeline)) return more < uses->capacity;
  if (uses->count >= CROWDED) return false;
  for (size_t i = 0; i < uses->count; i++) {
    if (!timeline_follows(timeline, uses->items[i].stamp)) return false;
  }
  return uses->count + more <= uses->capacity;
}

bool uses_have_ended(const Uses *uses) {
  for (size_t i = 0; i < uses->count; i++) {
    if (!stamp_ended(uses->items[i].stamp)) return false;
  }
  return true;
}

bool uses_find_conflict(Stamp *conflict, const Uses *uses, const Timeline *timeline, Extent extent,
                        bool writes) {
  // Newest first: waiting for it covers the older uses of its stream.
  for (size_t i = !writes && uses->joined_count ? uses->reads_from : uses->count; i-- > 0;) {
    const Use *use = &uses->items[i];
    if ((writes || use->writes) && extents_overlap(use->extent, extent) &&
        !timeline_follows(timeline, use->stamp)) {
      *conflict = use->stamp;
      return true;
    }
  }
  return false;
}

// Makes room without allocating, so that an operation of many pieces is not refused midway. Each stream's
// uses are joined into its latest, which can add a wait but never loses one.
__attribute__((cold, noinline)) static tycho_status compact(Uses *uses, size_t more) {
  size_t kept = 0;
  for (Use *use = uses->items, *end = use + uses->count; use < end; use++) {
    if (stamp_ended(use->stamp)) continue;
    Use *later = use + 1;
    while (later < end && later->stamp.timeline != use->stamp.timeline) later++;
    if (later == end) {
      uses->items[kept++] = *use;
    } else {
      later->extent = extents_spanning(later->extent, use->extent);
      later->writes |= use->writes;
    }
  }
  uses->count = kept;
  uses->joined_count = 0;
  return kept + more <= uses->capacity ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

tycho_status uses_reserve(Uses *uses, size_t more) {
  if (uses->count + more <= uses->capacity) return TYCHO_OK;
  size_t capacity = 2 * (uses->count + more);
  Use *items = malloc(capacity * sizeof *items);
  if (!items) return compact(uses, more);
  memcpy(items, uses->items, uses->count * sizeof *items);
  uses_free(uses);
  uses->items = items;
  uses->capacity = capacity;
  return TYCHO_OK;
}

// Whether all that would have to wait for `old` also has to wait for `use`, which runs after it.
static bool replaces(const Use *use, const Use *old) {
  if (!extent_contains(use->extent, old->extent)) return false;
  return use->writes || (!old->writes && old->stamp.timeline == use->stamp.timeline);
}

// Widens `use` over the nearest older use of its stream and kind, which it then replaces.
static void join_nearest(const Uses *uses, Use *use) {
  Extent narrowest = {0, UINTPTR_MAX};
  size_t nearest = uses->count;
  for (size_t i = 0; i < uses->count; i++) {
    const Use *old = &uses->items[i];
    if (old->stamp.timeline != use->stamp.timeline || old->writes != use->writes) continue;
    Extent both = extents_spanning(old->extent, use->extent);
    if (both.end - both.begin >= narrowest.end - narrowest.begin) continue;
    narrowest = both;
    nearest = i;
  }
  if (nearest == uses->count) return;
  use->extent = narrowest;
  uses->items[nearest].stamp = (Stamp){0};
}

// Drops what has ended, and joins each stream's reads into its latest.
__attribute__((cold, noinline)) static void join_reads(Uses *uses) {
  static Use *latest[MAX_TIMELINES];  // all NULL between calls
  for (size_t i = uses->count; i-- > 0;) {
    Use *use = &uses->items[i];
    if (use->writes || stamp_ended(use->stamp)) continue;
    Use **later = &latest[use->stamp.timeline->id];
    if (*later) {
      (*later)->extent = extents_spanning((*later)->extent, use->extent);
      use->stamp = (Stamp){0};
    } else {
      *later = use;
    }
  }
  size_t kept = uses->reads_from = 0;
  for (size_t i = 0; i < uses->count; i++) {
    Use use = uses->items[i];
    if (stamp_ended(use.stamp)) continue;
    latest[use.stamp.timeline->id] = NULL;
    uses->items[kept++] = use;
    if (use.writes) uses->reads_from = kept;
  }
  uses->count = uses->joined_count = kept;
}

__attribute__((noinline)) static void add_among_others(Uses *uses, Use use) {
  if (!use.writes && uses->count >= CROWDED) {
    if (uses->count >= 2 * uses->joined_count) join_reads(uses);
    uses->items[uses->count++] = use;
    return;
  }
  uses->joined_count = 0;
  size_t kept = 0;
  for (size_t i = 0; i < uses->count; i++) {
    const Use *old = &uses->items[i];
    if (!stamp_ended(old->stamp) && !replaces(&use, old)) uses->items[kept++] = *old;
  }
  uses->count = kept;
  if (kept >= MAX_EXACT_USES) join_nearest(uses, &use);
  uses->items[uses->count++] = use;
}

void uses_add(Uses *uses, Use use) {
  Use *only = uses->items;
  if (has_one_by(uses, use.stamp.timeline) && only->writes == use.writes &&
      only->extent.begin == use.extent.begin && only->extent.end == use.extent.end) {
    only->stamp.ticket = use.stamp.ticket;
  } else {
    add_among_others(uses, use);
  }
}

void uses_add_unordered(Uses *uses, Use use) {
  uses_add(uses, (Use){use.stamp, use.extent, .writes = false});
  uses->items[uses->count - 1].writes = use.writes;
  uses->joined_count = 0;
}

bool uses_summarise(Stamp *last, const Uses *uses) {
  *last = (Stamp){0};
  for (size_t i = uses->count; i-- > 0;) {
    Stamp stamp = uses->items[i].stamp;
    if (stamp_ended(stamp) || stamp.timeline == last->timeline) continue;
    if (last->timeline && !timeline_follows(last->timeline, stamp)) return false;
    *last = last->timeline ? timeline_latest(last->timeline) : stamp;
  }
  return true;
}
