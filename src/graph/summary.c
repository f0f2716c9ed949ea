// Counting and listing kernels.
#include "graph/summary.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/status.h"

// The steps of one kernel, as a list through their numbers. The steps without a kernel are those of kernel 0.
typedef struct Members {
  size_t first, next;
} Members;

static void print_members(FILE *text, Steps steps, const Members *members, size_t kernel) {
  for (size_t number = members[kernel].first; number; number = members[number].next)
    (void)fprintf(text, "%s%s", steps.items[number - 1]->name, members[number].next ? ", " : "\n");
}

static void print_kernels(tycho_fusion_info *info, FILE *text, Steps steps, Members *members) {
  for (size_t number = steps.count; number > 0; number--) {
    const Step *step = steps.items[number - 1];
    if (!step->name) continue;
    Members *kernel = &members[step->kernel ? step->kernel->number : 0];
    members[number].next = kernel->first;
    kernel->first = number;
    info->steps++;
  }
  for (size_t number = 1; number <= steps.count; number++) {
    if (!members[number].first) continue;
    (void)fprintf(text, "%zu: ", ++info->kernels);
    print_members(text, steps, members, number);
  }
  if (members[0].first) (void)fputs("unused: ", text);
  print_members(text, steps, members, 0);
}

tycho_status summarise(tycho_fusion_info *info, const StepList *list) {
  Steps steps = steps_from(list, 0);
  *info = (tycho_fusion_info){0};
  char *listing = NULL;
  size_t size = 0;
  Members *members = calloc(steps.count + 1, sizeof *members);
  FILE *text = members ? open_memstream(&listing, &size) : NULL;
  if (text) print_kernels(info, text, steps, members);
  bool failed = !text || ferror(text);
  failed |= text && (fclose(text) || !listing);
  free(members);
  info->listing = listing;
  if (failed) return OUT_OF_HOST_MEMORY();
  return TYCHO_OK;
}
