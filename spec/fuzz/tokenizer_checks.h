// What must hold for any tokenizer that loads, and any text.
#ifndef TYCHO_SPEC_FUZZ_TOKENIZER_CHECKS_H
#define TYCHO_SPEC_FUZZ_TOKENIZER_CHECKS_H

#include "harness.h"
#include "tokenizer/tokenizer.h"

// Only valid UTF-8 encodes. It gets the same ids with offsets as without, and the offsets lie between its
// characters. Byte-level BPE decodes them to the text again, and the normal forms are utf8proc's.
void check_encoding(Tokenizer *tokenizer, Text text);

// To BPE, valid UTF-8 as one word gets the ids of merging the best pair over and over.
void check_merging(Tokenizer *tokenizer, Text word);

// Any ids decode to UTF-8, and a stream gives the same unless it has a U+FFFD. The caller frees the result.
Buffer decode_checked(const Tokenizer *tokenizer, const Buffer *ids, bool skip_special_tokens);

// Whether it is BPE that only spells and cuts a text, and has a token for each byte.
bool is_lossless_byte_level(const Tokenizer *tokenizer);

// In the byte alphabet.
uint32_t id_of_byte(const Tokenizer *tokenizer, uint8_t byte);

#endif
