// The file's "added_tokens", which are cut out of a text before the model sees it.
#ifndef TYCHO_TOKENIZER_ADDED_H
#define TYCHO_TOKENIZER_ADDED_H

#include "tokenizer/matcher.h"
#include "tokenizer/normalizer.h"
#include "tokenizer/vocabulary.h"

typedef struct AddedSet {
  Buffer tokens;  // in the order of the matcher's strings
  Matcher matcher;
} AddedSet;

// Those that are looked for before normalizing, and after.
typedef struct Added {
  AddedSet raw, normalized;
} Added;

// Some text, then the added token that follows it, or NO_ID at the end.
typedef struct Segment {
  Text text;
  uint32_t id;
} Segment;

// `vocabulary` holds the model's tokens, and gets the new ones.
tycho_status added_load(Added *added, Vocabulary *vocabulary, const Normalizer *normalizer, const Json *list);
void added_free(Added *added);

// Replaces the contents of `segments`. `plain` is NULL, or has a byte for each of the text's, which is not
// zero where no special token may be.
tycho_status added_cut(const AddedSet *set, Buffer *segments, Text text, const char *plain);

#endif
