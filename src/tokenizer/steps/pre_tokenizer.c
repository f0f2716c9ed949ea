// Each type of pre-tokenizer, in terms of the steps.
#include "tokenizer/steps/pre_tokenizer.h"

#include "tokenizer/steps/rewrite.h"
#include "tokenizer/steps/split.h"

// What ByteLevel means by "use_regex".
static const char BYTE_LEVEL_PATTERN[] =
    "'(?:s|t|re|ve|m|ll|d)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

static tycho_status add_split(Steps *steps, Pattern pattern, Behavior behavior) {
  return steps_add(steps, (Step){.run = split_at_matches, .pattern = pattern, .behavior = behavior});
}

static tycho_status add_split_as_set(Steps *steps, Pattern pattern, const Json *settings) {
  // In the order of Behavior.
  static const char *const NAMES[] = {"Isolated",       "Removed",    "MergedWithPrevious",
                                      "MergedWithNext", "Contiguous", NULL};
  int behavior = ISOLATED;
  TRY(setting_choice(&behavior, settings, "behavior", NAMES));
  return add_split(steps, pattern, (Behavior)behavior);
}

static tycho_status load_split(void *steps, const Json *settings) {
  TRY(add_split_as_set(steps, (Pattern){0}, settings));
  TRY(setting_flag(&steps_last(steps)->invert, settings, "invert"));
  return setting_pattern(&steps_last(steps)->pattern, settings);
}

static tycho_status load_punctuation(void *steps, const Json *settings) {
  return add_split_as_set(steps, (Pattern){.set = &PUNCTUATION_MARKS}, settings);
}

static tycho_status load_whitespace_split(void *steps, const Json *settings) {
  return add_split(steps, (Pattern){.set = &WHITE_SPACE}, REMOVED);
}

static tycho_status load_whitespace(void *steps, const Json *settings) {
  TRY(load_whitespace_split(steps, settings));
  return add_split(steps, (Pattern){.set = &WORD_CHARACTERS}, CONTIGUOUS);
}

static tycho_status load_bert(void *steps, const Json *settings) {
  TRY(load_whitespace_split(steps, settings));
  return load_punctuation(steps, NULL);
}

static tycho_status load_delimiter(void *steps, const Json *settings) {
  Pattern pattern = {0};
  TRY(setting_character(&pattern.string, settings, "delimiter"));
  return add_split(steps, pattern, REMOVED);
}

static tycho_status load_digits(void *steps, const Json *settings) {
  bool individual = false;
  TRY(setting_flag(&individual, settings, "individual_digits"));
  return add_split(steps, (Pattern){.set = &NUMERALS}, individual ? ISOLATED : CONTIGUOUS);
}

static tycho_status load_fixed_length(void *steps, const Json *settings) {
  Step step = {.run = split_by_length, .length = 5};
  TRY(setting_count(&step.length, settings, "length"));
  if (!step.length) return FAIL(IO, "'length' must be 1 or more");
  return steps_add(steps, step);
}

static tycho_status load_scripts(void *steps, const Json *settings) {
  return steps_add(steps, (Step){.run = split_by_script});
}

static tycho_status add_prefix(Steps *steps, Text text, bool first_only) {
  return steps_add(
      steps, (Step){.run = prepend_text, .text = text, .unless_present = true, .first_only = first_only});
}

static tycho_status load_byte_level(void *steps, const Json *settings) {
  bool prepends = true, splits = true;
  TRY(setting_flag(&prepends, settings, "add_prefix_space"));
  TRY(setting_flag(&splits, settings, "use_regex"));
  if (prepends) TRY(add_prefix(steps, text_of(" "), false));
  if (splits) TRY(add_split(steps, (Pattern){0}, ISOLATED));
  if (splits) TRY(pattern_create(&steps_last(steps)->pattern, BYTE_LEVEL_PATTERN, true));
  return steps_add(steps, (Step){.run = spell_bytes});
}

static tycho_status load_metaspace(void *steps, const Json *settings) {
  Text mark;
  int scheme;
  bool splits = true;
  TRY(setting_character(&mark, settings, "replacement"));
  TRY(setting_prepend_scheme(&scheme, settings));
  TRY(setting_flag(&splits, settings, "split"));
  TRY(steps_add(steps, (Step){.run = replace_matches, .pattern.string = text_of(" "), .text = mark}));
  if (scheme != PREPEND_NEVER) TRY(add_prefix(steps, mark, scheme == PREPEND_FIRST));
  return splits ? add_split(steps, (Pattern){.string = mark}, MERGED_WITH_NEXT) : TYCHO_OK;
}

static const StepKind KINDS[] = {
    {"BertPreTokenizer", load_bert},
    {"ByteLevel", load_byte_level},
    {"CharDelimiterSplit", load_delimiter},
    {"Digits", load_digits},
    {"FixedLength", load_fixed_length},
    {"Metaspace", load_metaspace},
    {"Punctuation", load_punctuation},
    {"Split", load_split},
    {"UnicodeScripts", load_scripts},
    {"Whitespace", load_whitespace},
    {"WhitespaceSplit", load_whitespace_split},
    {0},
};

tycho_status pre_tokenizer_load(Steps *steps, const Json *settings) {
  return load_kinds(steps, settings, KINDS, "pretokenizers");
}

// Metaspace's prefix is its second step, and the first removes nothing.
bool pre_tokenizer_needs_origins(const Steps *steps, bool follows_normalizer) {
  for (size_t i = follows_normalizer ? 0 : 2; i < steps_count(steps); i++) {
    if (((const Step *)steps->list.data)[i].first_only) return true;
  }
  return false;
}
