// Loading a tokenizer.json. One that loads has the file's tokens under the file's ids, and encodes as it
// must.
#include "tokenizer_checks.h"

static const char *const TEXTS[] = {
    "",
    " They're  at the st\u00E4rs'S 12345.6\r\n\n\tother a_b-c \u00BD\uFB01 "
    "e\u0323\u0301\u3000\uD55C\U0001F642 \u2581the\u2581\u2581a\u2581 \u00AA\x01  ",
};

static void check_vocabulary(const Vocabulary *vocabulary, Json *tokens) {
  const char *spelling = NULL;
  Json *id = NULL;
  FOR_EACH_MEMBER(tokens, spelling, id) {
    HOLDS(json_is_integer(id) && vocabulary_find(vocabulary, text_of(spelling)) == json_object_get_int64(id));
    const Token *token = vocabulary_token(vocabulary, (uint64_t)json_object_get_int64(id));
    HOLDS(token && text_equals(vocabulary_text(vocabulary, token->spelling), text_of(spelling)));
  }
  for (size_t i = 0; i < json_length(tokens); i++) {
    Text listed = text_of(json_text(json_item(json_item(tokens, i), 0)));
    HOLDS(text_equals(vocabulary_text(vocabulary, vocabulary_token(vocabulary, i)->spelling), listed));
  }
}

// Each appears alone, between spaces and within a word.
static void check_added_tokens(Tokenizer *tokenizer, const Json *list) {
  static const char *const GLUE[] = {"", "  ", " a", NULL};
  Buffer text = {0};
  for (size_t i = 0; i < json_length(list); i++) {
    Text content = text_of(json_text(json_member(json_item(list, i), "content")));
    HOLDS(!content.length || vocabulary_find(&tokenizer->vocabulary, content) != NO_ID);
    for (const char *const *glue = GLUE; *glue && text.size < 256; glue++) {
      OK(buffer_append(&text, *glue, strlen(*glue)));
      OK(buffer_append(&text, content.bytes, content.length));
    }
  }
  check_encoding(tokenizer, buffer_text(&text));
  buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Tokenizer *tokenizer = NULL;
  if (!accepted(tokenizer_load(&tokenizer, memory_file(data, size)), TYCHO_ERROR_IO)) return 0;
  size_t mark = data[0] == 0xEF ? 3 : 0;
  Json *root = parse_json(data + mark, size - mark, LAST_DUPLICATE_HOLDS),
       *model = json_member(root, "model");
  HOLDS(model || memmem(data, size, "\\u0000", 6));  // only the tables may hold a zero byte
  check_vocabulary(&tokenizer->vocabulary, json_member(model, "vocab"));
  check_added_tokens(tokenizer, json_member(root, "added_tokens"));
  for (size_t i = 0; i < sizeof TEXTS / sizeof *TEXTS; i++) {
    check_encoding(tokenizer, text_of(TEXTS[i]));
    check_merging(tokenizer, text_of(TEXTS[i]));
  }
  json_release(root);
  tokenizer_release(tokenizer);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  return mutate_json(data, size, capacity, seed);
}
