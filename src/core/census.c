// Grouping a pool's live storage, for a report and for the message with which the pool refuses memory.
#include "core/census.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "core/lock.h"
#include "core/storage.h"

static int compare_kinds(const void *first, const void *second) {
  const tycho_array_group *a = first, *b = second;
  if (a->dtype != b->dtype) return (int)a->dtype - (int)b->dtype;
  if (a->shape.rank != b->shape.rank) return a->shape.rank - b->shape.rank;
  int order = memcmp(a->shape.dims, b->shape.dims, (size_t)a->shape.rank * sizeof *a->shape.dims);
  return order ? order : strcmp(a->source, b->source);
}

static int compare_sizes(const void *first, const void *second) {
  const tycho_array_group *a = first, *b = second;
  if (a->nbytes == b->nbytes) return compare_kinds(a, b);
  return a->nbytes > b->nbytes ? -1 : 1;
}

// Arrays without a source are still grouped by dtype and shape.
static int compare_sources(const void *first, const void *second) {
  const tycho_array_group *a = first, *b = second;
  return *a->source || *b->source ? strcmp(a->source, b->source) : compare_kinds(a, b);
}

// A sum of unlike arrays has no dtype.
static void add_to(tycho_array_group *sum, const tycho_array_group *group) {
  sum->count += group->count;
  sum->nbytes += group->nbytes;
  if (compare_kinds(sum, group) != 0) sum->dtype = TYCHO_DTYPE_NONE;
}

// Adds up the groups that compare equal, and sorts the sums by size. Returns how many there are.
static size_t merge(tycho_array_group *groups, size_t count, int (*compare)(const void *, const void *)) {
  qsort(groups, count, sizeof *groups, compare);
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    if (kept && compare(&groups[kept - 1], &groups[i]) == 0) {
      add_to(&groups[kept - 1], &groups[i]);
    } else {
      groups[kept++] = groups[i];
    }
  }
  qsort(groups, kept, sizeof *groups, compare_sizes);
  return kept;
}

tycho_status census_take(tycho_array_group **groups, size_t *count, const Pool *pool) {
  size_t room = 1, found = 0;
  for (const Storage *storage = pool->live; storage; storage = storage->next) room++;
  tycho_array_group *all = calloc(room, sizeof *all);
  if (!all) return OUT_OF_HOST_MEMORY();
  for (const Storage *storage = pool->live; storage; storage = storage->next) {
    if (!storage->counted) continue;
    all[found] = (tycho_array_group){1, storage->counted, storage->shape, storage->dtype, ""};
    memcpy(all[found++].source, storage->source, strlen(storage->source));
  }
  *count = merge(all, found, compare_kinds);
  *groups = all;
  return TYCHO_OK;
}

size_t tycho_memory_total_by_source(tycho_array_group *groups, size_t count) {
  return groups ? merge(groups, count, compare_sources) : 0;
}

// The thread's latest one. Its caller may have recovered, and a later failure have left another message.
static _Thread_local struct {
  const Pool *pool;
  char message[200];
} refusal;

void set_out_of_memory_message(const Pool *pool, size_t size, const char *remark) {
  char limit[48] = "no limit is set";
  if (pool->limit != TYCHO_NO_LIMIT) (void)snprintf(limit, sizeof limit, "the limit is %zu", pool->limit);
  refusal.pool = pool;
  (void)snprintf(refusal.message, sizeof refusal.message,
                 "cannot allocate %zu bytes of %s memory: %zu are in use, %zu are cached%s, and %s", size,
                 pool->space == TYCHO_SPACE_HOST ? "pinned" : pool->backend->kind, pool->in_use,
                 pool->reserved - pool->in_use, remark, limit);
  set_error_message("%s", refusal.message);
}

static void describe(const tycho_array_group *group, const char *lead) {
  const char *message = tycho_error_message(), *from = *group->source ? " from " : "";
  if (group->dtype) {
    set_error_message("%s%s %zu bytes in %zu x %s %s%s%s", message, lead, group->nbytes, group->count,
                      tycho_dtype_name(group->dtype), shape_text(&group->shape).text, from, group->source);
  } else {
    set_error_message("%s%s %zu bytes in %zu arrays%s%s", message, lead, group->nbytes, group->count, from,
                      group->source);
  }
}

// One line's arrays count together here, or a leak of growing ones would not show.
void tycho_memory_explain_error(void) {
  enum { SHOWN = 3 };
  const Pool *pool = refusal.pool;
  refusal.pool = NULL;
  if (!pool || !strstr(tycho_error_message(), refusal.message)) return;
  tycho_array_group *groups = NULL, rest = {0};
  size_t count = 0;
  core_lock();
  tycho_status status = census_take(&groups, &count, pool);
  core_unlock();
  if (status) return;
  count = tycho_memory_total_by_source(groups, count);
  for (size_t i = 0; i < count; i++) {
    if (i < SHOWN) describe(&groups[i], i ? "," : "; the largest arrays hold");
    if (i >= SHOWN) add_to(&rest, &groups[i]);
  }
  if (rest.count) describe(&rest, ", and the others");
  free(groups);
}
