// Every token, the model's and the added ones, by id and by spelling. Where two share a spelling, the later
// is found.
#ifndef TYCHO_TOKENIZER_VOCABULARY_H
#define TYCHO_TOKENIZER_VOCABULARY_H

#include "tokenizer/text/buffer.h"

#define MAX_ID ((1 << 22) - 1)
#define NO_ID UINT32_MAX

// How decoding reads a token's `output`.
typedef enum Reading {
  BYTES,         // through the byte alphabet
  TEXT,          // as it stands
  BYTE_OR_TEXT,  // as one byte, unless that turns out to be part of no character
} Reading;

typedef struct Token {
  Span spelling;
  Span output;  // the spelling that decoding reads, which a normalizer may have changed
  uint8_t reading;
  bool exists;
  bool from_bpe;  // it is one character, or a merge makes it
  bool special;
  bool skippable;   // by skip_special_tokens
  bool only_added;  // the model lacks it
} Token;

typedef struct Vocabulary {
  Buffer tokens;  // by id
  Buffer texts;
  uint32_t *slots;  // a hash table by spelling, of ids plus 1
  size_t slot_count;
  size_t count;  // of the tokens that exist
} Vocabulary;

// `capacity` is the most tokens that it will hold.
tycho_status vocabulary_create(Vocabulary *vocabulary, size_t capacity);
void vocabulary_free(Vocabulary *vocabulary);

tycho_status vocabulary_add(Vocabulary *vocabulary, Text spelling, int64_t id);
// Frees the id of a token whose spelling is about to be added again.
void vocabulary_retire(Vocabulary *vocabulary, uint32_t id);

tycho_status vocabulary_set_output(Vocabulary *vocabulary, uint32_t id, Text output);

// NO_ID for an unknown spelling.
uint32_t vocabulary_find(const Vocabulary *vocabulary, Text spelling);

// The same among the model's tokens.
uint32_t vocabulary_find_own(const Vocabulary *vocabulary, Text spelling);

// The highest id plus 1.
static inline size_t vocabulary_size(const Vocabulary *vocabulary) {
  return BUFFER_COUNT(&vocabulary->tokens, Token);
}

// NULL for an id that has no token.
static inline Token *vocabulary_token(const Vocabulary *vocabulary, uint64_t id) {
  Token *tokens = vocabulary->tokens.data;
  return id < vocabulary_size(vocabulary) && tokens[id].exists ? &tokens[id] : NULL;
}

static inline Text vocabulary_text(const Vocabulary *vocabulary, Span span) {
  return buffer_span(&vocabulary->texts, span);
}

#endif
