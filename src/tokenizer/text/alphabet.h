// The 256 printable characters that stand for bytes in the spelling of a token, such as U+0120 for a space.
#ifndef TYCHO_TOKENIZER_TEXT_ALPHABET_H
#define TYCHO_TOKENIZER_TEXT_ALPHABET_H

#include "tokenizer/text/buffer.h"

// Appends the spelling of `bytes`.
tycho_status alphabet_spell(Buffer *spelling, Text bytes);

// Appends the bytes that `spelling` stands for. If it has a character of no byte, it stands for itself.
tycho_status alphabet_read(Buffer *bytes, Text spelling);

#endif
