// Lowering the logits of the tokens that a sequence already has.
//
// Nothing is kept from one step to the next. The vocabulary is cut into slices, and the work on each reads
// the sequence's tokens and tallies those that fall into it.
#ifndef TYCHO_BACKEND_PENALIZE_H
#define TYCHO_BACKEND_PENALIZE_H

#include <math.h>

#include "backend/row_settings.h"
#include "base/layout.h"

enum { PENALTY_SLICE = 4096 };

// A token's tally has two flags, and above them the number of times that it was generated.
enum { TALLY_SEEN = 1, TALLY_BANNED = 2, TALLY_GENERATED = 4 };
#define MAX_PENALIZED_TOKENS ((1 << 30) - 1)

// The last axis of each array has stride 1. `out` may be `logits` itself.
typedef struct PenalizeTask {
  Layout out, logits;  // {rows, count}
  Layout tokens;       // int64 {rows, capacity}
  RowIntegers length, start, ngram;
  RowNumbers repetition, presence, frequency;
} PenalizeTask;

// The settings of one row.
typedef struct Penalties {
  const int64_t *tokens;
  int64_t length, start, ngram;
  float repetition, presence, frequency;
} Penalties;

PORTABLE int64_t penalty_slices(const PenalizeTask *task) {
  return (task->logits.shape.dims[1] + PENALTY_SLICE - 1) / PENALTY_SLICE;
}

PORTABLE Penalties penalties_of(const PenalizeTask *task, int64_t row) {
  int64_t length = row_integer(&task->length, row), capacity = task->tokens.shape.dims[1];
  Penalties penalties = {
      capacity ? (const int64_t *)task->tokens.data + row * task->tokens.strides[0] : NULL,
      length < capacity ? length : capacity,
      row_integer(&task->start, row),
      row_integer(&task->ngram, row),
      (float)row_number(&task->repetition, row),
      (float)row_number(&task->presence, row),
      (float)row_number(&task->frequency, row),
  };
  return penalties;
}

// Whether the token at a position would end the same n-gram there and after the last token.
PORTABLE bool would_repeat_ngram(const Penalties *penalties, int64_t position) {
  if (penalties->ngram < 1 || position < penalties->ngram - 1) return false;
  for (int64_t back = 1; back < penalties->ngram; back++) {
    if (penalties->tokens[position - back] != penalties->tokens[penalties->length - back]) return false;
  }
  return true;
}

PORTABLE uint32_t tally_flags(const Penalties *penalties, int64_t position) {
  return would_repeat_ngram(penalties, position) ? TALLY_SEEN | TALLY_BANNED : TALLY_SEEN;
}

// For a token whose tally is not 0.
PORTABLE float penalized(const Penalties *penalties, float logit, uint32_t tally) {
  if (tally & TALLY_BANNED) return -INFINITY;
  uint32_t times = tally / TALLY_GENERATED;
  logit = logit < 0 ? logit * penalties->repetition : logit / penalties->repetition;
  return times ? fmaf(-penalties->frequency, (float)times, logit) - penalties->presence : logit;
}

#endif
