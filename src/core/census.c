// Grouping a pool's live storage.
#include "core/census.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"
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

// Returns how many are left.
static size_t merge_alike(tycho_array_group *groups, size_t count) {
  qsort(groups, count, sizeof *groups, compare_kinds);
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    if (kept && compare_kinds(&groups[kept - 1], &groups[i]) == 0) {
      groups[kept - 1].count++;
      groups[kept - 1].nbytes += groups[i].nbytes;
    } else {
      groups[kept++] = groups[i];
    }
  }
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
  *count = merge_alike(all, found);
  qsort(all, *count, sizeof *all, compare_sizes);
  *groups = all;
  return TYCHO_OK;
}

void census_explain_error(const Pool *pool) {
  enum { SHOWN = 3 };
  tycho_array_group *groups = NULL;
  size_t count = 0;
  if (census_take(&groups, &count, pool)) return;
  for (size_t i = 0; i < count && i < SHOWN; i++) {
    const tycho_array_group *group = &groups[i];
    set_error_message("%s%s %zu bytes in %zu x %s %s%s%s", tycho_error_message(),
                      i ? "," : "; the largest arrays hold", group->nbytes, group->count,
                      tycho_dtype_name(group->dtype), shape_text(&group->shape).text,
                      *group->source ? " from " : "", group->source);
  }
  free(groups);
}
