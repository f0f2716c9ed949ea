// The characters that Unicode 15.0 to 16.0 added. The patterns of `tokenizers` know them, while Debian 12's
// PCRE2 stops at Unicode 14.
#ifndef TYCHO_TOKENIZER_TEXT_ADDITIONS_H
#define TYCHO_TOKENIZER_TEXT_ADDITIONS_H

#include "tokenizer/text/buffer.h"

// Appends those of a general category, such as "L" or "Lu", as members of a class in PCRE2's syntax.
tycho_status append_additions(Buffer *pattern, Text category);

#endif
