// The decoders of bytes. Tokens may end inside a character, and models may emit bytes that make none.
#include <stdlib.h>

#include "tokenizer/decoders/actions.h"
#include "tokenizer/text/alphabet.h"

#define REPLACEMENT "\uFFFD"

// 0 for a byte that starts no character.
static size_t character_length(uint8_t first) {
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  return first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

static bool continues(Text start, uint8_t byte) {
  if (byte < 0x80 || byte > 0xBF) return false;
  if (start.length > 1) return true;
  switch ((uint8_t)*start.bytes) {
    case 0xE0: return byte >= 0xA0;  // or it is overlong
    case 0xED: return byte < 0xA0;   // or it is a surrogate
    case 0xF0: return byte >= 0x90;  // or it is overlong
    case 0xF4: return byte < 0x90;   // or it is past U+10FFFF
    default: return true;
  }
}

// Writes something for the held bytes, which will never be a character.
typedef tycho_status GiveUp(Stage *stage);

// Holds the start of a character, and writes it once it is whole.
static tycho_status push_byte(Stage *stage, uint8_t byte, bool may_be_text, GiveUp *give_up) {
  if (stage->held.size && !continues(buffer_text(&stage->held), byte)) TRY(give_up(stage));
  if (byte < 0x80) return BUFFER_PUSH(&stage->written, uint8_t, byte);
  TRY(BUFFER_PUSH(&stage->held, uint8_t, byte));
  stage->progress.may_be_text = may_be_text;
  size_t length = character_length(*(const uint8_t *)stage->held.data);
  if (!length) return give_up(stage);
  if (stage->held.size < length) return TYCHO_OK;
  stage->held.size = 0;
  return buffer_append(&stage->written, stage->held.data, length);
}

// As Unicode advises, one U+FFFD replaces each longest run that starts like a character. A lone byte may also
// be an added token, such as "é".
static tycho_status replace_run(Stage *stage) {
  Text run = buffer_text(&stage->held);
  stage->held.size = 0;
  if (run.length == 1 && stage->progress.may_be_text) return alphabet_spell(&stage->written, run);
  return buffer_append_text(&stage->written, text_of(run.length ? REPLACEMENT : ""));
}

static tycho_status read_byte_level(Stage *stage, const Fragment *token) {
  stage->written.size = stage->scratch.size = 0;
  if (token->reading != TEXT) TRY(alphabet_read(&stage->scratch, token->text));
  Text bytes = token->reading == TEXT ? token->text : buffer_text(&stage->scratch);
  for (size_t i = 0; i < bytes.length; i++)
    TRY(push_byte(stage, (uint8_t)bytes.bytes[i], token->reading == BYTE_OR_TEXT, replace_run));
  return stage_pass(stage, buffer_text(&stage->written), false);
}

static tycho_status finish_byte_level(Stage *stage) {
  stage->written.size = 0;
  TRY(replace_run(stage));
  return stage_pass(stage, buffer_text(&stage->written), true);
}

const Action READ_BYTE_LEVEL = {.take = read_byte_level, .finish = finish_byte_level, .holds_bytes = true};

// -1 for any other token.
static int byte_of(Text token) {
  if (token.length != strlen("<0xFF>") || !text_starts_with(token, text_of("<0x")) || token.bytes[5] != '>')
    return -1;
  char digits[] = {token.bytes[3], token.bytes[4], '\0'};
  return strspn(digits, "0123456789abcdefABCDEF") == 2 ? (int)strtol(digits, NULL, 16) : -1;
}

static tycho_status replace_each_byte(Stage *stage) {
  if (stage->held.size) TRY(stage_close_token(stage));
  for (; stage->held.size; stage->held.size--) TRY(stage_pass(stage, text_of(REPLACEMENT), true));
  return TYCHO_OK;
}

// A run of byte tokens is one token if all of it is UTF-8, and otherwise a U+FFFD for each byte.
static tycho_status end_byte_run(Stage *stage) {
  Text run = buffer_text(&stage->held);
  if (!run.length) return stage_close_token(stage);
  TRY(BUFFER_PUSH(&stage->held, char, '\0'));
  run = (Text){stage->held.data, --stage->held.size};
  if (!is_utf8(run.bytes, run.length)) return replace_each_byte(stage);
  stage->held.size = 0;
  return stage_pass(stage, run, true);
}

// A stream cannot take back a character, so there a bad byte spoils only its own.
static tycho_status read_byte_fallback(Stage *stage, const Fragment *token) {
  int byte = byte_of(token->text);
  if (byte < 0) {
    TRY(end_byte_run(stage));
    return stage_pass(stage, token->text, true);
  }
  if (!stage->decoder->is_stream) return BUFFER_PUSH(&stage->held, uint8_t, (uint8_t)byte);
  stage->written.size = 0;
  TRY(push_byte(stage, (uint8_t)byte, false, replace_each_byte));
  return stage->written.size ? stage_pass(stage, buffer_text(&stage->written), false) : TYCHO_OK;
}

const Action READ_BYTE_FALLBACK = {.take = read_byte_fallback, .finish = end_byte_run, .holds_bytes = true};

tycho_status read_raw_bytes(Buffer *bytes, bool *is_read, const Action *action, const Fragment *token) {
  int byte = action == &READ_BYTE_FALLBACK ? byte_of(token->text) : -1;
  *is_read = byte >= 0 || (action == &READ_BYTE_LEVEL && token->reading != TEXT);
  if (!*is_read) return TYCHO_OK;
  return byte >= 0 ? BUFFER_PUSH(bytes, uint8_t, (uint8_t)byte) : alphabet_read(bytes, token->text);
}
