// Sharing memory by lifetime. It goes through the kernels from the last to the first, so a temporary takes a
// home at its last use and gives it up at its first, and a result's memory is free before its first.
#include <stdlib.h>

#include "base/status.h"
#include "graph/passes.h"

// A home serves sizes within this many powers of two of its own, so that a small temporary does not hold on
// to a large one.
enum { SIZE_CLASSES = 64, REACH = 3 };

// The free homes, as a stack for each size class.
typedef struct Vacancies {
  Buffer *top[SIZE_CLASSES];
  Buffer **below;  // by the index of a buffer
} Vacancies;

static int size_class(size_t size) {
  return SIZE_CLASSES - 1 - __builtin_clzll(size | 1);
}

static void vacate(Vacancies *vacancies, Buffer *home) {
  Buffer **top = &vacancies->top[size_class(home->size)];
  vacancies->below[home->index] = *top;
  *top = home;
}

// A result cannot grow.
static Buffer *take_from(Vacancies *vacancies, int class, size_t size) {
  Buffer *home = class >= 0 && class < SIZE_CLASSES ? vacancies->top[class] : NULL;
  if (!home || (home->role == BUFFER_RESULT && home->size < size)) return NULL;
  vacancies->top[class] = vacancies->below[home->index];
  if (home->size < size) home->size = size;
  return home;
}

static Buffer *find_home(Vacancies *vacancies, Buffer *buffer) {
  int class = size_class(buffer->size);
  Buffer *home = NULL;
  for (int up = 0; !home && up <= REACH; up++) home = take_from(vacancies, class + up, buffer->size);
  for (int down = 1; !home && down <= REACH; down++) home = take_from(vacancies, class - down, buffer->size);
  return home ? home : buffer;
}

static bool may_share(const Buffer *buffer) {
  return buffer->role != BUFFER_OUTER && !buffer->is_fixed && !buffer->is_pinned;
}

static void find_first_uses(Steps steps) {
  for (size_t at = 0; at < steps.count; at++) {
    const Step *kernel = kernel_at(steps.items[at]);
    for (size_t i = 0; kernel && i < kernel->access_count; i++) {
      Buffer *buffer = kernel->accesses[i].buffer;
      if (!buffer->first) buffer->first = kernel->number;
    }
  }
}

static bool is_named_earlier(const Step *kernel, size_t access) {
  for (size_t i = 0; i < access; i++) {
    if (kernel->accesses[i].buffer == kernel->accesses[access].buffer) return true;
  }
  return false;
}

// The buffers of one kernel never share.
static void plan_kernel(Vacancies *vacancies, const Step *kernel) {
  for (size_t i = 0; i < kernel->access_count; i++) {
    Buffer *buffer = kernel->accesses[i].buffer;
    if (!buffer->home) buffer->home = may_share(buffer) ? find_home(vacancies, buffer) : buffer;
  }
  for (size_t i = 0; i < kernel->access_count; i++) {
    const Buffer *buffer = kernel->accesses[i].buffer;
    if (buffer->first == kernel->number && may_share(buffer) && !is_named_earlier(kernel, i))
      vacate(vacancies, buffer->home);
  }
}

tycho_status plan_memory(StepList *list) {
  Vacancies vacancies = {.below = calloc(list->buffers.count + 1, sizeof(Buffer *))};
  if (!vacancies.below) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i < list->buffers.count; i++) {
    Buffer *buffer = list->buffers.items[i];
    if (buffer->role != BUFFER_TEMPORARY) buffer->home = buffer;
  }
  Steps steps = steps_from(list, 0);
  find_first_uses(steps);
  for (size_t at = steps.count; at-- > 0;) {
    const Step *kernel = kernel_at(steps.items[at]);
    if (kernel) plan_kernel(&vacancies, kernel);
  }
  free(vacancies.below);
  return TYCHO_OK;
}
