// The files that transformers reads beside a tokenizer.json: tokenizer_config.json, special_tokens_map.json,
// added_tokens.json, and config.json for the tokenizer's class.
#ifndef TYCHO_TOKENIZER_CONFIG_H
#define TYCHO_TOKENIZER_CONFIG_H

#include "base/status.h"
#include "files/text.h"
#include "tokenizer/settings.h"

// Which of the settings a class of transformers heeds.
typedef enum Family { BYTE_LEVEL_FAMILY, SENTENCEPIECE_FAMILY, WORDPIECE_FAMILY } Family;

// In transformers' order.
enum { ROLE_COUNT = 7 };
#define ROLE_NAMES "bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"

// What one of transformers' tokenizer classes does that a tokenizer.json does not say.
typedef struct TokenizerClass {
  const char *name;
  const char *model_types;           // whose default it is, each between spaces
  const char *defaults[ROLE_COUNT];  // the token for each role, or NULL
  Family family;
  bool resets_special_tokens;  // to match whole and unnormalized, whatever the files say
} TokenizerClass;

// A file that is missing is NULL.
typedef struct Config {
  const char *folder;
  Json *settings;  // tokenizer_config.json
  Json *special_tokens_map, *added_tokens, *model;
  const TokenizerClass *class;  // NULL for one that takes tokenizer.json as it is
} Config;

// Fills a zeroed `config`, also when it fails. Refuses the settings that are not implemented.
tycho_status config_read(Config *config, const char *folder);
void config_free(Config *config);

// Puts the path of that file of the folder before the message of a failure.
static inline tycho_status config_blame(tycho_status status, const Config *config, const char *file) {
  if (status) set_error_message("%s/%s: %s", excerpt(config->folder).text, file, tycho_error_message());
  return status;
}

// These edit the content of tokenizer.json, so that it says what the settings say. The second appends to its
// "added_tokens", and fills the object `roles` with the spellings of "bos_token" and the like.
tycho_status config_edit_steps(const Config *config, Json *root, size_t vocabulary_size);
tycho_status config_add_tokens(const Config *config, Json *root, Json *roles);

// Whether decoding takes the spaces out from before punctuation.
bool config_cleans_up(const Config *config, bool is_bpe);

// `words` has each between spaces. `word` may be NULL.
bool is_among(const char *word, const char *words);

// A pattern whose words end where the case changes. A word may take an `ending` along.
#define CAPITALS "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define SMALL_LETTERS "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORDS(ending, digits)                                                                 \
  "[^\\r\\n\\p{L}\\p{N}]?" CAPITALS "*" SMALL_LETTERS "+" ending "|[^\\r\\n\\p{L}\\p{N}]?" CAPITALS \
  "+" SMALL_LETTERS "*" ending "|" digits "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

#define SETTINGS_FILE "tokenizer_config.json"
#define SPECIAL_TOKENS_FILE "special_tokens_map.json"
#define ADDED_TOKENS_FILE "added_tokens.json"

#endif
