// From ids to valid UTF-8, one id at a time.
#ifndef TYCHO_TOKENIZER_DECODER_H
#define TYCHO_TOKENIZER_DECODER_H

#include "tokenizer/vocabulary.h"

// All zero at first, but for the option.
typedef struct Decoder {
  bool skip_special_tokens;
  uint8_t held[4];  // the start of a character whose end has not come
  uint8_t held_count;
  bool may_be_text;  // the last byte held is also an added token, such as "é"
} Decoder;

// Appends the text that the id completes. A failure leaves the decoder as it was.
tycho_status decoder_push(Decoder *decoder, Buffer *text, const Vocabulary *vocabulary, uint64_t id);

// Appends U+FFFD if a character is unfinished, and starts afresh.
tycho_status decoder_finish(Decoder *decoder, Buffer *text);

#endif
