// From text to ids: cut out the raw added tokens, normalize, cut out the normalized ones, split, and merge.
#include "tokenizer/tokenizer.h"
#include "tokenizer/unicode.h"

typedef struct Encoding {
  Tokenizer *tokenizer;
  Buffer *ids;
  const char *start, *plain;
  Buffer raw_segments, normal_text, normal_segments;
  Words words;
} Encoding;

typedef tycho_status Stage(Encoding *encoding, Text text);

// Gives `next` what lies between the tokens of `set`.
static tycho_status encode_around(Encoding *encoding, const AddedSet *set, Buffer *segments, Text text,
                                  const char *plain, Stage *next) {
  TRY(added_cut(set, segments, text, plain));
  for (size_t i = 0; i < BUFFER_COUNT(segments, Segment); i++) {
    Segment segment = ((const Segment *)segments->data)[i];
    if (segment.text.length) TRY(next(encoding, segment.text));
    if (segment.id != NO_ID) TRY(BUFFER_PUSH(encoding->ids, uint32_t, segment.id));
  }
  return TYCHO_OK;
}

static tycho_status encode_words(Encoding *encoding, Text text) {
  TRY(pre_tokenize(&encoding->tokenizer->pre_tokenizer, &encoding->words, text));
  return bpe_encode(&encoding->tokenizer->bpe, encoding->ids, &encoding->words.list);
}

static tycho_status encode_normalized(Encoding *encoding, Text text) {
  const Tokenizer *tokenizer = encoding->tokenizer;
  bool is_plain = encoding->plain && memchr(encoding->plain + (text.bytes - encoding->start), 1, text.length);
  TRY(normalize(&tokenizer->normalizer, &encoding->normal_text, &text));
  Buffer mask = {0};
  if (is_plain) TRY(buffer_reserve(&mask, text.length));
  if (is_plain) memset(mask.data, 1, text.length);
  tycho_status status = encode_around(encoding, &tokenizer->added.normalized, &encoding->normal_segments,
                                      text, mask.data, encode_words);
  buffer_free(&mask);
  return status;
}

static tycho_status encode_raw(Tokenizer *tokenizer, Buffer *ids, Text text, const char *plain) {
  Encoding encoding = {.tokenizer = tokenizer, .ids = ids, .start = text.bytes, .plain = plain};
  tycho_status status =
      encode_around(&encoding, &tokenizer->added.raw, &encoding.raw_segments, text, plain, encode_normalized);
  buffer_free(&encoding.raw_segments);
  buffer_free(&encoding.normal_text);
  buffer_free(&encoding.normal_segments);
  words_free(&encoding.words);
  return status;
}

tycho_status tokenizer_encode(Tokenizer *tokenizer, Buffer *ids, Text text, bool add_special_tokens,
                              const Buffer *plain) {
  TRY(check_utf8(text));
  Template template = add_special_tokens ? tokenizer->template : (Template){0};
  TRY(buffer_append(ids, template.before.data, template.before.size));
  TRY(encode_raw(tokenizer, ids, text, plain ? plain->data : NULL));
  return buffer_append(ids, template.after.data, template.after.size);
}
