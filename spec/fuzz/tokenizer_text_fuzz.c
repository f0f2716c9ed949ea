// Encoding and decoding any bytes. The first byte picks one of the fixtures' tokenizers, in all their
// variants.
#include <json-c/json_tokener.h>
#include <json-c/json_util.h>
#include <stdio.h>
#include <utf8proc.h>

#include "tokenizer/text/alphabet.h"
#include "tokenizer_checks.h"

#define FIXTURE(name) SPEC_FOLDER "/tokenizer/fixtures/" name ".json"

// With this as its second byte, an input is also repeated into a word that takes several windows to merge.
enum { LONG_WORD = 0xFF, LONG_WORD_BYTES = 8000 };

static Tokenizer *subjects[256];
static size_t subject_count;

static void add_subject(const char *path, Json *changes) {
  Json *root = json_object_from_file(path);
  HOLDS(root && subject_count < 256);
  const char *key = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(changes, key, value) json_object_object_add(root, key, json_object_get(value));
  const char *text = json_print(root, false);
  OK(tokenizer_parse(&subjects[subject_count++], text_of(text), path, NULL));
  json_release(root);
}

static void add_pipelines(void) {
  Json *pipelines = json_object_from_file(FIXTURE("pipelines"));
  HOLDS(pipelines);
  for (size_t i = 0; i < json_length(pipelines); i++) {
    const Json *pipeline = json_item(pipelines, i);
    char path[sizeof FIXTURE("") + 32];
    (void)snprintf(path, sizeof path, FIXTURE("%s"), json_text(json_member(pipeline, "style")));
    Json *changes = json_tokener_parse(json_text(json_member(pipeline, "members")));
    add_subject(path, changes);
    json_release(changes);
  }
  json_release(pipelines);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {  // NOLINT(readability-non-const-parameter)
  add_subject(FIXTURE("gpt2"), NULL);
  add_subject(FIXTURE("llama3"), NULL);
  add_subject(FIXTURE("qwen2"), NULL);
  add_subject(FIXTURE("smollm2"), NULL);
  Json *variants = json_object_from_file(FIXTURE("variants"));
  HOLDS(variants);
  for (size_t i = 0; i < json_length(variants); i++)
    add_subject(FIXTURE("gpt2"), json_member(json_item(variants, i), "members"));
  json_release(variants);
  add_pipelines();
  return 0;
}

// Without the bytes that are part of no character, and without U+FFFD.
static Buffer keep_characters(Text text) {
  Buffer kept = {0};
  for (size_t at = 0; at < text.length;) {
    int32_t character = 0;
    utf8proc_ssize_t length =
        utf8proc_iterate((const uint8_t *)text.bytes + at, (utf8proc_ssize_t)(text.length - at), &character);
    if (length > 0 && character != 0xFFFD) OK(buffer_append(&kept, text.bytes + at, (size_t)length));
    at += length > 0 ? (size_t)length : 1;
  }
  return kept;
}

// As the tokens of single bytes they lose no character, and as arbitrary ids they still give UTF-8.
static void check_decoding(const Tokenizer *tokenizer, Text bytes) {
  bool reads_bytes = is_lossless_byte_level(tokenizer);
  Buffer byte_ids = {0}, any_ids = {0};
  for (size_t i = 0; i < bytes.length; i++) {
    uint8_t byte = (uint8_t)bytes.bytes[i];
    OK(BUFFER_PUSH(&byte_ids, uint32_t,
                   reads_bytes ? id_of_byte(tokenizer, byte) : tokenizer->model.byte_ids[byte]));
    if (i % 2) OK(BUFFER_PUSH(&any_ids, uint32_t, (uint32_t)(bytes.bytes[i - 1] & 3) << 8 | byte));
  }
  Buffer decoded = decode_checked(tokenizer, &byte_ids, false),
         other = decode_checked(tokenizer, &any_ids, bytes.length % 2);
  Buffer expected = keep_characters(bytes), actual = keep_characters(buffer_text(&decoded));
  HOLDS(!reads_bytes || text_equals(buffer_text(&expected), buffer_text(&actual)));
  Buffer *buffers[] = {&byte_ids, &any_ids, &decoded, &other, &expected, &actual, NULL};
  for (Buffer **buffer = buffers; *buffer; buffer++) buffer_free(*buffer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2) return 0;
  Tokenizer *tokenizer = subjects[data[0] % subject_count];
  Text bytes = {(const char *)data + 2, size - 2};
  check_encoding(tokenizer, bytes);
  check_decoding(tokenizer, bytes);
  Buffer text = keep_characters(bytes), word = {0};
  if (text.size < bytes.length) check_encoding(tokenizer, buffer_text(&text));
  bool spells = is_lossless_byte_level(tokenizer);
  do {
    OK(spells ? alphabet_spell(&word, bytes) : buffer_append_text(&word, buffer_text(&text)));
  } while (data[1] == LONG_WORD && word.size && word.size < LONG_WORD_BYTES);
  check_merging(tokenizer, buffer_text(&word));
  buffer_free(&text);
  buffer_free(&word);
  return 0;
}
