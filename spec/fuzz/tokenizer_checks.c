// The references: utf8proc's own normal forms, and byte-pair encoding by its definition.
#include "tokenizer_checks.h"

#include <utf8proc.h>

#include "tokenizer/alphabet.h"
#include "tokenizer/decoder.h"
#include "tokenizer/late_characters.h"
#include "tokenizer/unicode.h"

bool texts_equal(Text a, Text b) {
  return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

bool has_every_byte(const Tokenizer *tokenizer) {
  for (int byte = 0; byte < 256; byte++) {
    if (tokenizer->bpe.byte_ids[byte] == NO_ID) return false;
  }
  return true;
}

Buffer decode_checked(const Tokenizer *tokenizer, const Buffer *ids, bool skip_special_tokens) {
  Decoder decoder = {.skip_special_tokens = skip_special_tokens};
  Buffer text = {0};
  for (size_t i = 0; i < BUFFER_COUNT(ids, uint32_t); i++)
    OK(decoder_push(&decoder, &text, &tokenizer->vocabulary, ((const uint32_t *)ids->data)[i]));
  OK(decoder_finish(&decoder, &text));
  HOLDS(holds_utf8(text.data, text.size));
  return text;
}

static bool keeps_every_character(const Tokenizer *tokenizer) {
  const PreTokenizer *steps = &tokenizer->pre_tokenizer;
  for (size_t i = 0; i < BUFFER_COUNT(&steps->splits, Split); i++) {
    if (((const Split *)steps->splits.data)[i].behavior == REMOVED) return false;
  }
  return !steps->add_prefix_space && has_every_byte(tokenizer);
}

// Such a token may take white space, and need not decode to its own text.
static bool has_added_token(const AddedSet *set, Text text) {
  Buffer matches = {0};
  OK(matcher_scan(&set->matcher, &matches, text));
  bool found = matches.size > 0;
  buffer_free(&matches);
  return found;
}

// It knows a later Unicode than the normalizers do, and drops U+11A7.
static bool utf8proc_agrees_on(Text text) {
  for (size_t position = 0; position < text.length;) {
    int32_t character = next_character(text, &position);
    if (is_late_character(character) || character == 0x11A7) return false;
  }
  return true;
}

static void check_round_trip(const Tokenizer *tokenizer, Text text, Text decoded) {
  const Normalizer *form = &tokenizer->normalizer;
  if (!keeps_every_character(tokenizer) || has_added_token(&tokenizer->added.raw, text)) return;
  uint8_t *normal = NULL;
  if (form->decomposes) {
    if (!utf8proc_agrees_on(text)) return;
    utf8proc_option_t options = UTF8PROC_STABLE | (form->composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                (form->compatibility ? UTF8PROC_COMPAT : 0);
    utf8proc_ssize_t length =
        utf8proc_map((const uint8_t *)text.bytes, (utf8proc_ssize_t)text.length, &normal, options);
    HOLDS(length >= 0);
    text = (Text){(const char *)normal, (size_t)length};
  }
  HOLDS(has_added_token(&tokenizer->added.normalized, text) || texts_equal(text, decoded));
  free(normal);
}

static void check_ids(Tokenizer *tokenizer, Text text, const Buffer *ids) {
  for (size_t i = 0; i < BUFFER_COUNT(ids, uint32_t); i++)
    HOLDS(vocabulary_token(&tokenizer->vocabulary, ((const uint32_t *)ids->data)[i]));
  Buffer again = {0}, decoded = decode_checked(tokenizer, ids, false);
  check_round_trip(tokenizer, text, buffer_text(&decoded));
  OK(tokenizer_encode(tokenizer, &again, text, true, NULL));
  size_t before = tokenizer->template.before.size;
  HOLDS(again.size == before + ids->size + tokenizer->template.after.size);
  HOLDS(texts_equal(text_slice(buffer_text(&again), before, before + ids->size), buffer_text(ids)));
  buffer_free(&again);
  buffer_free(&decoded);
}

void check_encoding(Tokenizer *tokenizer, Text text) {
  Buffer ids = {0};
  tycho_status status = tokenizer_encode(tokenizer, &ids, text, false, NULL);
  HOLDS((status == TYCHO_ERROR_ARGUMENT) == !holds_utf8(text.bytes, text.length));
  if (accepted(status, TYCHO_ERROR_ARGUMENT)) check_ids(tokenizer, text, &ids);
  buffer_free(&ids);
}

// Of equal pairs the leftmost goes first. Returns how many ids are left.
__attribute__((no_sanitize("address", "undefined"))) static size_t merge_slowly(const Bpe *bpe, uint32_t *ids,
                                                                                size_t count) {
  uint32_t *ranks = calloc(count, sizeof *ranks);  // less 1, so that a pair without a merge comes last
  for (size_t first = 0, last = count; count > 1; count--) {
    for (size_t i = first; i < last && i + 1 < count; i++)
      ranks[i] = pair_map_get(&bpe->ranks, ids[i], ids[i + 1]) - 1;
    uint32_t best = UINT32_MAX;
    for (size_t i = 0; i + 1 < count; i++) best = ranks[i] < best ? ranks[i] : best;
    if (best == UINT32_MAX) break;
    size_t at = 0;
    while (ranks[at] != best) at++;
    memmove(ids + at, ids + at + 1, (count - at - 1) * sizeof *ids);
    memmove(ranks + at, ranks + at + 1, (count - at - 1) * sizeof *ranks);
    ids[at] = bpe->results[best + 1];
    first = at ? at - 1 : 0;
    last = at + 1;
  }
  free(ranks);
  return count;
}

void check_merging(Tokenizer *tokenizer, Text word, bool ignore_merges) {
  if (!word.length || !has_every_byte(tokenizer)) return;
  Buffer spelling = {0}, words = {0}, ids = {0};
  OK(alphabet_spell(&spelling, word));
  OK(BUFFER_PUSH(&words, Text, word));
  OK(bpe_encode(&tokenizer->bpe, &ids, &words));
  uint32_t *expected = malloc(word.length * sizeof *expected);
  for (size_t i = 0; i < word.length; i++) expected[i] = tokenizer->bpe.byte_ids[(uint8_t)word.bytes[i]];
  size_t count = merge_slowly(&tokenizer->bpe, expected, word.length);
  uint32_t whole = ignore_merges ? vocabulary_find(&tokenizer->vocabulary, buffer_text(&spelling)) : NO_ID;
  HOLDS(texts_equal(buffer_text(&ids), (Text){(const char *)expected, count * sizeof *expected}) ||
        texts_equal(buffer_text(&ids), (Text){(const char *)&whole, sizeof whole}));
  free(expected);
  buffer_free(&spelling);
  buffer_free(&words);
  buffer_free(&ids);
}
