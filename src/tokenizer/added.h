// The file's "added_tokens", which are cut out of a text before the model sees it.
#ifndef TYCHO_TOKENIZER_ADDED_H
#define TYCHO_TOKENIZER_ADDED_H

#include "tokenizer/models/model.h"
#include "tokenizer/steps/step.h"
#include "tokenizer/text/matcher.h"

typedef struct AddedSet {
  Buffer tokens;  // in the order of the matcher's strings
  Matcher matcher;
} AddedSet;

// Those that are looked for before normalizing, and after.
typedef struct Added {
  AddedSet raw, normalized;
} Added;

// Where a text makes no special tokens. All zero is nowhere.
typedef struct Plain {
  bool everywhere;
  const char *marks;  // 1 for each such byte of the caller's text and 0 for the others, or NULL
} Plain;

// With marks, the piece must have origins.
static inline bool is_marked(Plain plain, const Piece *piece, size_t start, size_t stop) {
  Origin origin = plain.marks && piece->origins ? piece_origin(piece, start, stop) : (Origin){0};
  return origin.start < origin.stop && memchr(plain.marks + origin.start, 1, origin.stop - origin.start);
}

// The model's vocabulary gets the new tokens.
tycho_status added_load(Added *added, Model *model, Steps *normalizer, const Json *list);
void added_free(Added *added);

// Appends a Cut for each token and the white space that it takes, from left to right.
tycho_status added_find(const AddedSet *set, Buffer *found, const Piece *piece, Plain plain);

#endif
