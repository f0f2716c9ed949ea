// Dead code elimination.
#include "graph/passes.h"

// A fault must be reported even if nothing reads what it spoils.
static bool is_needed(const Step *step) {
  if (step->kind == TASK_OTHER || step->fault) return true;
  for (size_t i = 0; i < step->access_count; i++) {
    const Buffer *buffer = step->accesses[i].buffer;
    if (step->accesses[i].writes && is_needed_after(buffer, step->number)) return true;
  }
  return false;
}

void drop_dead_steps(Steps steps) {
  for (size_t at = steps.count; at-- > 0;) {
    Step *step = steps.items[at];
    if (!is_needed(step)) {
      step->kernel = NULL;
      continue;
    }
    for (size_t i = 0; i < step->access_count; i++) {
      Buffer *buffer = step->accesses[i].buffer;
      if (access_reads(step, &step->accesses[i]) && buffer->last_read < step->number)
        buffer->last_read = step->number;
    }
  }
}
