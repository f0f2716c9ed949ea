// Parsing a tokenizer.json. Its "vocab" and "merges" are nearly all of it, and are read into flat lists. With
// json-c's tree of them, a load takes three times as long and leaves four times the memory in use. json-c
// also cuts a name at a zero byte, and rounds scores differently from `tokenizers`.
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
