// The references: utf8proc's own normal forms, and byte-pair encoding by its definition.
#include "tokenizer_checks.h"

#include <utf8proc.h>

#include "tokenizer/decoders/actions.h"
#include "tokenizer/decoders/decoder.h"
#include "tokenizer/encode.h"
#include "tokenizer/models/bpe.h"
#include "tokenizer/steps/normal_form.h"
#include "tokenizer/steps/normalizer.h"
#include "tokenizer/steps/rewrite.h"
#include "tokenizer/steps/split.h"
#include "tokenizer/text/alphabet.h"
#include "tokenizer/text/late_characters.h"

uint32_t id_of_byte(const Tokenizer *tokenizer, uint8_t byte) {
  Buffer spelling = {0};
  OK(alphabet_spell(&spelling, (Text){(const char *)&byte, 1}));
  uint32_t id = vocabulary_find_own(&tokenizer->vocabulary, buffer_text(&spelling));
  buffer_free(&spelling);
  return id;
}

bool is_lossless_byte_level(const Tokenizer *tokenizer) {
  const Model *model = &tokenizer->model;
  const Step *steps = tokenizer->pre_tokenizer.list.data;
  const Rule *rules = tokenizer->decoder.data;
  size_t count = steps_count(&tokenizer->pre_tokenizer);
  bool holds = model->encode == bpe_encode && !model->prefix.length && !model->suffix.length && count &&
               steps[count - 1].run == spell_bytes && BUFFER_COUNT(&tokenizer->decoder, Rule) == 1 &&
               rules->action == &READ_BYTE_LEVEL;
  for (size_t i = 0; holds && i + 1 < count; i++)
    holds = steps[i].run == split_at_matches && steps[i].behavior != REMOVED;
  for (int byte = 0; holds && byte < 256; byte++) holds = id_of_byte(tokenizer, (uint8_t)byte) != NO_ID;
  return holds;
}

static tycho_status decode(Decoder *decoder, const Tokenizer *tokenizer, const Buffer *ids) {
  OK(decoder_open(decoder, &tokenizer->decoder, &tokenizer->vocabulary));
  for (size_t i = 0; i < BUFFER_COUNT(ids, uint32_t); i++)
    TRY(decoder_push(decoder, ((const uint32_t *)ids->data)[i]));
  return decoder_finish(decoder);
}

// A later step could replace the U+FFFD that tells of a bad byte.
static bool may_hide_bad_bytes(const Tokenizer *tokenizer) {
  bool reads_bytes = false;
  for (size_t i = 0; i < BUFFER_COUNT(&tokenizer->decoder, Rule); i++) {
    const Rule *rule = (const Rule *)tokenizer->decoder.data + i;
    if (reads_bytes && rule->action != &FUSE && !(rule->action == &STRIP && *rule->text.bytes == ' '))
      return true;
    reads_bytes |= rule->action == &READ_BYTE_FALLBACK;
  }
  return false;
}

Buffer decode_checked(const Tokenizer *tokenizer, const Buffer *ids, bool skip_special_tokens) {
  Decoder whole = {.skip_special_tokens = skip_special_tokens}, stream = whole;
  stream.is_stream = true;
  bool decoded = accepted(decode(&whole, tokenizer, ids), TYCHO_ERROR_UNSUPPORTED);
  decoded &= accepted(decode(&stream, tokenizer, ids), TYCHO_ERROR_UNSUPPORTED);
  Text text = buffer_text(&whole.text), pieces = buffer_text(&stream.text);
  HOLDS(holds_utf8(text.bytes, text.length) && holds_utf8(pieces.bytes, pieces.length));
  HOLDS(!decoded || text_equals(text, pieces) || memmem(text.bytes, text.length, "\uFFFD", 3) ||
        may_hide_bad_bytes(tokenizer));
  Buffer result = {0};
  OK(buffer_append_text(&result, text));
  decoder_close(&whole);
  decoder_close(&stream);
  return result;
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

static void check_normal_form(const Steps *normalizer, Text text, Text normal) {
  const Step *form = normalizer->list.data;
  if (steps_count(normalizer) != 1 || form->run != to_normal_form || !utf8proc_agrees_on(text)) return;
  utf8proc_option_t options = UTF8PROC_STABLE | (form->composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                              (form->compatibility ? UTF8PROC_COMPAT : 0);
  uint8_t *expected = NULL;
  utf8proc_ssize_t length =
      utf8proc_map((const uint8_t *)text.bytes, (utf8proc_ssize_t)text.length, &expected, options);
  HOLDS(length >= 0 && text_equals(normal, (Text){(const char *)expected, (size_t)length}));
  free(expected);
}

static void check_round_trip(Tokenizer *tokenizer, Text text, const Buffer *ids) {
  Buffer normal = {0}, decoded = decode_checked(tokenizer, ids, false);
  if (accepted(normalize(&tokenizer->normalizer, &normal, text), TYCHO_ERROR_UNSUPPORTED)) {
    HOLDS(holds_utf8(normal.data, normal.size));
    check_normal_form(&tokenizer->normalizer, text, buffer_text(&normal));
    HOLDS(text_equals(buffer_text(&normal), buffer_text(&decoded)) || !is_lossless_byte_level(tokenizer) ||
          has_added_token(&tokenizer->added.raw, text) ||
          has_added_token(&tokenizer->added.normalized, buffer_text(&normal)));
  }
  buffer_free(&normal);
  buffer_free(&decoded);
}

static bool is_between_characters(Text text, size_t position) {
  return position == text.length || (position < text.length && !continues_character(text.bytes[position]));
}

static void check_details(Tokenizer *tokenizer, Text text, const Buffer *ids) {
  Buffer again = {0}, details = {0};
  OK(tokenizer_encode(tokenizer, &again, &details, &(Request){.texts = {text}, .add_special_tokens = true}));
  HOLDS(BUFFER_COUNT(&details, Detail) == BUFFER_COUNT(&again, uint32_t));
  size_t count = 0;
  for (size_t i = 0; i < BUFFER_COUNT(&details, Detail); i++) {
    Detail detail = ((const Detail *)details.data)[i];
    uint32_t id = ((const uint32_t *)again.data)[i];
    HOLDS(is_between_characters(text, detail.origin.start) &&
          is_between_characters(text, detail.origin.stop));
    if (!detail.sequence) continue;
    HOLDS(count < BUFFER_COUNT(ids, uint32_t) && id == ((const uint32_t *)ids->data)[count++]);
    HOLDS(vocabulary_token(&tokenizer->vocabulary, id));
  }
  HOLDS(count == BUFFER_COUNT(ids, uint32_t));
  buffer_free(&again);
  buffer_free(&details);
}

// The second half of the first text may make no special token.
static void encode_marked_pair(Tokenizer *tokenizer, Text text) {
  Buffer ids = {0}, details = {0};
  char *marks = calloc(text.length + 1, 1);
  memset(marks + text.length / 2, 1, text.length - text.length / 2);
  Request request = {.texts = {text, text}, .plain.marks = marks, .is_pair = true};
  accepted(tokenizer_encode(tokenizer, &ids, &details, &request), TYCHO_ERROR_UNSUPPORTED);
  free(marks);
  buffer_free(&ids);
  buffer_free(&details);
}

void check_encoding(Tokenizer *tokenizer, Text text) {
  Buffer ids = {0};
  tycho_status status = tokenizer_encode(tokenizer, &ids, NULL, &(Request){.texts = {text}});
  HOLDS((status == TYCHO_ERROR_ARGUMENT) == !holds_utf8(text.bytes, text.length));
  if (accepted(status, TYCHO_ERROR_ARGUMENT)) {
    check_details(tokenizer, text, &ids);
    check_round_trip(tokenizer, text, &ids);
    encode_marked_pair(tokenizer, text);
  }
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

static void check_parts(Model *model, Text word, const uint32_t *expected, size_t count) {
  Buffer cuts = {0};
  for (size_t length = 0; word.length; word = text_slice(word, length, word.length)) {
    length = model->bpe.has_parts ? bpe_first_part(model, word) : word.length;
    OK(bpe_encode(model, &cuts, text_slice(word, 0, length)));
  }
  HOLDS(BUFFER_COUNT(&cuts, Cut) == count);
  for (size_t i = 0; i < count; i++) HOLDS(((const Cut *)cuts.data)[i].id == expected[i]);
  buffer_free(&cuts);
}

void check_merging(Tokenizer *tokenizer, Text word) {
  Model *model = &tokenizer->model;
  if (model->encode != bpe_encode ||
      (model->bpe.ignore_merges && vocabulary_find(model->vocabulary, word) != NO_ID))
    return;
  Buffer atoms = {0};
  if (accepted(bpe_make_atoms(model, &atoms, word), TYCHO_ERROR_UNSUPPORTED) && atoms.size) {
    size_t count = BUFFER_COUNT(&atoms, Cut);
    uint32_t *ids = malloc(count * sizeof *ids);
    for (size_t i = 0; i < count; i++) ids[i] = ((const Cut *)atoms.data)[i].id;
    check_parts(model, word, ids, merge_slowly(&model->bpe, ids, count));
    free(ids);
  }
  buffer_free(&atoms);
}
