// Reading the file's "model".
#include <stdio.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "files/text.h"
#include "tokenizer/alphabet.h"
#include "tokenizer/bpe.h"

// Old files name no type.
static const char *guess_type(const Json *model) {
  if (json_member(model, "merges")) return "BPE";
  if (json_is_array(json_member(model, "vocab"))) return "Unigram";
  return json_member(model, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

static bool has_effect(const Json *option) {
  if (json_is_number(option)) return json_object_get_double(option) != 0;
  if (json_text(option)) return *json_text(option);
  return json_is_boolean(option) ? json_is_true(option) : option != NULL;
}

tycho_status bpe_check(const Json *model) {
  static const char *const REFUSED[] = {"byte_fallback", "dropout", "continuing_subword_prefix",
                                        "end_of_word_suffix", NULL};
  const char *type = guess_type(model);
  if (json_member(model, "type")) TRY(setting_string(&type, model, "type"));
  if (strcmp(type, "BPE") != 0) return refuse_type(type, "byte-level BPE");
  for (const char *const *key = REFUSED; *key; key++) {
    if (has_effect(json_member(model, *key))) return FAIL(UNSUPPORTED, "'%s' is not supported", *key);
  }
  return TYCHO_OK;
}

static tycho_status load_token(Bpe *bpe, const char *spelling, const Json *id, bool ignore_merges) {
  if (!json_is_integer(id)) return FAIL(IO, "the id must be an integer");
  TRY(vocabulary_add(bpe->vocabulary, text_of(spelling), json_object_get_int64(id)));
  vocabulary_token(bpe->vocabulary, (uint64_t)json_object_get_int64(id))->whole = ignore_merges;
  return TYCHO_OK;
}

static tycho_status load_tokens(Bpe *bpe, const Json *model) {
  Json *tokens, *id;
  const char *spelling;
  bool ignore_merges = false;
  TRY(setting_flag(&ignore_merges, model, "ignore_merges"));
  TRY(setting_require(&tokens, model, "vocab", json_type_object));
  FOR_EACH_MEMBER(tokens, spelling, id) {
    TRY(blame_entry(load_token(bpe, spelling, id, ignore_merges), "token", spelling));
  }
  return TYCHO_OK;
}

static tycho_status require_id(uint32_t *id, const Bpe *bpe, Text spelling) {
  *id = vocabulary_find(bpe->vocabulary, spelling);
  if (*id != NO_ID) return TYCHO_OK;
  char name[sizeof(Excerpt)];
  (void)snprintf(name, sizeof name, "%.*s", (int)spelling.length, spelling.bytes);
  return FAIL(IO, "'%s' is not in the vocabulary", excerpt(name).text);
}

static tycho_status load_bytes(Bpe *bpe, Buffer *spelling, const Json *model) {
  bool complete = true;
  for (int byte = 0; byte < 256; byte++) {
    spelling->size = 0;
    TRY(alphabet_spell(spelling, (Text){&(char){(char)byte}, 1}));
    bpe->byte_ids[byte] = vocabulary_find(bpe->vocabulary, buffer_text(spelling));
    Token *token = vocabulary_token(bpe->vocabulary, bpe->byte_ids[byte]);
    if (token) token->from_bpe = true;
    complete &= token != NULL;
  }
  bpe->unknown_id = NO_ID;
  if (complete || !json_member(model, "unk_token")) return TYCHO_OK;
  const char *unknown;
  TRY(setting_string(&unknown, model, "unk_token"));
  TRY(setting_flag(&bpe->fuse_unknown, model, "fuse_unk"));
  return blame_setting(require_id(&bpe->unknown_id, bpe, text_of(unknown)), "unk_token");
}

static tycho_status read_halves(Text *left, Text *right, const Json *merge) {
  const char *line = json_text(merge), *space = line ? strchr(line, ' ') : NULL;
  const char *first = json_text(json_item(merge, 0));
  const char *second = json_text(json_item(merge, 1));
  if (space && !strchr(space + 1, ' ')) {
    *left = (Text){line, (size_t)(space - line)};
    *right = text_of(space + 1);
  } else if (first && second && json_length(merge) == 2) {
    *left = text_of(first);
    *right = text_of(second);
  } else {
    return FAIL(IO, "expected \"left right\" or [\"left\", \"right\"]");
  }
  return TYCHO_OK;
}

static tycho_status load_merge(Bpe *bpe, Buffer *joined, const Json *merge, uint32_t rank) {
  // The heading of merges.txt, which some converters copied.
  if (json_text(merge) && starts_with(json_text(merge), "#version")) return TYCHO_OK;
  Text left, right;
  uint32_t left_id, right_id;
  TRY(read_halves(&left, &right, merge));
  TRY(require_id(&left_id, bpe, left));
  TRY(require_id(&right_id, bpe, right));
  joined->size = 0;
  TRY(buffer_append(joined, left.bytes, left.length));
  TRY(buffer_append(joined, right.bytes, right.length));
  pair_map_set(&bpe->ranks, left_id, right_id, rank);
  TRY(require_id(&bpe->results[rank], bpe, buffer_text(joined)));
  vocabulary_token(bpe->vocabulary, bpe->results[rank])->from_bpe = true;
  return TYCHO_OK;
}

static tycho_status load_merges(Bpe *bpe, Buffer *joined, const Json *model) {
  Json *merges;
  TRY(setting_require(&merges, model, "merges", json_type_array));
  size_t count = json_length(merges);
  TRY(pair_map_create(&bpe->ranks, count));
  bpe->results = calloc(count + 1, sizeof *bpe->results);
  if (!bpe->results) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i < count; i++) {
    tycho_status status = load_merge(bpe, joined, json_item(merges, i), (uint32_t)i + 1);
    if (!status) continue;
    set_error_message("merge %zu: %s", i, tycho_error_message());
    return status;
  }
  return TYCHO_OK;
}

tycho_status bpe_load(Bpe *bpe, Vocabulary *vocabulary, const Json *model) {
  bpe->vocabulary = vocabulary;
  Buffer scratch = {0};
  tycho_status status = load_tokens(bpe, model);
  if (!status) status = load_bytes(bpe, &scratch, model);
  if (!status) status = load_merges(bpe, &scratch, model);
  buffer_free(&scratch);
  return status;
}

void bpe_free(Bpe *bpe) {
  free(bpe->ranks.slots);
  free(bpe->results);
}
