// Tokens may end inside a character, and models may emit bytes that make none. As Unicode advises, one U+FFFD
// replaces each longest run that starts like a character, and each byte that starts none.
#include "tokenizer/decoder.h"

#include "tokenizer/alphabet.h"

static const char REPLACEMENT[3] = {'\xEF', '\xBF', '\xBD'};

// 0 for a byte that starts no character.
static int character_length(uint8_t first) {
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  return first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

static bool continues(const Decoder *decoder, uint8_t byte) {
  if (byte < 0x80 || byte > 0xBF) return false;
  if (decoder->held_count > 1) return true;
  switch (decoder->held[0]) {
    case 0xE0: return byte >= 0xA0;  // or it is overlong
    case 0xED: return byte < 0xA0;   // or it is a surrogate
    case 0xF0: return byte >= 0x90;  // or it is overlong
    case 0xF4: return byte < 0x90;   // or it is past U+10FFFF
    default: return true;
  }
}

tycho_status decoder_finish(Decoder *decoder, Buffer *text) {
  if (decoder->held_count == 1 && decoder->may_be_text) {
    TRY(alphabet_spell(text, (Text){(const char *)decoder->held, 1}));
  } else if (decoder->held_count) {
    TRY(buffer_append(text, REPLACEMENT, sizeof REPLACEMENT));
  }
  decoder->held_count = 0;
  return TYCHO_OK;
}

static tycho_status push_byte(Decoder *decoder, Buffer *text, uint8_t byte, bool may_be_text) {
  if (decoder->held_count && !continues(decoder, byte)) TRY(decoder_finish(decoder, text));
  decoder->held[decoder->held_count++] = byte;
  decoder->may_be_text = may_be_text;
  int length = character_length(decoder->held[0]);
  if (!length) return decoder_finish(decoder, text);
  if (decoder->held_count < length) return TYCHO_OK;
  decoder->held_count = 0;
  return buffer_append(text, decoder->held, (size_t)length);
}

tycho_status decoder_push(Decoder *decoder, Buffer *text, const Vocabulary *vocabulary, uint64_t id) {
  const Token *token = vocabulary_token(vocabulary, id);
  if (!token || (token->skippable && decoder->skip_special_tokens)) return TYCHO_OK;
  Decoder next = *decoder;
  Buffer bytes = {0};
  Text output = vocabulary_text(vocabulary, token->output);
  tycho_status status = token->reading == TEXT ? buffer_append(&bytes, output.bytes, output.length)
                                               : alphabet_read(&bytes, output);
  for (size_t i = 0; !status && i < bytes.size; i++)
    status = push_byte(&next, text, ((uint8_t *)bytes.data)[i], token->reading == BYTE_OR_TEXT);
  buffer_free(&bytes);
  if (!status) *decoder = next;
  return status;
}
