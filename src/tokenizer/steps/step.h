// The one mechanism under normalizers and pre-tokenizers: a row of steps, each of which takes a piece of text
// and passes any number of pieces on to the next, at once. So no list of words is ever built.
#ifndef TYCHO_TOKENIZER_STEPS_STEP_H
#define TYCHO_TOKENIZER_STEPS_STEP_H

#include "tokenizer/text/pattern.h"

// The bytes of the caller's text that something came from.
typedef struct Origin {
  uint32_t start, stop;
} Origin;

typedef struct Piece {
  Text text;
  const Origin *origins;  // one for each byte, or NULL if nobody needs them
  bool is_first;          // no cut lies between it and the start of the caller's text
} Piece;

static inline Piece piece_slice(const Piece *piece, size_t start, size_t stop) {
  return (Piece){text_slice(piece->text, start, stop), piece->origins ? piece->origins + start : NULL,
                 piece->is_first && start == 0};
}

// Of a part that is not empty, in a piece that has origins.
static inline Origin piece_origin(const Piece *piece, size_t start, size_t stop) {
  return (Origin){piece->origins[start].start, piece->origins[stop - 1].stop};
}

// One text's way through a row of steps.
typedef struct Job {
  tycho_status (*take)(void *context, const Piece *piece);  // gets what the last step passes on
  void *context;
  size_t budget;  // the bytes that the steps may still write
} Job;

static inline size_t budget_for(Text text) {
  return MAX_GROWTH * text.length + GROWTH_ALLOWANCE;
}

// What becomes of a match in a split.
typedef enum Behavior { ISOLATED, REMOVED, MERGED_WITH_PREVIOUS, MERGED_WITH_NEXT, CONTIGUOUS } Behavior;

typedef struct Step Step;

// No piece is empty.
typedef tycho_status StepFunction(Step *step, Job *job, const Piece *piece);

struct Step {
  StepFunction *run;
  // Its settings, of which each kind reads a few. The text is borrowed.
  Pattern pattern;
  Text text;
  Buffer table;
  Behavior behavior;
  size_t length;
  bool invert, left, right, compatibility, composes, unless_present, first_only;
  // Its working memory.
  bool is_last;
  Buffer written, origins, scratch;
};

static inline tycho_status step_pass(Step *step, Job *job, const Piece *piece) {
  if (!piece->text.length) return TYCHO_OK;
  return step->is_last ? job->take(job->context, piece) : step[1].run(step + 1, job, piece);
}

static inline tycho_status step_pass_slice(Step *step, Job *job, const Piece *piece, size_t start,
                                           size_t stop) {
  Piece slice = piece_slice(piece, start, stop);
  return step_pass(step, job, &slice);
}

// All zero is an empty row, which passes a text on as it is.
typedef struct Steps {
  Buffer list;
} Steps;

static inline size_t steps_count(const Steps *steps) {
  return BUFFER_COUNT(&steps->list, Step);
}

tycho_status steps_add(Steps *steps, Step step);
void steps_free(Steps *steps);

// Where the settings that own memory go once the step is added.
static inline Step *steps_last(const Steps *steps) {
  return (Step *)buffer_end(&steps->list) - 1;
}

tycho_status steps_run(Steps *steps, Job *job, const Piece *piece);

// Gives back the working memory that a long text took.
void steps_recycle(Steps *steps);

#endif
