// Finding the conflicts between the steps of a kernel, and between the kernels of a chain.
#include "backend/cuda/gemm/footprint.h"

static bool meets(Extent extent, const Extent others[STEP_INPUTS]) {
  for (int i = 0; i < STEP_INPUTS; i++) {
    if (extents_overlap(extent, others[i])) return true;
  }
  return false;
}

static bool reads(const StepAccess *step, Extent extent) {
  return meets(extent, step->inputs) || meets(extent, step->constants);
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

bool footprint_is_ahead(const Footprint *footprint) {
  for (int step = 0; step < footprint->step_count; step++) {
    for (int i = 0; i < footprint->write_count; i++) {
      if (meets(footprint->writes[i], footprint->steps[step].constants)) return false;
    }
  }
  return true;
}

bool footprint_advance(Footprint *footprint, bool chained) {
  chained = chained && footprint->write_count + footprint->step_count <= MAX_CHAIN_WRITES;
  if (!chained) footprint->write_count = 0;
  for (int i = 0; chained && i < footprint->step_count; i++)
    footprint->writes[footprint->write_count++] = footprint->steps[i].written;
  footprint->step_count = 0;
  return chained;
}
