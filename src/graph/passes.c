// The order of the passes. A product goes first, since it takes its neighbours at no cost.
#include "graph/passes.h"

#include "base/status.h"

tycho_status choose_kernels(StepList *list, Steps steps, Target target) {
  drop_dead_steps(steps);
  TRY(fuse_products(list, steps, target));
  TRY(fuse_expressions(list, steps, target));
  link_kernels(steps, target);
  return TYCHO_OK;
}
