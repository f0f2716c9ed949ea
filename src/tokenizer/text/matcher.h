// Finds any of many fixed strings in a text, in time that depends on neither their number nor their length.
#ifndef TYCHO_TOKENIZER_TEXT_MATCHER_H
#define TYCHO_TOKENIZER_TEXT_MATCHER_H

#include "tokenizer/text/buffer.h"
#include "tokenizer/text/pair_map.h"

// All zero matches nothing.
typedef struct Matcher {
  PairMap edges;  // a node and a byte lead to a node; the root is 0
  struct Node *nodes;
  bool ends_a_string[256];
} Matcher;

typedef struct Match {
  uint32_t start, length;
  uint32_t string;  // its index
} Match;

// No string may be empty. Of equal ones the first is found.
tycho_status matcher_create(Matcher *matcher, const Text *strings, size_t count);
void matcher_free(Matcher *matcher);

// Appends the longest match that starts at each position, if there is one, from the last position back.
tycho_status matcher_scan(const Matcher *matcher, Buffer *matches, Text text);

#endif
