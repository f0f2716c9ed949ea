// The ids of recent short words. It has a fixed size, and a word replaces the one that has its place.
#ifndef TYCHO_TOKENIZER_MODELS_WORD_CACHE_H
#define TYCHO_TOKENIZER_MODELS_WORD_CACHE_H

#include <xxhash.h>

#include "tokenizer/text/buffer.h"

enum { CACHED_WORDS = 1 << 15, CACHED_BYTES = 30, CACHED_IDS = 8 };

// One line of the processor's cache. All zero is an empty one.
typedef struct CachedWord {
  uint8_t length, count;
  char bytes[CACHED_BYTES];
  uint32_t ids[CACHED_IDS];
} CachedWord;

// The word's place among CACHED_WORDS, or NULL if it is too long to have one.
static inline CachedWord *cache_place(CachedWord *cache, Text word) {
  return word.length > CACHED_BYTES ? NULL : &cache[XXH3_64bits(word.bytes, word.length) % CACHED_WORDS];
}

static inline bool cache_holds(const CachedWord *place, Text word) {
  return place && text_equals((Text){place->bytes, place->length}, word);
}

static inline void cache_store(CachedWord *place, Text word, const uint32_t *ids, size_t count) {
  if (!place || !count || count > CACHED_IDS) return;
  place->length = (uint8_t)word.length;
  place->count = (uint8_t)count;
  memcpy(place->bytes, word.bytes, word.length);
  memcpy(place->ids, ids, count * sizeof *ids);
}

#endif
