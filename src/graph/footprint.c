// Finding the conflicts between the steps of a kernel.
#include "graph/footprint.h"

static bool reads(const StepAccess *step, Extent extent) {
  for (int i = 0; i < MAX_STEP_READS; i++) {
    if (extents_overlap(extent, step->reads[i])) return true;
  }
  return false;
}

static bool races(const StepAccess *earlier, const StepAccess *later) {
  if (reads(later, earlier->written)) return true;
  return !later->in_place &&
         (reads(earlier, later->written) || extents_overlap(earlier->written, later->written));
}

bool footprint_add(Footprint *footprint, const StepAccess *step) {
  if (footprint->step_count == MAX_JOINED_STEPS) return false;
  for (int i = 0; i < footprint->step_count; i++) {
    if (races(&footprint->steps[i], step)) return false;
  }
  footprint->steps[footprint->step_count++] = *step;
  return true;
}
