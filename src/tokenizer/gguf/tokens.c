// Byte-level BPE lists its merges. SentencePiece has only scores: it joins the neighbours that make the token
// with the highest one. So each way to cut a token into two others is a merge, ranked by that token's score.
#include "tokenizer/gguf/tokens.h"

#include <math.h>
#include <stdlib.h>

#include "tokenizer/vocabulary.h"

#define TOKENS "tokenizer.ggml.tokens"

// Trying each cut takes time in proportion to the square of this.
enum { LONGEST_PIECE = 256 };

// A list that is absent has no items. One of `count` items must have that many, unless that is 0.
static tycho_status find_list(GgufValue *list, const GgufHeader *header, const char *key, bool of_strings,
                              size_t count) {
  *list = gguf_find(header, key);
  if (list->kind == GGUF_ABSENT) return TYCHO_OK;
  GgufKind kind = gguf_next((GgufValue[]){*list}).kind;
  bool fits = of_strings ? kind == GGUF_STRING : kind == GGUF_INTEGER || kind == GGUF_FLOAT;
  if (list->kind != GGUF_LIST || (list->length && !fits))
    return FAIL(IO, "'%s' must be a list of %s", key, of_strings ? "strings" : "numbers");
  if (!count || list->length == count) return TYCHO_OK;
  return FAIL(IO, "'%s' has %zu items, but there are %zu tokens", key, list->length, count);
}

static tycho_status keep_string(Tables *tables, Span *span, GgufValue string, const char *what,
                                size_t number) {
  if (!gguf_is_utf8(string)) return FAIL(IO, "%s %zu is not UTF-8", what, number);
  *span = (Span){(uint32_t)tables->strings.size, (uint32_t)string.length};
  return buffer_append(&tables->strings, string.bytes, string.length);
}

static tycho_status read_spellings(Tables *tables, Buffer *tokens, const GgufHeader *header) {
  GgufValue spellings, types;
  TRY(find_list(&spellings, header, TOKENS, true, 0));
  if (!spellings.length) return FAIL(IO, "it has no '" TOKENS "'");
  if (spellings.length > MAX_ID + 1)
    return FAIL(UNSUPPORTED, "it has %zu tokens, and the limit is %d", spellings.length, MAX_ID + 1);
  TRY(find_list(&types, header, "tokenizer.ggml.token_type", false, spellings.length));
  for (int64_t id = 0; spellings.length; id++) {
    double type = gguf_next(&types).number;
    GgufToken token = {.type = type >= NORMAL && type <= BYTE ? (TokenType)type : NORMAL};
    TRY(keep_string(tables, &token.spelling, gguf_next(&spellings), "token", (size_t)id));
    if (token.type == UNUSED &&
        text_starts_with(buffer_span(&tables->strings, token.spelling), text_of("[PAD")))
      token.spelling.length = 0;
    TRY(BUFFER_PUSH(tokens, GgufToken, token));
    if (token.spelling.length)
      TRY(BUFFER_PUSH(&tables->entries, Entry, {.spelling = token.spelling, .id = id}));
  }
  return TYCHO_OK;
}

static tycho_status add_merge(Tables *tables, Span whole, uint32_t left_length, uint32_t gap) {
  uint32_t skipped = left_length + gap;
  return BUFFER_PUSH(&tables->merges, Halves,
                     {{whole.start, left_length}, {whole.start + skipped, whole.length - skipped}});
}

static tycho_status read_merges(Tables *tables, const GgufHeader *header) {
  GgufValue merges;
  TRY(find_list(&merges, header, "tokenizer.ggml.merges", true, 0));
  if (merges.kind == GGUF_ABSENT) return FAIL(IO, "it has no 'tokenizer.ggml.merges'");
  for (size_t i = 0; merges.length; i++) {
    GgufValue line = gguf_next(&merges);
    Span span;
    TRY(keep_string(tables, &span, line, "merge", i));
    const char *space = memchr(line.bytes, ' ', line.length);
    if (!space) return FAIL(IO, "merge %zu: expected \"left right\"", i);
    TRY(add_merge(tables, span, (uint32_t)(space - line.bytes), 1));
  }
  return TYCHO_OK;
}

typedef struct Scored {
  double score;
  Span spelling;
} Scored;

// Among equal scores SentencePiece merges from the left, so that a run of spaces grows one token as far as it
// can. Putting the longer tokens first, and then the longer left halves, does the same.
static int compare_scored(const void *left, const void *right) {
  const Scored *a = left, *b = right;
  if (a->score != b->score) return a->score > b->score ? -1 : 1;
  if (a->spelling.length != b->spelling.length) return a->spelling.length > b->spelling.length ? -1 : 1;
  return (a->spelling.start > b->spelling.start) - (a->spelling.start < b->spelling.start);
}

// Only the normal tokens take part in merges.
static tycho_status collect_pieces(Buffer *pieces, Vocabulary *known, const Tables *tables,
                                   const Buffer *tokens, GgufValue scores) {
  for (size_t id = 0; id < BUFFER_COUNT(tokens, GgufToken); id++) {
    GgufToken token = ((const GgufToken *)tokens->data)[id];
    double score = gguf_next(&scores).number;
    if (token.type != NORMAL || !token.spelling.length) continue;
    if (isnan(score)) return FAIL(IO, "the score of token %zu is not a number", id);
    if (token.spelling.length > LONGEST_PIECE) {
      return FAIL(UNSUPPORTED, "token %zu has %u bytes, and the limit is %d", id, token.spelling.length,
                  LONGEST_PIECE);
    }
    TRY(vocabulary_add(known, buffer_span(&tables->strings, token.spelling), (int64_t)id));
    TRY(BUFFER_PUSH(pieces, Scored, {score, token.spelling}));
  }
  return TYCHO_OK;
}

static tycho_status cut_pieces(Tables *tables, Buffer *pieces, const Vocabulary *known) {
  size_t count = BUFFER_COUNT(pieces, Scored);
  if (count) qsort(pieces->data, count, sizeof(Scored), compare_scored);
  for (size_t i = 0; i < count; i++) {
    Span whole = ((const Scored *)pieces->data)[i].spelling;
    Text text = buffer_span(&tables->strings, whole);
    for (uint32_t cut = whole.length - 1; cut > 0; cut--) {
      if (continues_character(text.bytes[cut]) || vocabulary_find(known, text_slice(text, 0, cut)) == NO_ID ||
          vocabulary_find(known, text_slice(text, cut, text.length)) == NO_ID)
        continue;
      TRY(add_merge(tables, whole, cut, 0));
    }
  }
  return TYCHO_OK;
}

static tycho_status derive_merges(Tables *tables, const Buffer *tokens, const GgufHeader *header) {
  size_t count = BUFFER_COUNT(tokens, GgufToken);
  GgufValue scores;
  TRY(find_list(&scores, header, "tokenizer.ggml.scores", false, count));
  Vocabulary known = {0};
  Buffer pieces = {0};
  tycho_status status = vocabulary_create(&known, count);
  if (!status) status = collect_pieces(&pieces, &known, tables, tokens, scores);
  if (!status) status = cut_pieces(tables, &pieces, &known);
  buffer_free(&pieces);
  vocabulary_free(&known);
  return status;
}

tycho_status gguf_read_tokens(Tables *tables, Buffer *tokens, const GgufHeader *header,
                              bool is_sentencepiece) {
  TRY(read_spellings(tables, tokens, header));
  return is_sentencepiece ? derive_merges(tables, tokens, header) : read_merges(tables, header);
}
