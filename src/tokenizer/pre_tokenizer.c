// Reading the steps of a pre-tokenizer, and running them.
#include "tokenizer/pre_tokenizer.h"

// Each compiles a pattern, and reads all of every text.
enum { MAX_SPLITS = 64 };

// What ByteLevel means by "use_regex".
static const char BYTE_LEVEL_PATTERN[] =
    "'(?:s|t|re|ve|m|ll|d)| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

// What Digits means by one. Unlike the patterns, it knows Unicode 17.
#define DIGIT "[\\p{N}\\x{11DE0}-\\x{11DE9}\\x{16FF4}-\\x{16FF6}]"

static const char *const BEHAVIOR_NAMES[BEHAVIOR_COUNT] = {
    [ISOLATED] = "Isolated",
    [REMOVED] = "Removed",
    [MERGED_WITH_PREVIOUS] = "MergedWithPrevious",
    [MERGED_WITH_NEXT] = "MergedWithNext",
    [CONTIGUOUS] = "Contiguous",
};

static tycho_status add_split(PreTokenizer *pre_tokenizer, Split split, const char *source, bool is_regex) {
  if (BUFFER_COUNT(&pre_tokenizer->splits, Split) == MAX_SPLITS)
    return FAIL(UNSUPPORTED, "at most %d steps may come before ByteLevel", MAX_SPLITS);
  TRY(pattern_create(&split.pattern, source, is_regex));
  tycho_status status = BUFFER_PUSH(&pre_tokenizer->splits, Split, split);
  if (status) pattern_free(split.pattern);
  return status;
}

static tycho_status load_split(PreTokenizer *pre_tokenizer, const Json *settings) {
  Split split = {0};
  const char *behavior, *source;
  TRY(setting_flag(&split.invert, settings, "invert"));
  TRY(setting_string(&behavior, settings, "behavior"));
  while (strcmp(behavior, BEHAVIOR_NAMES[split.behavior]) != 0) {
    if (++split.behavior < BEHAVIOR_COUNT) continue;
    return refuse_type(behavior, "Isolated, Removed, MergedWithPrevious, MergedWithNext and Contiguous");
  }
  Json *pattern;
  TRY(setting_require(&pattern, settings, "pattern", json_type_object));
  bool is_regex = !json_member(pattern, "String");
  TRY(setting_string(&source, pattern, is_regex ? "Regex" : "String"));
  return add_split(pre_tokenizer, split, source, is_regex);
}

static tycho_status load_digits(PreTokenizer *pre_tokenizer, const Json *settings) {
  bool individual = false;
  TRY(setting_flag(&individual, settings, "individual_digits"));
  return add_split(pre_tokenizer, (Split){.behavior = ISOLATED}, individual ? DIGIT : DIGIT "+", true);
}

static tycho_status load_byte_level(PreTokenizer *pre_tokenizer, const Json *settings) {
  bool use_regex = true;
  pre_tokenizer->has_byte_level = pre_tokenizer->add_prefix_space = true;
  TRY(setting_flag(&pre_tokenizer->add_prefix_space, settings, "add_prefix_space"));
  TRY(setting_flag(&use_regex, settings, "use_regex"));
  return use_regex ? pattern_create(&pre_tokenizer->byte_level.pattern, BYTE_LEVEL_PATTERN, true) : TYCHO_OK;
}

static tycho_status load_step(PreTokenizer *pre_tokenizer, const Json *settings) {
  const char *type;
  TRY(setting_string(&type, settings, "type"));
  if (strcmp(type, "Sequence") == 0) {
    Json *steps;
    TRY(setting_require(&steps, settings, "pretokenizers", json_type_array));
    for (size_t i = 0; i < json_length(steps); i++) TRY(load_step(pre_tokenizer, json_item(steps, i)));
    return TYCHO_OK;
  }
  tycho_status (*load)(PreTokenizer *, const Json *) = NULL;
  if (strcmp(type, "Split") == 0) load = load_split;
  if (strcmp(type, "Digits") == 0) load = load_digits;
  if (strcmp(type, "ByteLevel") == 0) load = load_byte_level;
  if (!load) return refuse_type(type, "ByteLevel, Split, Digits and Sequence");
  if (pre_tokenizer->has_byte_level) return FAIL(UNSUPPORTED, "'%s' after ByteLevel is not supported", type);
  return blame_setting(load(pre_tokenizer, settings), type);
}

tycho_status pre_tokenizer_load(PreTokenizer *pre_tokenizer, const Json *settings) {
  if (settings) TRY(load_step(pre_tokenizer, settings));
  return pre_tokenizer->has_byte_level ? TYCHO_OK
                                       : FAIL(UNSUPPORTED, "BPE without ByteLevel is not supported");
}

void pre_tokenizer_free(PreTokenizer *pre_tokenizer) {
  Split *splits = pre_tokenizer->splits.data;
  for (size_t i = 0; i < BUFFER_COUNT(&pre_tokenizer->splits, Split); i++) pattern_free(splits[i].pattern);
  buffer_free(&pre_tokenizer->splits);
  pattern_free(pre_tokenizer->byte_level.pattern);
}

static tycho_status split_each(const Split *split, Words *words) {
  Buffer before = words->list;
  words->list = words->spare_list;
  words->list.size = 0;
  words->spare_list = before;
  for (size_t i = 0; i < BUFFER_COUNT(&before, Text); i++) {
    TRY(split_apply(split, &words->list, ((const Text *)before.data)[i]));
  }
  return TYCHO_OK;
}

static tycho_status add_prefix_spaces(Words *words, size_t total_length) {
  Text *list = words->list.data;
  size_t count = BUFFER_COUNT(&words->list, Text);
  words->spaced_text.size = 0;
  TRY(buffer_reserve(&words->spaced_text, total_length + count));
  char *end = words->spaced_text.data;
  for (Text *word = list; word < list + count; word++) {
    if (word->bytes[0] == ' ') continue;
    *end = ' ';
    memcpy(end + 1, word->bytes, word->length);
    *word = (Text){end, word->length + 1};
    end += word->length;
  }
  return TYCHO_OK;
}

tycho_status pre_tokenize(const PreTokenizer *pre_tokenizer, Words *words, Text text) {
  words->list.size = 0;
  if (!text.length) return TYCHO_OK;
  TRY(BUFFER_PUSH(&words->list, Text, text));
  const Split *splits = pre_tokenizer->splits.data;
  for (size_t i = 0; i < BUFFER_COUNT(&pre_tokenizer->splits, Split); i++) TRY(split_each(&splits[i], words));
  if (pre_tokenizer->add_prefix_space && words->list.size) TRY(add_prefix_spaces(words, text.length));
  return pre_tokenizer->byte_level.pattern ? split_each(&pre_tokenizer->byte_level, words) : TYCHO_OK;
}

void words_free(Words *words) {
  buffer_free(&words->list);
  buffer_free(&words->spare_list);
  buffer_free(&words->spaced_text);
}
