// To a pattern, a text is a row of stretches, each a match or a gap. The behavior says which neighbours make
// one piece.
#include "tokenizer/steps/split.h"

typedef struct Cutter {
  Step *step;
  Job *job;
  const Piece *source;
  size_t start, stop;  // of the piece that may still grow
  bool after_match;    // what its last stretch was
} Cutter;

static bool joins(Behavior behavior, bool after_match, bool is_match) {
  switch (behavior) {
    case MERGED_WITH_PREVIOUS: return !after_match && is_match;
    case MERGED_WITH_NEXT: return after_match && !is_match;
    case CONTIGUOUS: return after_match == is_match;
    default: return false;
  }
}

static tycho_status end_piece(Cutter *cutter) {
  size_t start = cutter->start;
  cutter->start = cutter->stop;
  if (cutter->step->behavior == REMOVED && cutter->after_match) return TYCHO_OK;
  return step_pass_slice(cutter->step, cutter->job, cutter->source, start, cutter->stop);
}

static tycho_status add_stretch(Cutter *cutter, size_t stop, bool matched) {
  bool is_match = matched != cutter->step->invert;
  if (!joins(cutter->step->behavior, cutter->after_match, is_match)) TRY(end_piece(cutter));
  cutter->stop = stop;
  cutter->after_match = is_match;
  return TYCHO_OK;
}

tycho_status split_at_matches(Step *step, Job *job, const Piece *piece) {
  Cutter cutter = {.step = step, .job = job, .source = piece};
  for (Search search = {.text = piece->text};;) {
    TRY(pattern_next(&step->pattern, &search));
    size_t gap_end = search.found ? search.start : piece->text.length;
    if (gap_end > cutter.stop) TRY(add_stretch(&cutter, gap_end, false));
    if (!search.found) return end_piece(&cutter);
    TRY(add_stretch(&cutter, search.stop, true));
  }
}

tycho_status split_by_length(Step *step, Job *job, const Piece *piece) {
  for (size_t start = 0, stop = 0; start < piece->text.length; start = stop) {
    for (size_t i = 0; i < step->length && stop < piece->text.length; i++) next_character(piece->text, &stop);
    TRY(step_pass_slice(step, job, piece, start, stop));
  }
  return TYCHO_OK;
}

// What comes before the first character that has a script is dropped.
tycho_status split_by_script(Step *step, Job *job, const Piece *piece) {
  size_t start = 0;
  uint8_t last = 0;
  for (size_t position = 0, next = 0; position < piece->text.length; position = next) {
    uint8_t script = SCRIPTS[count_bounds_up_to(&SCRIPT_CHANGES, next_character(piece->text, &next))];
    if (!script || script == last) continue;
    if (last) TRY(step_pass_slice(step, job, piece, start, position));
    start = position;
    last = script;
  }
  return last ? step_pass_slice(step, job, piece, start, piece->text.length) : TYCHO_OK;
}
