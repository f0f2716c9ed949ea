// What each type of decoder does, and which settings of its rule it reads.
#ifndef TYCHO_TOKENIZER_DECODERS_ACTIONS_H
#define TYCHO_TOKENIZER_DECODERS_ACTIONS_H

#include "tokenizer/decoders/stage.h"

// In bytes.c. They read the byte alphabet, and tokens such as <0xE2>.
extern const Action READ_BYTE_LEVEL, READ_BYTE_FALLBACK;

// Appends the bytes that the action reads from the token, if it reads any, whether or not they are UTF-8.
tycho_status read_raw_bytes(Buffer *bytes, bool *is_read, const Action *action, const Fragment *token);

// In edits.c.
extern const Action FUSE;
extern const Action REPLACE_REGEX,
    REPLACE_STRING;         // `pattern` by `text`; with `strips_first`, by nothing at first
extern const Action STRIP;  // up to `start` and `stop` times `text` from the two ends

// In words.c.
extern const Action
    JOIN_WORD_PIECES;              // puts a space before a token without the prefix `text`, and `cleans_up`
extern const Action END_WORDS;     // turns the suffix `text` into a space, unless its token is the last
extern const Action COLLAPSE_CTC;  // drops repeats and the padding `text`; `cleans_up`, with a `delimiter`

// The replacements that take the space out from before punctuation and contractions. A NULL ends them.
typedef struct CleanUp {
  const char *from, *to;
  bool only_within_token;  // transformers' own clean-up lacks it
} CleanUp;

extern const CleanUp CLEAN_UPS[];

#endif
