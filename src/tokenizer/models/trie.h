// The vocabulary as a trie of characters, to find every token that starts at a place in a word.
#ifndef TYCHO_TOKENIZER_MODELS_TRIE_H
#define TYCHO_TOKENIZER_MODELS_TRIE_H

#include "tokenizer/text/pair_map.h"
#include "tokenizer/text/unicode.h"
#include "tokenizer/vocabulary.h"

typedef struct Trie {
  PairMap edges;  // a node and a character lead to a node; the root is 0
  Buffer ids;     // of the token that ends at each node, or NO_ID
} Trie;

// Fills a zeroed trie, also when it fails.
tycho_status trie_create(Trie *trie, const Vocabulary *vocabulary);
void trie_free(Trie *trie);

// Follows the character at `*position`, and moves over it. False if the text ends there, or no token goes on
// so.
static inline bool trie_follow(const Trie *trie, uint32_t *node, Text text, size_t *position) {
  if (*position == text.length) return false;
  *node = pair_map_get(&trie->edges, *node, (uint32_t)next_character(text, position));
  return *node != 0;
}

static inline uint32_t trie_id(const Trie *trie, uint32_t node) {
  return ((const uint32_t *)trie->ids.data)[node];
}

#endif
