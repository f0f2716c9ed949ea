// A byte that Latin-1 prints stands for itself. The other 68 take the characters from U+0100 on, in order.
#include "tokenizer/text/alphabet.h"

#include "tokenizer/text/unicode.h"

enum { DELETE = 0x7F, NO_BREAK_SPACE = 0xA0, SOFT_HYPHEN = 0xAD };
enum { FOR_ZERO = 0x100, FOR_DELETE = 0x121, FOR_SOFT_HYPHEN = 0x143 };

static int32_t character_for(uint8_t byte) {
  if (byte <= ' ') return FOR_ZERO + byte;
  if (byte >= DELETE && byte <= NO_BREAK_SPACE) return FOR_DELETE + byte - DELETE;
  return byte == SOFT_HYPHEN ? FOR_SOFT_HYPHEN : byte;
}

// Any byte, if the character stands for none.
static uint8_t byte_for(int32_t character) {
  if (character == FOR_SOFT_HYPHEN) return SOFT_HYPHEN;
  return (uint8_t)(character >= FOR_DELETE ? character - FOR_DELETE + DELETE : character);
}

tycho_status alphabet_spell(Buffer *spelling, Text bytes) {
  TRY(buffer_reserve(spelling, 2 * bytes.length));
  uint8_t *start = buffer_end(spelling), *end = start;
  for (size_t i = 0; i < bytes.length; i++) {
    int32_t character = character_for((uint8_t)bytes.bytes[i]);
    if (character >= 0x80) *end++ = (uint8_t)(0xC0 | character >> 6);
    *end++ = (uint8_t)(character >= 0x80 ? 0x80 | (character & 0x3F) : character);
  }
  spelling->size += (size_t)(end - start);
  return TYCHO_OK;
}

tycho_status alphabet_read(Buffer *bytes, Text spelling) {
  TRY(buffer_reserve(bytes, spelling.length));
  uint8_t *start = buffer_end(bytes), *end = start;
  for (size_t position = 0; position < spelling.length; end++) {
    int32_t character = next_character(spelling, &position);
    *end = byte_for(character);
    if (character_for(*end) != character) return buffer_append(bytes, spelling.bytes, spelling.length);
  }
  bytes->size += (size_t)(end - start);
  return TYCHO_OK;
}
