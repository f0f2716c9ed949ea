// From text to ids.
#ifndef TYCHO_TOKENIZER_ENCODE_H
#define TYCHO_TOKENIZER_ENCODE_H

#include "tokenizer/tokenizer.h"

typedef struct Request {
  Text texts[2];  // each under 2 GiB; the second counts only in a pair
  Plain plain;    // its marks are for the first
  bool is_pair, add_special_tokens;
} Request;

// Where an id came from. One of the template has an empty origin.
typedef struct Detail {
  Origin origin;
  Sequence sequence;
  uint32_t type_id;
} Detail;

// Appends the ids, each a uint32_t, and a Detail for each unless `details` is NULL.
tycho_status tokenizer_encode(Tokenizer *tokenizer, Buffer *ids, Buffer *details, const Request *request);

#endif
