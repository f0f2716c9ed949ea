// Reading the settings beside a tokenizer.json, and applying them as transformers 5 does.
#include "tokenizer/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/prefix.h"
#include "files/text.h"

#define END_OF_TEXT "<|endoftext|>"
#define FORCED_CLEAN_UP "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"

static const TokenizerClass CLASSES[] = {
    {"GPT2Tokenizer", " gpt2 gpt_neo gptj codegen phi ", END_OF_TEXT, END_OF_TEXT, END_OF_TEXT, NULL, false},
    {"CodeGenTokenizer", "", END_OF_TEXT, END_OF_TEXT, END_OF_TEXT, NULL, false},
    {"GPTNeoXTokenizer", " gpt_neox ", END_OF_TEXT, END_OF_TEXT, END_OF_TEXT, "<|padding|>", false},
    {"Qwen2Tokenizer", " qwen2 qwen2_moe qwen3 qwen3_moe ", NULL, END_OF_TEXT, END_OF_TEXT, END_OF_TEXT,
     true},
    {"RobertaTokenizer", " roberta bart ", "<s>", "</s>", "<unk>", "<pad>", false},
};

// Mistral's own pattern, which its early tokenizer.json files lack.
static const char MISTRAL_PATTERN[] =
    "[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]*[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]+|"
    "[^\\r\\n\\p{L}\\p{N}]?[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]+[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]*|"
    "\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+";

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

static bool is_among(const char *word, const char *words) {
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
  bool cleans_up = false, is_forced = false, flag = false;
  TRY(setting_flag(&flag, settings, "add_prefix_space"));
  TRY(setting_flag(&flag, settings, "split_special_tokens"));
  TRY(setting_flag(&flag, settings, "fix_mistral_regex"));
  TRY(setting_flag(&cleans_up, settings, "clean_up_tokenization_spaces"));
  TRY(setting_flag(&is_forced, settings, FORCED_CLEAN_UP));
  const char *refused = cleans_up && is_forced ? FORCED_CLEAN_UP : NULL;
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

// The last step of a pre-tokenizer, which is ByteLevel in any that loads.
static Json *last_step(Json *step) {
  const Json *steps = json_member(step, "pretokenizers");
  return json_length(steps) ? last_step(json_item(steps, json_length(steps) - 1)) : step;
}

static tycho_status set_prefix_space(const Config *config, Json *byte_level) {
  const Json *wanted = json_member(config->settings, "add_prefix_space");
  const Json *own = json_member(byte_level, "add_prefix_space");
  if (!json_is_object(byte_level) || json_is_true(wanted) == (!own || json_is_true(own))) return TYCHO_OK;
  if (config->class) {
    bool set = json_set(byte_level, "add_prefix_space", json_object_new_boolean(json_is_true(wanted)));
    return set ? TYCHO_OK : OUT_OF_HOST_MEMORY();
  }
  const char *name = class_name(config);
  if (!wanted || !name || starts_with(name, "PreTrainedTokenizer") || starts_with(name, "TokenizersBackend"))
    return TYCHO_OK;
  return FAIL(UNSUPPORTED,
              "'add_prefix_space' differs from tokenizer.json, which is not supported for a '%s'",
              excerpt(name).text);
}

static bool heeds_mistral_fix(const Config *config, const Json *root) {
  size_t size = json_member_count(json_member(json_member(root, "model"), "vocab"));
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
  return json_set(pattern, "Regex", json_object_new_string(MISTRAL_PATTERN)) ? TYCHO_OK
                                                                             : OUT_OF_HOST_MEMORY();
}

tycho_status config_apply(const Config *config, Json *root, Json *roles) {
  Json *pre_tokenizer = json_member(root, "pre_tokenizer");
  tycho_status status = set_prefix_space(config, last_step(pre_tokenizer));
  if (!status && heeds_mistral_fix(config, root)) status = fix_mistral_pattern(pre_tokenizer);
  TRY(config_blame(status, config, SETTINGS_FILE));
  return config_add_tokens(config, root, roles);
}
