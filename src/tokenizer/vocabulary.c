// The table of tokens.
#include "tokenizer/vocabulary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

tycho_status vocabulary_create(Vocabulary *vocabulary, size_t capacity) {
  vocabulary->slot_count = 1;
  while (vocabulary->slot_count < 2 * capacity) vocabulary->slot_count *= 2;
  vocabulary->slots = calloc(vocabulary->slot_count, sizeof *vocabulary->slots);
  return vocabulary->slots ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

void vocabulary_free(Vocabulary *vocabulary) {
  buffer_free(&vocabulary->tokens);
  buffer_free(&vocabulary->texts);
  free(vocabulary->slots);
}

// The spelling's slot, or the empty one where it belongs.
static uint32_t *find_slot(const Vocabulary *vocabulary, Text spelling) {
  const Token *tokens = vocabulary->tokens.data;
  for (size_t index = XXH3_64bits(spelling.bytes, spelling.length);; index++) {
    uint32_t *slot = &vocabulary->slots[index & (vocabulary->slot_count - 1)];
    if (!*slot) return slot;
    if (text_equals(vocabulary_text(vocabulary, tokens[*slot - 1].spelling), spelling)) return slot;
  }
}

uint32_t vocabulary_find(const Vocabulary *vocabulary, Text spelling) {
  uint32_t entry = *find_slot(vocabulary, spelling);
  return entry ? entry - 1 : NO_ID;
}

uint32_t vocabulary_find_own(const Vocabulary *vocabulary, Text spelling) {
  uint32_t id = vocabulary_find(vocabulary, spelling);
  return id == NO_ID || vocabulary_token(vocabulary, id)->only_added ? NO_ID : id;
}

static tycho_status keep_text(Vocabulary *vocabulary, Span *span, Text text) {
  *span = (Span){(uint32_t)vocabulary->texts.size, (uint32_t)text.length};
  return buffer_append(&vocabulary->texts, text.bytes, text.length);
}

tycho_status vocabulary_add(Vocabulary *vocabulary, Text spelling, int64_t id) {
  if (id < 0) return FAIL(IO, "the id must be 0 or more, got %" PRId64, id);
  if (id > MAX_ID) return FAIL(UNSUPPORTED, "the id must be at most %d, got %" PRId64, MAX_ID, id);
  if (vocabulary_token(vocabulary, (uint64_t)id)) return FAIL(IO, "another token has the id %" PRId64, id);
  while (vocabulary_size(vocabulary) <= (size_t)id)
    TRY(BUFFER_PUSH(&vocabulary->tokens, Token, {.exists = false}));

  Span span;
  TRY(keep_text(vocabulary, &span, spelling));
  ((Token *)vocabulary->tokens.data)[id] = (Token){.spelling = span, .output = span, .exists = true};
  *find_slot(vocabulary, spelling) = (uint32_t)id + 1;
  vocabulary->count++;
  return TYCHO_OK;
}

void vocabulary_retire(Vocabulary *vocabulary, uint32_t id) {
  vocabulary_token(vocabulary, id)->exists = false;
  vocabulary->count--;
}

tycho_status vocabulary_set_output(Vocabulary *vocabulary, uint32_t id, Text output) {
  return keep_text(vocabulary, &vocabulary_token(vocabulary, id)->output, output);
}
