// The characters of UTF-8 text. But for check_utf8, every function trusts the text to be valid.
#ifndef TYCHO_TOKENIZER_TEXT_UNICODE_H
#define TYCHO_TOKENIZER_TEXT_UNICODE_H

#include "files/text.h"
#include "tokenizer/text/buffer.h"
#include "tokenizer/text/character_tables.h"

tycho_status check_utf8(Text text);

// The character that starts at `*position`, which moves over it.
static inline int32_t next_character(Text text, size_t *position) {
  int32_t character = (uint8_t)text.bytes[(*position)++];
  if (character < 0x80) return character;
  int more = character < 0xE0 ? 1 : character < 0xF0 ? 2 : 3;
  for (character &= 0x3F >> more; more--;) character = character << 6 | (text.bytes[(*position)++] & 0x3F);
  return character;
}

// The same for the one that ends there.
static inline int32_t previous_character(Text text, size_t *position) {
  while (continues_character(text.bytes[--*position])) continue;
  return next_character(text, &(size_t){*position});
}

// The bytes of the character that starts at `position`.
static inline Text character_at(Text text, size_t position) {
  size_t stop = position;
  next_character(text, &stop);
  return text_slice(text, position, stop);
}

size_t count_characters(Text text);

// The result points into `storage`.
Text spell_character(char storage[4], int32_t character);

size_t count_bounds_up_to(const CharacterSet *set, int32_t character);

static inline bool is_in(const CharacterSet *set, int32_t character) {
  if (character < 128) return set->ascii[character / 64] >> character % 64 & 1;
  return count_bounds_up_to(set, character) % 2;
}

// The end of the white space that starts at `position`, and the start of that which ends there.
size_t skip_space(Text text, size_t position);
size_t skip_space_back(Text text, size_t position);

// Leaves U+0130 as it is, whose lower case is two characters.
int32_t to_lowercase(int32_t character);

#endif
