// The decoders that put the spaces back between words.
#include "tokenizer/decoders/actions.h"

const CleanUp CLEAN_UPS[] = {
    {" .", ".", false},   {" ?", "?", false},     {" !", "!", false},     {" ,", ",", false},
    {" ' ", "'", false},  {" n't", "n't", false}, {" 'm", "'m", false},   {" do not", " don't", true},
    {" 's", "'s", false}, {" 've", "'ve", false}, {" 're", "'re", false}, {0},
};

static tycho_status write_afresh(Stage *stage, Text text) {
  stage->written.size = 0;
  return buffer_append_text(&stage->written, text);
}

// Changes what the stage has written.
static tycho_status substitute(Stage *stage, Text from, const char *to) {
  if (!from.length) return TYCHO_OK;
  Buffer source = stage->written;
  stage->written = stage->scratch;
  stage->scratch = source;
  stage->written.size = 0;
  return pattern_replace(&(Pattern){.string = from}, &stage->written, buffer_text(&source), text_of(to),
                         SIZE_MAX);
}

// Each replacement has a mark or a second space.
static bool may_need_clean_up(Text text) {
  for (size_t i = 1; i < text.length; i++) {
    char byte = text.bytes[i];
    if (byte == '.' || byte == '?' || byte == '!' || byte == ',' || byte == '\'' || byte == ' ') return true;
  }
  return false;
}

static tycho_status clean_up(Stage *stage) {
  if (!stage->rule->cleans_up || !may_need_clean_up(buffer_text(&stage->written))) return TYCHO_OK;
  for (const CleanUp *entry = CLEAN_UPS; entry->from; entry++)
    TRY(substitute(stage, text_of(entry->from), entry->to));
  return TYCHO_OK;
}

// Without a prefix, every token starts a word.
static tycho_status join_word_piece(Stage *stage, const Fragment *token) {
  Text prefix = stage->rule->text, text = token->text;
  bool continues = stage->progress.tokens && prefix.bytes && text_starts_with(text, prefix);
  TRY(write_afresh(stage, text_of(stage->progress.tokens && !continues ? " " : "")));
  TRY(buffer_append_text(&stage->written, text_slice(text, continues ? prefix.length : 0, text.length)));
  TRY(clean_up(stage));
  return stage_pass(stage, buffer_text(&stage->written), true);
}

const Action JOIN_WORD_PIECES = {.take = join_word_piece};

static tycho_status pass_held_end(Stage *stage, const char *space) {
  if (!stage->progress.is_open) return TYCHO_OK;
  TRY(write_afresh(stage, buffer_text(&stage->held)));
  TRY(substitute(stage, stage->rule->text, space));
  return stage_pass(stage, buffer_text(&stage->written), true);
}

// From its first suffix on, a token waits until it is known whether another follows.
static tycho_status end_word(Stage *stage, const Fragment *token) {
  TRY(pass_held_end(stage, " "));
  Text text = token->text, suffix = stage->rule->text;
  const char *found = memmem(text.bytes, text.length, suffix.bytes, suffix.length);
  size_t stop = found && suffix.length ? (size_t)(found - text.bytes) : text.length;
  stage->held.size = 0;
  TRY(buffer_append_text(&stage->held, text_slice(text, stop, text.length)));
  return stage_pass(stage, text_slice(text, 0, stop), false);
}

static tycho_status end_last_word(Stage *stage) {
  return pass_held_end(stage, "");
}

const Action END_WORDS = {.take = end_word, .finish = end_last_word};

static tycho_status collapse(Stage *stage, const Fragment *token) {
  if (stage->progress.tokens && text_equals(token->text, buffer_text(&stage->held))) return TYCHO_OK;
  stage->held.size = 0;
  TRY(buffer_append_text(&stage->held, token->text));
  TRY(write_afresh(stage, token->text));
  TRY(substitute(stage, stage->rule->text, ""));
  TRY(clean_up(stage));
  if (stage->rule->cleans_up) TRY(substitute(stage, stage->rule->delimiter, " "));
  return stage->written.size ? stage_pass(stage, buffer_text(&stage->written), true) : TYCHO_OK;
}

const Action COLLAPSE_CTC = {.take = collapse};
