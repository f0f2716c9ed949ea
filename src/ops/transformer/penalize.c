// Penalties on the logits of repeated tokens.
#include <float.h>
#include <inttypes.h>

#include "ops/transformer/operands.h"
#include "ops/transformer/row_settings.h"
#include "tycho/transformer.h"

static tycho_status check_penalty(NumberOrArray given, const char *name, bool is_factor) {
  double least = is_factor ? FLT_MIN : -FLT_MAX;
  if (given.array || (given.number >= least && given.number <= FLT_MAX)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must be a finite float32%s, got %g", name, is_factor ? " above 0" : "",
              given.number);
}

static tycho_status check_arguments(const penalize_arguments *arguments, const tycho_shape *rows) {
  const tycho_shape *tokens = &arguments->tokens->view.layout.shape;
  tycho_shape sequences = leading_shape(tokens, 1);
  if (!shape_equal(&sequences, rows)) {
    return FAIL(ARGUMENT,
                "the tokens must have the shape of the logits, %s, apart from the last axis, got %s",
                shape_text(&arguments->logits->view.layout.shape).text, shape_text(tokens).text);
  }
  if (tokens->dims[rows->rank] > MAX_PENALIZED_TOKENS) {
    return FAIL(ARGUMENT, "a row may have at most %d tokens, got %" PRId64, MAX_PENALIZED_TOKENS,
                tokens->dims[rows->rank]);
  }
  TRY(check_row_integers(arguments->start, "start"));
  TRY(check_row_integers(arguments->ngram, "ngram"));
  TRY(check_penalty(arguments->repetition, "repetition", true));
  TRY(check_penalty(arguments->presence, "presence", false));
  return check_penalty(arguments->frequency, "frequency", false);
}

tycho_status run_penalize(Op *op, const penalize_arguments *arguments) {
  View logits = arguments->logits->view, tokens = arguments->tokens->view, out;
  View length, start, ngram, repetition, presence, frequency;
  tycho_shape rows = leading_shape(&logits.layout.shape, 1), matrix = folded_shape(&logits.layout.shape, 1);
  TRY(check_arguments(arguments, &rows));
  PenalizeTask task;
  NumberOrArray lengths = {arguments->length, MAX_PENALIZED_TOKENS};
  TRY(fit_row_integers(op, &task.length, &length, lengths, "length", &rows));
  TRY(fit_row_integers(op, &task.start, &start, arguments->start, "start", &rows));
  TRY(fit_row_integers(op, &task.ngram, &ngram, arguments->ngram, "ngram", &rows));
  TRY(fit_row_numbers(op, &task.repetition, &repetition, arguments->repetition, "repetition", &rows));
  TRY(fit_row_numbers(op, &task.presence, &presence, arguments->presence, "presence", &rows));
  TRY(fit_row_numbers(op, &task.frequency, &frequency, arguments->frequency, "frequency", &rows));
  TRY(op_result(op, &out, &logits.layout.shape));
  if (shape_count(&matrix) == 0) return TYCHO_OK;

  tycho_shape sequences = folded_shape(&tokens.layout.shape, 1);
  if (tokens.layout.dtype != TYCHO_INT64) TRY(pack(op, &tokens, TYCHO_INT64));
  TRY(op_fit_input(op, &tokens, &sequences));
  TRY(op_fit_input(op, &logits, &matrix));
  TRY(op_fit_result(op, &out, &matrix));
  task.out = out.layout;
  task.logits = logits.layout;
  task.tokens = tokens.layout;
  KernelCall call = {TASK_PENALIZE, &task,
                     .reads = {&logits, &tokens, &length, &start, &ngram, &repetition, &presence, &frequency},
                     .writes = {&out}};
  return op_launch(op, &call);
}

tycho_status tycho_array_penalize(tycho_stream *stream, tycho_array **out, const tycho_array *logits,
                                  const tycho_array *tokens, const tycho_penalize_options *options) {
  tycho_penalize_options given = options ? *options : (tycho_penalize_options){0};
  penalize_arguments arguments = {
      .logits = logits,
      .tokens = tokens,
      .length = given.length,
      .start = {given.each.start, (double)given.start},
      .repetition = {given.each.repetition, given.repetition == 0 ? 1 : given.repetition},
      .presence = {given.each.presence, given.presence},
      .frequency = {given.each.frequency, given.frequency},
      .ngram = {given.each.ngram, (double)given.ngram},
  };
  return call_penalize(stream, &out, &arguments);
}
