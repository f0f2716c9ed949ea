// A row of steps.
#include "tokenizer/steps/step.h"

// Each reads all of every text, and is a level of recursion.
enum { MAX_STEPS = 128 };

tycho_status steps_add(Steps *steps, Step step) {
  if (steps_count(steps) == MAX_STEPS) return FAIL(UNSUPPORTED, "there may be at most %d steps", MAX_STEPS);
  step.is_last = true;
  TRY(BUFFER_PUSH(&steps->list, Step, step));
  if (steps_count(steps) > 1) steps_last(steps)[-1].is_last = false;
  return TYCHO_OK;
}

static void for_working_memory(Steps *steps, void (*action)(Buffer *)) {
  Step *list = steps->list.data;
  for (size_t i = 0; i < steps_count(steps); i++) {
    action(&list[i].written);
    action(&list[i].origins);
    action(&list[i].scratch);
  }
}

void steps_recycle(Steps *steps) {
  for_working_memory(steps, buffer_recycle);
}

void steps_free(Steps *steps) {
  for_working_memory(steps, buffer_free);
  Step *list = steps->list.data;
  for (size_t i = 0; i < steps_count(steps); i++) {
    pattern_free(&list[i].pattern);
    buffer_free(&list[i].table);
  }
  buffer_free(&steps->list);
}

tycho_status steps_run(Steps *steps, Job *job, const Piece *piece) {
  if (!piece->text.length) return TYCHO_OK;
  Step *first = steps->list.data;
  return steps_count(steps) ? first->run(first, job, piece) : job->take(job->context, piece);
}
