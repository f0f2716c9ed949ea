// A tokenizer, as a tokenizer.json describes it. Lua states on several threads may share it.
#ifndef TYCHO_TOKENIZER_TOKENIZER_H
#define TYCHO_TOKENIZER_TOKENIZER_H

#include <pthread.h>
#include <stdatomic.h>

#include "tokenizer/added.h"
#include "tokenizer/models/word_cache.h"
#include "tokenizer/post_processor.h"

typedef struct Tokenizer {
  atomic_size_t references;
  pthread_mutex_t encoding;  // guards the cache, and the scratch memory of the steps and the model
  Json *settings;            // the parts borrow its strings
  Vocabulary vocabulary;
  // In the order in which a text meets them:
  Added added;
  Steps normalizer, pre_tokenizer;
  CachedWord *cache;
  Model model;
  PostProcessor post_processor;
  Buffer decoder;  // a list of Rule
  bool needs_origins;
  // What its folder says:
  char *folder;                // NULL for a file that was loaded alone
  Json *roles;                 // an object with the spellings of "bos_token" and the like, or NULL
  bool splits_special_tokens;  // by default
  Json *chat_templates;        // of a GGUF file, by name; else NULL
} Tokenizer;

// `path` is a GGUF file, a tokenizer.json, or a folder that holds a file of that name. Only a folder has
// settings beside it.
tycho_status tokenizer_load(Tokenizer **tokenizer, const char *path);

// From the text of a tokenizer.json, which a zero byte must follow. Messages start with `name`. The settings
// in `folder` are applied, unless it is NULL.
tycho_status tokenizer_parse(Tokenizer **tokenizer, Text text, const char *name, const char *folder);

Tokenizer *tokenizer_retain(Tokenizer *tokenizer);
void tokenizer_release(Tokenizer *tokenizer);

#endif
