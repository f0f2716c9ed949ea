// The tokenizer in a GGUF file's metadata, translated into what its tokenizer.json would say.
#ifndef TYCHO_TOKENIZER_GGUF_TRANSLATION_H
#define TYCHO_TOKENIZER_GGUF_TRANSLATION_H

#include "tokenizer/gguf/tokens.h"

typedef struct Translation {
  Buffer text;  // of the tokenizer.json; a zero byte follows it
  Tables tables;
  Buffer tokens;         // a list of GgufToken
  Json *roles;           // the spellings of "bos_token" and the like
  Json *chat_templates;  // their texts by name
} Translation;

// Fills a zeroed `translation`, also when it fails. The text's "vocab" and "merges" are empty unless it is to
// be `whole`.
tycho_status gguf_translate(Translation *translation, const char *path, bool whole);
void translation_free(Translation *translation);

#endif
