// The tokens and merges of a GGUF file, as the tables of a tokenizer.json would hold them.
#ifndef TYCHO_TOKENIZER_GGUF_TOKENS_H
#define TYCHO_TOKENIZER_GGUF_TOKENS_H

#include "files/gguf_header.h"
#include "tokenizer/tables.h"

// The values of `tokenizer.ggml.token_type`.
typedef enum TokenType { NORMAL = 1, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE } TokenType;

typedef struct GgufToken {
  Span spelling;  // in the tables' strings; empty for an id that only pads the vocabulary
  TokenType type;
} GgufToken;

// Fills zeroed `tables` and a list of GgufToken by id, also when it fails.
tycho_status gguf_read_tokens(Tables *tables, Buffer *tokens, const GgufHeader *header,
                              bool is_sentencepiece);

#endif
