// The model: byte-pair encoding of one word at a time.
#ifndef TYCHO_TOKENIZER_BPE_H
#define TYCHO_TOKENIZER_BPE_H

#include "tokenizer/pair_map.h"
#include "tokenizer/settings.h"
#include "tokenizer/vocabulary.h"

typedef struct Bpe {
  Vocabulary *vocabulary;
  uint32_t byte_ids[256];  // NO_ID for a byte that has no token
  uint32_t unknown_id;     // stands for such a byte; if it is NO_ID, the byte is dropped
  bool fuse_unknown;
  PairMap ranks;      // of the merges, by the ids that they join; the first has rank 1
  uint32_t *results;  // the id that a merge makes, by rank
} Bpe;

// Refuses any other kind of model, and the options that are not implemented.
tycho_status bpe_check(const Json *model);

// Adds the model's tokens to `vocabulary`, which must outlive it.
tycho_status bpe_load(Bpe *bpe, Vocabulary *vocabulary, const Json *model);
void bpe_free(Bpe *bpe);

// Appends the ids of the words, a list of Text.
tycho_status bpe_encode(const Bpe *bpe, Buffer *ids, const Buffer *words);

#endif
