// Each type of decoder, in terms of the actions.
#include "tokenizer/decoders/rules.h"

#include "tokenizer/decoders/actions.h"

// Each is a level of recursion.
enum { MAX_RULES = 128 };

static tycho_status add_rule(Buffer *rules, Rule rule) {
  if (BUFFER_COUNT(rules, Rule) == MAX_RULES)
    return FAIL(UNSUPPORTED, "there may be at most %d steps", MAX_RULES);
  return BUFFER_PUSH(rules, Rule, rule);
}

static tycho_status load_byte_level(void *rules, const Json *settings) {
  return add_rule(rules, (Rule){.action = &READ_BYTE_LEVEL});
}

static tycho_status load_byte_fallback(void *rules, const Json *settings) {
  return add_rule(rules, (Rule){.action = &READ_BYTE_FALLBACK});
}

static tycho_status load_fuse(void *rules, const Json *settings) {
  return add_rule(rules, (Rule){.action = &FUSE});
}

static tycho_status load_replace(void *rules, const Json *settings) {
  const char *content;
  TRY(setting_string(&content, settings, "content"));
  Rule rule = {.text = text_of(content)};
  TRY(setting_pattern(&rule.pattern, settings));
  rule.action = rule.pattern.regex ? &REPLACE_REGEX : &REPLACE_STRING;
  tycho_status status = add_rule(rules, rule);
  if (status) pattern_free(&rule.pattern);
  return status;
}

static tycho_status load_metaspace(void *rules, const Json *settings) {
  Rule rule = {.action = &REPLACE_STRING, .text = text_of(" ")};
  int scheme;
  TRY(setting_character(&rule.pattern.string, settings, "replacement"));
  TRY(setting_prepend_scheme(&scheme, settings));
  rule.strips_first = scheme != PREPEND_NEVER;
  return add_rule(rules, rule);
}

static tycho_status load_strip(void *rules, const Json *settings) {
  Rule rule = {.action = &STRIP};
  TRY(setting_character(&rule.text, settings, "content"));
  TRY(setting_count(&rule.start, settings, "start"));
  TRY(setting_count(&rule.stop, settings, "stop"));
  return add_rule(rules, rule);
}

static tycho_status load_word_piece(void *rules, const Json *settings) {
  Rule rule = {.action = &JOIN_WORD_PIECES, .text = text_of("##"), .cleans_up = true};
  TRY(setting_text(&rule.text, settings, "prefix"));
  TRY(setting_flag(&rule.cleans_up, settings, "cleanup"));
  return add_rule(rules, rule);
}

static tycho_status load_bpe(void *rules, const Json *settings) {
  Rule rule = {.action = &END_WORDS, .text = text_of("</w>")};
  TRY(setting_text(&rule.text, settings, "suffix"));
  return add_rule(rules, rule);
}

static tycho_status load_ctc(void *rules, const Json *settings) {
  Rule rule = {
      .action = &COLLAPSE_CTC, .text = text_of("<pad>"), .delimiter = text_of("|"), .cleans_up = true};
  TRY(setting_text(&rule.text, settings, "pad_token"));
  TRY(setting_text(&rule.delimiter, settings, "word_delimiter_token"));
  TRY(setting_flag(&rule.cleans_up, settings, "cleanup"));
  return add_rule(rules, rule);
}

static const StepKind KINDS[] = {
    {"BPEDecoder", load_bpe},
    {"ByteFallback", load_byte_fallback},
    {"ByteLevel", load_byte_level},
    {"CTC", load_ctc},
    {"Fuse", load_fuse},
    {"Metaspace", load_metaspace},
    {"Replace", load_replace},
    {"Strip", load_strip},
    {"WordPiece", load_word_piece},
    {0},
};

// Without a decoder, tokens are joined by spaces.
tycho_status rules_load(Buffer *rules, const Json *settings) {
  return settings ? load_kinds(rules, settings, KINDS, "decoders")
                  : add_rule(rules, (Rule){.action = &JOIN_WORD_PIECES});
}

tycho_status rules_add_clean_up(Buffer *rules) {
  TRY(load_fuse(rules, NULL));
  for (const CleanUp *entry = CLEAN_UPS; entry->from; entry++) {
    Rule rule = {
        .action = &REPLACE_STRING, .pattern.string = text_of(entry->from), .text = text_of(entry->to)};
    if (!entry->only_within_token) TRY(add_rule(rules, rule));
  }
  return TYCHO_OK;
}

void rules_free(Buffer *rules) {
  for (size_t i = 0; i < BUFFER_COUNT(rules, Rule); i++) pattern_free(&((Rule *)rules->data)[i].pattern);
  buffer_free(rules);
}
