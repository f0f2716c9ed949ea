// The classes of characters that the steps of a tokenizer tell apart.
#ifndef TYCHO_TOKENIZER_TEXT_CHARACTER_TABLES_H
#define TYCHO_TOKENIZER_TEXT_CHARACTER_TABLES_H

#include <stddef.h>
#include <stdint.h>

// An inversion list: a character is a member if an odd number of the sorted bounds are at or below it.
typedef struct CharacterSet {
  uint64_t ascii[2];  // a bit for each of the first 128
  const int32_t *bounds;
  size_t count;
} CharacterSet;

// `\s` and `\w` of Unicode's standard for regular expressions, and what Punctuation and Digits split at.
extern const CharacterSet WHITE_SPACE, WORD_CHARACTERS, PUNCTUATION_MARKS, NUMERALS;

// What StripAccents drops, what BertNormalizer takes for accents, and what continues a grapheme cluster.
extern const CharacterSet COMBINING_MARKS, NONSPACING_MARKS, CLUSTER_EXTENDERS;

// What BertNormalizer puts between spaces, and what it and Nmt drop or turn into a space.
extern const CharacterSet IDEOGRAPHS, BERT_CONTROLS, BERT_SPACES, NMT_CONTROLS, NMT_SPACES;

// A character's script is SCRIPTS[the number of bounds at or below it]. Script 0 goes with any other.
extern const CharacterSet SCRIPT_CHANGES;
extern const uint8_t SCRIPTS[];

// Every `stride`th character from `first` to `last` has its lower case `shift` further on.
typedef struct CaseRun {
  int32_t first, last, stride, shift;
} CaseRun;

extern const CaseRun LOWERCASE[];
extern const size_t LOWERCASE_COUNT;

#endif
