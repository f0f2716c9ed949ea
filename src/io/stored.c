// Measuring and freeing what a header describes.
#include "io/stored.h"

#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "files/text.h"

tycho_status stored_measure(Stored *stored) {
  size_t nbytes = 0;
  if (shape_measure(&nbytes, &stored->shape, stored->dtype)) return TYCHO_ERROR_IO;
  stored->nbytes = (int64_t)nbytes;
  return TYCHO_OK;
}

tycho_status stored_set_problem(Stored *stored) {
  *stored = (Stored){.name = stored->name, .problem = strdup(tycho_error_message())};
  return stored->problem ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

void stored_free(Stored *stored) {
  free(stored->name);
  free(stored->problem);
}

// An empty tensor goes before the one that starts at the same place.
static int compare_ranges(const void *left, const void *right) {
  const Stored *a = left, *b = right;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  if (a->nbytes != b->nbytes) return a->nbytes < b->nbytes ? -1 : 1;
  return strcmp(a->name, b->name);
}

void contents_sort(Contents *contents) {
  qsort(contents->tensors, contents->count, sizeof *contents->tensors, compare_ranges);
}

tycho_status stored_check_apart(const Stored *first, const Stored *second) {
  if (second->offset >= first->offset + first->nbytes) return TYCHO_OK;
  return FAIL(IO, "the tensors '%s' and '%s' overlap", excerpt(first->name).text, excerpt(second->name).text);
}

void contents_free(Contents *contents) {
  for (size_t i = 0; i < contents->count; i++) stored_free(&contents->tensors[i]);
  free(contents->tensors);
  json_release(contents->header);
  gguf_header_free(&contents->gguf);
}
