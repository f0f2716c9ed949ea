// The decoders that edit a token's text. They work on fragments, so a stream goes on after a Fuse.
#include <pthread.h>

#include "tokenizer/decoders/actions.h"

// A regular expression has one place for its matches, and threads may share its tokenizer.
static pthread_mutex_t matching = PTHREAD_MUTEX_INITIALIZER;

static tycho_status fuse(Stage *stage, const Fragment *fragment) {
  return stage_pass(stage, fragment->text, false);
}

const Action FUSE = {.take = fuse, .takes_fragments = true};

static tycho_status pass_replaced(Stage *stage, Text text, bool ends_token) {
  const Rule *rule = stage->rule;
  Text replacement = rule->strips_first && !stage->progress.tokens ? text_of("") : rule->text;
  stage->written.size = 0;
  size_t *budget = &stage->decoder->budget;
  if (rule->pattern.regex) pthread_mutex_lock(&matching);
  tycho_status status =
      pattern_replace(&rule->pattern, &stage->written, text, replacement, text.length + *budget);
  if (rule->pattern.regex) pthread_mutex_unlock(&matching);
  TRY(status);
  if (stage->written.size > text.length) *budget -= stage->written.size - text.length;
  return stage_pass(stage, buffer_text(&stage->written), ends_token);
}

static tycho_status replace_regex(Stage *stage, const Fragment *token) {
  return pass_replaced(stage, token->text, true);
}

const Action REPLACE_REGEX = {.take = replace_regex};

// The longest end of the text, after the last match, that more text could make into a match.
static tycho_status find_undecided(size_t *start, const Pattern *pattern, Text text) {
  Search search = {.text = text};
  do {
    *start = search.stop;
    TRY(pattern_next(pattern, &search));
  } while (search.found);
  if (text.length - *start >= pattern->string.length) *start = text.length - pattern->string.length + 1;
  while (!text_starts_with(pattern->string, text_slice(text, *start, text.length))) ++*start;
  return TYCHO_OK;
}

static void keep_pending_from(Stage *stage, size_t start) {
  stage->pending.size -= start;
  memmove(stage->pending.data, (char *)stage->pending.data + start, stage->pending.size);
}

static tycho_status replace_string(Stage *stage, const Fragment *fragment) {
  const Pattern *pattern = &stage->rule->pattern;
  Text text = fragment->text;
  if (!stage->pending.size && !memchr(text.bytes, *pattern->string.bytes, text.length))
    return stage_pass(stage, text, fragment->ends_token);
  if (!stage->pending.size && fragment->ends_token) return pass_replaced(stage, text, true);
  TRY(buffer_append_text(&stage->pending, text));
  text = buffer_text(&stage->pending);
  size_t decided = text.length;
  if (!fragment->ends_token) TRY(find_undecided(&decided, pattern, text));
  TRY(pass_replaced(stage, text_slice(text, 0, decided), fragment->ends_token));
  keep_pending_from(stage, decided);
  return TYCHO_OK;
}

const Action REPLACE_STRING = {.take = replace_string, .takes_fragments = true};

static Text strip_start(Stage *stage, Text text) {
  const Rule *rule = stage->rule;
  for (; !stage->progress.is_past_start && stage->progress.count < rule->start &&
         text_starts_with(text, rule->text);
       stage->progress.count++)
    text = text_slice(text, rule->text.length, text.length);
  stage->progress.is_past_start |= text.length > 0;
  return text;
}

// What the token's end would lose waits, until the token goes on or ends.
static tycho_status strip(Stage *stage, const Fragment *fragment) {
  const Rule *rule = stage->rule;
  Text text = strip_start(stage, fragment->text);
  if (fragment->ends_token) {
    stage->progress.is_past_start = false;
    stage->progress.count = 0;
  }
  if (!rule->stop) return stage_pass(stage, text, fragment->ends_token);
  TRY(buffer_append_text(&stage->pending, text));
  text = buffer_text(&stage->pending);
  for (size_t i = 0, size = rule->text.length; i < rule->stop && text.length >= size;
       i++, text.length -= size) {
    if (!text_equals(text_slice(text, text.length - size, text.length), rule->text)) break;
  }
  TRY(stage_pass(stage, text, fragment->ends_token));
  keep_pending_from(stage, fragment->ends_token ? stage->pending.size : text.length);
  return TYCHO_OK;
}

const Action STRIP = {.take = strip, .takes_fragments = true};
