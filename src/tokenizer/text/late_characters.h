// The normalizers of `tokenizers` stop at Unicode 9, so they leave alone what later versions reorder,
// decompose or compose. utf8proc knows those versions.
#ifndef TYCHO_TOKENIZER_TEXT_LATE_CHARACTERS_H
#define TYCHO_TOKENIZER_TEXT_LATE_CHARACTERS_H

#include <stdbool.h>
#include <stdint.h>

// Whether it must stay as it is, and join neither neighbour.
bool is_late_character(int32_t character);

#endif
