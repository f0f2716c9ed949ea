// The life of verdicts, and each storage's list of taints.
#include "core/taints.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/spares.h"

static Spares spare_verdicts, spare_lists;  // each of the lists has room for one taint

Verdict *verdict_create(Stamp stamp) {
  Verdict *verdict = spares_take(&spare_verdicts, sizeof *verdict);
  if (verdict) *verdict = (Verdict){.references = 1, .stamp = stamp, .pending = true};
  return verdict;
}

Verdict *verdict_retain(Verdict *verdict) {
  if (verdict) verdict->references++;
  return verdict;
}

// A pending verdict is held by its timeline, so the last reference is to a settled one, which has no causes.
void verdict_release(Verdict *verdict) {
  while (verdict && --verdict->references == 0) {
    Verdict *culprit = verdict->culprit == verdict ? NULL : verdict->culprit;
    spares_give(&spare_verdicts, verdict);
    verdict = culprit;
  }
}

void taints_free(Taints *taints) {
  for (size_t i = 0; i < taints->count; i++) verdict_release(taints->items[i].verdict);
  if (taints->capacity == 1) {
    spares_give(&spare_lists, taints);
  } else {
    free(taints);
  }
}

static void remove_at(Taints *taints, size_t position) {
  verdict_release(taints->items[position].verdict);
  taints->items[position] = taints->items[--taints->count];
}

void taints_prune(Taints **taints) {
  Taints *list = *taints;
  if (!list) return;
  for (size_t i = list->count; i-- > 0;) {
    if (verdict_is_sound(list->items[i].verdict)) remove_at(list, i);
  }
  if (list->count) return;
  taints_free(list);
  *taints = NULL;
}

static tycho_status reserve(Taints **taints, size_t more) {
  size_t count = *taints ? (*taints)->count : 0;
  if (*taints && count + more <= (*taints)->capacity) return TYCHO_OK;
  size_t capacity = 2 * count + more;
  size_t size = sizeof(Taints) + capacity * sizeof(Taint);
  Taints *larger = !*taints && capacity == 1 ? spares_take(&spare_lists, size) : realloc(*taints, size);
  if (!larger) return OUT_OF_HOST_MEMORY();
  larger->count = count;
  larger->capacity = capacity;
  *taints = larger;
  return TYCHO_OK;
}

static void append(Taints *taints, const Region *region, Verdict *verdict) {
  taints->items[taints->count++] = (Taint){*region, verdict_retain(verdict)};
}

static tycho_status subtract(Taints **taints, const Region *region) {
  for (size_t i = *taints ? (*taints)->count : 0; i-- > 0;) {
    if (!regions_overlap(&(*taints)->items[i].region, region)) continue;
    Region remainders[MAX_REMAINDERS];
    int count = region_subtract(remainders, &(*taints)->items[i].region, region);
    if (count) TRY(reserve(taints, (size_t)count));
    while (count--) append(*taints, &remainders[count], (*taints)->items[i].verdict);
    remove_at(*taints, i);
  }
  return TYCHO_OK;
}

// For an array that is filled row by row.
static bool extend_last(Taints *taints, const Region *region, const Verdict *verdict) {
  if (!taints->count) return false;
  Taint *last = &taints->items[taints->count - 1];
  if (last->verdict != verdict || last->region.pitch || region->pitch) return false;
  if (last->region.extent.end != region->extent.begin) return false;
  last->region.extent.end = region->extent.end;
  return true;
}

tycho_status taints_assign(Taints **taints, const Region *region, Verdict *verdict) {
  bool searches = taints_need_search(*taints, region);
  tycho_status status = searches ? subtract(taints, region) : TYCHO_OK;
  if (!status && verdict) status = reserve(taints, 1);
  if (!status && verdict) {
    Taints *list = *taints;
    list->bounds = list->count ? extents_spanning(list->bounds, region->extent) : region->extent;
    if (!extend_last(list, region, verdict)) append(list, region, verdict);
  }
  if (searches || (*taints && (*taints)->count == (*taints)->capacity)) taints_prune(taints);
  return status;
}
