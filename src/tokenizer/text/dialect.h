// The patterns in tokenizer.json are written for Oniguruma, and PCRE2 reads some of its syntax otherwise.
#ifndef TYCHO_TOKENIZER_TEXT_DIALECT_H
#define TYCHO_TOKENIZER_TEXT_DIALECT_H

#include "tokenizer/text/buffer.h"

// Appends the pattern as PCRE2 needs it. Syntax that is not known to mean the same there is `unsupported`.
tycho_status translate_pattern(Buffer *result, const char *pattern);

#endif
