// Parsing a tokenizer.json. Its "vocab" and "merges" are nearly all of it, and as a tree of JSON values they
// would take ten times the file's size in memory and most of the time to load. So they are read into flat
// lists.
#ifndef TYCHO_TOKENIZER_TABLES_H
#define TYCHO_TOKENIZER_TABLES_H

#include "files/json.h"
#include "files/text.h"
#include "tokenizer/text/buffer.h"

// A member of a vocabulary that is an object, or an item of one that is a list of tokens and scores.
typedef struct Entry {
  Span spelling;
  union {
    int64_t id;
    double score;
  };
} Entry;

typedef struct Halves {
  Span left, right;
} Halves;

typedef struct Tables {
  Buffer strings;  // what the spans point into: valid UTF-8, which may hold zero bytes
  Buffer entries, merges;
} Tables;

// Fills zeroed `tables`, also when it fails. In `*root`, the model's two tables are empty. The text must be
// followed by a zero byte.
tycho_status tables_parse(Tables *tables, Json **root, Text text);
void tables_free(Tables *tables);

// For messages.
Excerpt excerpt_of(Text text);

#endif
