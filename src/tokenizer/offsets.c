// Trimming by characters, as `tokenizers` does for Python, so that no offset lies within one.
#include "tokenizer/offsets.h"

static bool is_space(int32_t character) {
  enum { BYTE_ALPHABET_SPACE = 0x120 };
  return character == BYTE_ALPHABET_SPACE || is_in(&WHITE_SPACE, character);
}

static size_t count_leading(Text spelling) {
  size_t count = 0;
  for (size_t position = 0; position < spelling.length && is_space(next_character(spelling, &position));)
    count++;
  return count;
}

static size_t count_trailing(Text spelling) {
  size_t count = 0;
  for (size_t position = spelling.length; position && is_space(previous_character(spelling, &position));)
    count++;
  return count;
}

static Origin trim(Origin origin, Text text, size_t leading, size_t trailing) {
  size_t start = origin.start, stop = origin.stop;
  for (; leading && start < origin.stop; leading--) next_character(text, &start);
  for (; trailing && stop; trailing--) previous_character(text, &stop);
  if (trailing) stop = origin.stop;  // there are too few characters, even from the start of the text
  return (Origin){(uint32_t)start, (uint32_t)(stop > start ? stop : start)};
}

Origin trim_origin(const PostProcessor *processor, Origin origin, Text text, Text spelling, bool is_first) {
  for (size_t i = 0; i < BUFFER_COUNT(&processor->trims, bool); i++) {
    size_t leading = count_leading(spelling);
    bool is_prefix = ((const bool *)processor->trims.data)[i] && leading == 1 && (is_first || !origin.start);
    origin = trim(origin, text, is_prefix ? 0 : leading, count_trailing(spelling));
  }
  return origin;
}
