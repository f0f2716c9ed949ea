// What to search valid UTF-8 for: a regular expression, a fixed string, or any one character of a set.
#ifndef TYCHO_TOKENIZER_TEXT_PATTERN_H
#define TYCHO_TOKENIZER_TEXT_PATTERN_H

#include "tokenizer/text/unicode.h"

// It has one of the three. The string is borrowed, and not empty.
typedef struct Pattern {
  struct Regex *regex;
  Text string;
  const CharacterSet *set;
} Pattern;

// All zero but for the text at first. The members after it describe the last match.
typedef struct Search {
  Text text;
  bool found;
  size_t start, stop;
} Search;

// Fills a zeroed pattern, also when it fails.
tycho_status pattern_create(Pattern *pattern, const char *source, bool is_regex);
void pattern_free(Pattern *pattern);

// Finds the next match. An empty one counts only where no other has just ended.
tycho_status pattern_next(const Pattern *pattern, Search *search);

// Appends the text with `replacement` in the place of each match. It fails once `result` passes `limit`
// bytes.
tycho_status pattern_replace(const Pattern *pattern, Buffer *result, Text text, Text replacement,
                             size_t limit);

// A few steps that each multiply a text would otherwise fill the memory.
enum { MAX_GROWTH = 256, GROWTH_ALLOWANCE = 1 << 16 };
#define GROWN_TOO_MUCH() FAIL(UNSUPPORTED, "the tokenizer's steps write over %d times the text", MAX_GROWTH)

#endif
