// What must hold for any tokenizer that loads, and any text.
#ifndef TYCHO_SPEC_FUZZ_TOKENIZER_CHECKS_H
#define TYCHO_SPEC_FUZZ_TOKENIZER_CHECKS_H

#include "harness.h"
#include "tokenizer/tokenizer.h"

// Valid UTF-8, and only that, encodes, and to the same ids twice. They decode to the text's normal form,
// unless the tokenizer is one that drops or adds characters.
void check_encoding(Tokenizer *tokenizer, Text text);

// Any bytes, as one word, get the ids of merging the best pair over and over.
void check_merging(Tokenizer *tokenizer, Text word, bool ignore_merges);

// Any ids decode to UTF-8. The caller frees the result.
Buffer decode_checked(const Tokenizer *tokenizer, const Buffer *ids, bool skip_special_tokens);

bool has_every_byte(const Tokenizer *tokenizer);
bool texts_equal(Text a, Text b);

#endif
