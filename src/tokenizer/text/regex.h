// Regular expressions in Oniguruma's syntax, run by PCRE2.
#ifndef TYCHO_TOKENIZER_TEXT_REGEX_H
#define TYCHO_TOKENIZER_TEXT_REGEX_H

#include "tokenizer/text/pattern.h"

typedef struct Regex Regex;

tycho_status regex_create(Regex **regex, const char *source);
void regex_free(Regex *regex);

// The first match at or after `from`.
tycho_status regex_find(Regex *regex, Search *search, size_t from);

#endif
