// The file's "pre_tokenizer", which cuts text into the words that no token crosses.
#ifndef TYCHO_TOKENIZER_PRE_TOKENIZER_H
#define TYCHO_TOKENIZER_PRE_TOKENIZER_H

#include "tokenizer/settings.h"
#include "tokenizer/split.h"

// The splits, then ByteLevel, which may add spaces and split once more.
typedef struct PreTokenizer {
  Buffer splits;
  bool has_byte_level, add_prefix_space;
  Split byte_level;  // its pattern may be NULL
} PreTokenizer;

// All zero at first, and good for any number of texts.
typedef struct Words {
  Buffer list;  // of Text
  Buffer spare_list, spaced_text;
} Words;

tycho_status pre_tokenizer_load(PreTokenizer *pre_tokenizer, const Json *settings);
void pre_tokenizer_free(PreTokenizer *pre_tokenizer);

// Replaces the list of words, which point into `text` or `words`.
tycho_status pre_tokenize(const PreTokenizer *pre_tokenizer, Words *words, Text text);
void words_free(Words *words);

#endif
