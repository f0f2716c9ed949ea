// The file's "model", which turns one word at a time into tokens.
#ifndef TYCHO_TOKENIZER_MODELS_MODEL_H
#define TYCHO_TOKENIZER_MODELS_MODEL_H

#include "tokenizer/models/trie.h"
#include "tokenizer/settings.h"
#include "tokenizer/tables.h"
#include "tokenizer/vocabulary.h"

// A token, and its bytes in the word.
typedef struct Cut {
  uint32_t id, start, stop;
} Cut;

// The characters of one or two bytes.
enum { SHORT_CHARACTERS = 0x800 };

typedef struct Bpe {
  PairMap ranks;      // of the merges, by the ids that they join; the first has rank 1
  uint32_t *results;  // the id that a merge makes, by rank
  uint32_t character_ids[SHORT_CHARACTERS];
  bool fuse_unknown, ignore_merges;
  // Whether a word may be cut before a U+2581 that follows a token's last byte. No merge reaches over there.
  bool has_parts, parts_before_space[256];
} Bpe;

typedef struct Model Model;

// Appends the Cuts of a word, which is not empty.
typedef tycho_status WordEncoder(Model *model, Buffer *cuts, Text word);

struct Model {
  WordEncoder *encode;
  Vocabulary *vocabulary;
  Text unknown;            // the spelling of the token for what has no other, or empty
  uint32_t unknown_id;     // NO_ID if the vocabulary lacks it
  Text prefix, suffix;     // of the tokens that continue a word, and of those that end one
  uint32_t byte_ids[256];  // of <0x00> to <0xFF>; all NO_ID without byte fallback
  Bpe bpe;
  Trie trie;                      // WordPiece's and Unigram's
  size_t longest_word;            // WordPiece's, in characters
  double *scores, unknown_score;  // Unigram's
  Buffer scratch[4];
};

static inline tycho_status refuse_unknown(const Model *model) {
  return FAIL(UNSUPPORTED, "the text needs the token for unknown text, and the vocabulary has no '%s'",
              model->unknown.length ? excerpt_of(model->unknown).text : "unk_token");
}

static inline tycho_status cut_unknown(const Model *model, Buffer *cuts, size_t start, size_t stop) {
  if (model->unknown_id == NO_ID) return refuse_unknown(model);
  return BUFFER_PUSH(cuts, Cut, {model->unknown_id, (uint32_t)start, (uint32_t)stop});
}

static inline bool has_byte_tokens(const Model *model, Text text) {
  for (size_t i = 0; i < text.length; i++) {
    if (model->byte_ids[(uint8_t)text.bytes[i]] == NO_ID) return false;
  }
  return true;
}

#endif
