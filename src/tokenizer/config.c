// Reading the settings beside a tokenizer.json, and applying them as transformers 5 does.
#include "tokenizer/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/prefix.h"
#include "files/text.h"

#define END_OF_TEXT "<|endoftext|>"
#define CLEAN_UP "clean_up_tokenization_spaces"
#define FORCED_CLEAN_UP "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"

#define GPT2_TOKENS END_OF_TEXT, END_OF_TEXT, END_OF_TEXT
#define BERT_TOKENS NULL, NULL, "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"
#define ROBERTA_TOKENS(unknown) "<s>", "</s>", unknown, "</s>", "<pad>", "<s>", "<mask>"

// clang-format off
static const TokenizerClass CLASSES[] = {
    {"GPT2Tokenizer", " gpt2 gpt_neo gptj codegen phi ", {GPT2_TOKENS}, BYTE_LEVEL_FAMILY, false},
    {"CodeGenTokenizer", "", {GPT2_TOKENS}, BYTE_LEVEL_FAMILY, false},
    {"GPTNeoXTokenizer", " gpt_neox ", {GPT2_TOKENS, NULL, "<|padding|>"}, BYTE_LEVEL_FAMILY, false},
    {"Qwen2Tokenizer", " qwen2 qwen2_moe qwen3 qwen3_moe ",
     {NULL, END_OF_TEXT, END_OF_TEXT, NULL, END_OF_TEXT}, BYTE_LEVEL_FAMILY, true},
    {"RobertaTokenizer", " roberta bart ", {ROBERTA_TOKENS("<unk>")}, BYTE_LEVEL_FAMILY, false},
    {"LlamaTokenizer", "", {"<s>", "</s>", "<unk>"}, SENTENCEPIECE_FAMILY, false},
    {"GemmaTokenizer", " gemma gemma2 gemma3 gemma3_text ",
     {"<bos>", "<eos>", "<unk>", NULL, "<pad>", NULL, "<mask>"}, SENTENCEPIECE_FAMILY, false},
    {"T5Tokenizer", " t5 ", {NULL, "</s>", "<unk>", NULL, "<pad>"}, SENTENCEPIECE_FAMILY, false},
    {"XLMRobertaTokenizer", " xlm-roberta ", {ROBERTA_TOKENS("<unk>")}, SENTENCEPIECE_FAMILY, false},
    {"BertTokenizer", " bert distilbert electra ", {BERT_TOKENS}, WORDPIECE_FAMILY, false},
    {"DistilBertTokenizer", "", {BERT_TOKENS}, WORDPIECE_FAMILY, false},
    {"ElectraTokenizer", "", {BERT_TOKENS}, WORDPIECE_FAMILY, false},
    {"MPNetTokenizer", " mpnet ", {ROBERTA_TOKENS("[UNK]")}, WORDPIECE_FAMILY, false},
};
// clang-format on

// Mistral's own pattern, which its early tokenizer.json files lack.
static const char MISTRAL_PATTERN[] = CASED_WORDS("", "\\p{N}");

// A link that leads nowhere is a damaged download, and no missing file.
static tycho_status read_optional(Json **object, const Config *config, const char *file) {
  char *path;
  if (asprintf(&path, "%s/%s", config->folder, file) < 0) return OUT_OF_HOST_MEMORY();
  struct stat entry;
  bool missing = lstat(path, &entry) != 0 && errno == ENOENT;
  tycho_status status = missing ? TYCHO_OK : read_json_file(object, path, LAST_DUPLICATE_HOLDS);
  free(path);
  return config_blame(status, config, file);
}

bool is_among(const char *word, const char *words) {
  char spaced[64];
  return word && snprintf(spaced, sizeof spaced, " %s ", word) < (int)sizeof spaced && strstr(words, spaced);
}

static const char *model_type(const Config *config) {
  return json_text(json_member(config->model, "model_type"));
}

// NULL leaves the choice to the model's type. Many Qwen2 checkpoints name a wrong class.
static const char *class_name(const Config *config) {
  if (is_among(model_type(config), " qwen2 ")) return NULL;
  const char *name = json_text(json_member(config->settings, "tokenizer_class"));
  return name ? name : json_text(json_member(config->model, "tokenizer_class"));
}

static const TokenizerClass *find_class(const Config *config) {
  const char *name = class_name(config);
  for (const TokenizerClass *class = CLASSES; class < CLASSES + sizeof CLASSES / sizeof *CLASSES; class ++) {
    // The name may end in "Fast".
    if (name ? starts_with(name, class->name) : is_among(model_type(config), class->model_types))
      return class;
  }
  return NULL;
}

static tycho_status check_settings(const Json *settings) {
  static const char *const FLAGS[] = {"add_prefix_space", "split_special_tokens", "fix_mistral_regex",
                                      CLEAN_UP,           FORCED_CLEAN_UP,        NULL};
  for (const char *const *flag = FLAGS; *flag; flag++) TRY(setting_flag(&(bool){false}, settings, *flag));
  const char *refused = NULL;
  if (json_length(json_member(settings, "fast_tokenizer_files"))) refused = "fast_tokenizer_files";
  if (json_length(json_member(settings, "init_inputs"))) refused = "init_inputs";
  return refused ? FAIL(UNSUPPORTED, "'%s' is not supported", refused) : TYCHO_OK;
}

tycho_status config_read(Config *config, const char *folder) {
  config->folder = folder;
  TRY(read_optional(&config->model, config, "config.json"));
  TRY(read_optional(&config->settings, config, SETTINGS_FILE));
  config->class = find_class(config);
  TRY(config_blame(check_settings(config->settings), config, SETTINGS_FILE));
  if (json_has(config->settings, "added_tokens_decoder")) return TYCHO_OK;  // it replaces the older files
  TRY(read_optional(&config->special_tokens_map, config, SPECIAL_TOKENS_FILE));
  return read_optional(&config->added_tokens, config, ADDED_TOKENS_FILE);
}

void config_free(Config *config) {
  json_release(config->settings);
  json_release(config->special_tokens_map);
  json_release(config->added_tokens);
  json_release(config->model);
}

bool config_cleans_up(const Config *config, bool is_bpe) {
  return json_is_true(json_member(config->settings, CLEAN_UP)) &&
         (!is_bpe || json_is_true(json_member(config->settings, FORCED_CLEAN_UP)));
}

// The first step of that type in a member of tokenizer.json, or NULL.
static Json *find_step(Json *step, const char *list_key, const char *type) {
  const char *own = json_text(json_member(step, "type"));
  if (own && strcmp(own, type) == 0) return step;
  const Json *steps = json_member(step, list_key);
  Json *found = NULL;
  for (size_t i = 0; !found && i < json_length(steps); i++)
    found = find_step(json_item(steps, i), list_key, type);
  return found;
}

// Takes the value. A step that is missing stays so.
static tycho_status edit(Json *step, const char *key, Json *value) {
  if (!step) json_release(value);
  return !step || json_set(step, key, value) ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

// SentencePiece's first space comes from Prepend or from Metaspace, and Strip or Metaspace takes it off
// again.
static tycho_status drop_first_space(const Json *root) {
  Json *decoder = json_member(root, "decoder"), *splitter = json_member(root, "pre_tokenizer");
  TRY(edit(find_step(json_member(root, "normalizer"), "normalizers", "Prepend"), "prepend",
           json_object_new_string("")));
  TRY(edit(find_step(splitter, "pretokenizers", "Metaspace"), "prepend_scheme",
           json_object_new_string("never")));
  TRY(edit(find_step(decoder, "decoders", "Metaspace"), "prepend_scheme", json_object_new_string("never")));
  return edit(find_step(decoder, "decoders", "Strip"), "start", json_object_new_int(0));
}

static tycho_status set_bert_options(const Config *config, Json *normalizer) {
  static const char *const NAMES[][2] = {{"do_lower_case", "lowercase"},
                                         {"strip_accents", "strip_accents"},
                                         {"tokenize_chinese_chars", "handle_chinese_chars"}};
  for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
    bool value = false;
    TRY(setting_flag(&value, config->settings, NAMES[i][0]));
    if (json_member(config->settings, NAMES[i][0]))
      TRY(edit(normalizer, NAMES[i][1], json_object_new_boolean(value)));
  }
  return TYCHO_OK;
}

static bool is_of(const Config *config, Family family) {
  return config->class && config->class->family == family;
}

static tycho_status set_prefix_space(const Config *config, const Json *root) {
  const Json *wanted = json_member(config->settings, "add_prefix_space");
  Json *byte_level = find_step(json_member(root, "pre_tokenizer"), "pretokenizers", "ByteLevel");
  if (!byte_level)
    return is_of(config, SENTENCEPIECE_FAMILY) && wanted && !json_is_true(wanted) ? drop_first_space(root)
                                                                                  : TYCHO_OK;
  const Json *own = json_member(byte_level, "add_prefix_space");
  if (json_is_true(wanted) == (!own || json_is_true(own))) return TYCHO_OK;
  if (is_of(config, BYTE_LEVEL_FAMILY))
    return edit(byte_level, "add_prefix_space", json_object_new_boolean(json_is_true(wanted)));
  const char *name = class_name(config);
  if (!wanted || !name || starts_with(name, "PreTrainedTokenizer") || starts_with(name, "TokenizersBackend"))
    return TYCHO_OK;
  return FAIL(UNSUPPORTED,
              "'add_prefix_space' differs from tokenizer.json, which is not supported for a '%s'",
              excerpt(name).text);
}

static bool heeds_mistral_fix(const Config *config, size_t size) {
  if (!json_is_true(json_member(config->settings, "fix_mistral_regex")) || !config->model || size <= 100000)
    return false;
  const char *version = json_text(json_member(config->model, "transformers_version"));
  if (!version) return true;
  return strtol(version, NULL, 10) < 5 &&
         (!model_type(config) ||
          is_among(model_type(config), " mistral mistral3 voxtral ministral pixtral "));
}

static tycho_status fix_mistral_pattern(const Json *pre_tokenizer) {
  Json *pattern = json_member(json_item(json_member(pre_tokenizer, "pretokenizers"), 0), "pattern");
  if (!json_member(pattern, "Regex"))
    return FAIL(UNSUPPORTED,
                "'fix_mistral_regex' needs a pre-tokenizer that starts with a Split by a pattern");
  return edit(pattern, "Regex", json_object_new_string(MISTRAL_PATTERN));
}

tycho_status config_edit_steps(const Config *config, Json *root, size_t vocabulary_size) {
  tycho_status status = set_prefix_space(config, root);
  if (!status && is_of(config, WORDPIECE_FAMILY))
    status =
        set_bert_options(config, find_step(json_member(root, "normalizer"), "normalizers", "BertNormalizer"));
  if (!status && heeds_mistral_fix(config, vocabulary_size))
    status = fix_mistral_pattern(json_member(root, "pre_tokenizer"));
  return config_blame(status, config, SETTINGS_FILE);
}
