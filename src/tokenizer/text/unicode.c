// Checking, counting and classifying characters.
#include "tokenizer/text/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

tycho_status check_utf8(Text text) {
  const uint8_t *bytes = (const uint8_t *)text.bytes;
  for (size_t position = 0; position < text.length;) {
    int32_t character;
    utf8proc_ssize_t rest = (utf8proc_ssize_t)(text.length - position);
    utf8proc_ssize_t length =
        bytes[position] < 0x80 ? 1 : utf8proc_iterate(bytes + position, rest, &character);
    if (length < 0)
      return FAIL(ARGUMENT, "text must be UTF-8, got 0x%02X at byte offset %zu", bytes[position], position);
    position += (size_t)length;
  }
  return TYCHO_OK;
}

size_t count_characters(Text text) {
  size_t count = 0;
  for (size_t i = 0; i < text.length; i++) count += !continues_character(text.bytes[i]);
  return count;
}

Text spell_character(char storage[4], int32_t character) {
  return (Text){storage, (size_t)utf8proc_encode_char(character, (uint8_t *)storage)};
}

size_t count_bounds_up_to(const CharacterSet *set, int32_t character) {
  size_t low = 0, high = set->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (set->bounds[middle] <= character) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

size_t skip_space(Text text, size_t position) {
  for (size_t next = position; position < text.length && is_in(&WHITE_SPACE, next_character(text, &next));)
    position = next;
  return position;
}

size_t skip_space_back(Text text, size_t position) {
  for (size_t next = position; position && is_in(&WHITE_SPACE, previous_character(text, &next));)
    position = next;
  return position;
}

static int compare_with_run(const void *key, const void *entry) {
  int32_t character = *(const int32_t *)key;
  const CaseRun *run = entry;
  return (character > run->last) - (character < run->first);
}

int32_t to_lowercase(int32_t character) {
  if (character < 0x80) return character >= 'A' && character <= 'Z' ? character + 'a' - 'A' : character;
  const CaseRun *run = bsearch(&character, LOWERCASE, LOWERCASE_COUNT, sizeof *run, compare_with_run);
  return run && (character - run->first) % run->stride == 0 ? character + run->shift : character;
}
