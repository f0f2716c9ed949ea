// Byte-level BPE, as a tokenizer.json describes it. One thread at a time may use a tokenizer.
#ifndef TYCHO_TOKENIZER_TOKENIZER_H
#define TYCHO_TOKENIZER_TOKENIZER_H

#include "tokenizer/added.h"
#include "tokenizer/bpe.h"
#include "tokenizer/pre_tokenizer.h"
#include "tokenizer/template.h"

typedef struct Tokenizer {
  size_t references;
  Vocabulary vocabulary;
  // In the order in which a text meets them:
  Added added;
  Normalizer normalizer;
  PreTokenizer pre_tokenizer;
  Bpe bpe;
  Template template;
  char *folder;                // NULL for a file that was loaded alone
  Json *roles;                 // an object with the spellings of "bos_token" and the like, or NULL
  bool splits_special_tokens;  // by default
} Tokenizer;

// `path` is the file, or a folder that holds one named tokenizer.json. Only a folder has settings beside it.
tycho_status tokenizer_load(Tokenizer **tokenizer, const char *path);
Tokenizer *tokenizer_retain(Tokenizer *tokenizer);
void tokenizer_release(Tokenizer *tokenizer);

// Appends ids, each a uint32_t. The text must be under 2 GiB.
tycho_status tokenizer_encode(Tokenizer *tokenizer, Buffer *ids, Text text, bool add_special_tokens,
                              const Buffer *plain);

#endif
