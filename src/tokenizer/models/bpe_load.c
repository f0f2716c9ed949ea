// Reading BPE's options and merges. "dropout" is for training, and is not read.
#include <stdlib.h>

#include "tokenizer/models/bpe.h"

static void index_characters(Model *model) {
  for (int32_t character = 0; character < SHORT_CHARACTERS; character++) {
    uint32_t id = vocabulary_find(model->vocabulary, spell_character((char[4]){0}, character));
    model->bpe.character_ids[character] = id;
    if (id != NO_ID) vocabulary_token(model->vocabulary, id)->from_bpe = true;
  }
}

// Parts must encode as the whole does, offsets included. So no character may be dropped or get an affix.
static bool may_cut_words(const Model *model) {
  bool has_every_byte = true;
  for (int byte = 0; byte < 256; byte++) has_every_byte &= model->byte_ids[byte] != NO_ID;
  return (has_every_byte || model->unknown.bytes) && !model->prefix.length && !model->suffix.length &&
         !model->bpe.ignore_merges && vocabulary_find(model->vocabulary, text_of(SPACE_MARK)) != NO_ID;
}

static tycho_status require_id(uint32_t *id, const Model *model, Text spelling) {
  *id = vocabulary_find(model->vocabulary, spelling);
  return *id != NO_ID ? TYCHO_OK : FAIL(IO, "'%s' is not in the vocabulary", excerpt_of(spelling).text);
}

static tycho_status load_merge(Model *model, Text left, Text right, uint32_t rank) {
  Bpe *bpe = &model->bpe;
  uint32_t left_id, right_id;
  TRY(require_id(&left_id, model, left));
  TRY(require_id(&right_id, model, right));
  if (right.length < model->prefix.length) return FAIL(IO, "'%s' lacks the prefix", excerpt_of(right).text);
  Buffer *joined = &model->scratch[SPELLING];
  joined->size = 0;
  TRY(buffer_append_text(joined, left));
  TRY(buffer_append_text(joined, text_slice(right, model->prefix.length, right.length)));
  pair_map_set(&bpe->ranks, left_id, right_id, rank);
  TRY(require_id(&bpe->results[rank], model, buffer_text(joined)));
  vocabulary_token(model->vocabulary, bpe->results[rank])->from_bpe = true;
  if (left.length && text_starts_with(right, text_of(SPACE_MARK)))
    bpe->parts_before_space[(uint8_t)left.bytes[left.length - 1]] = false;
  return TYCHO_OK;
}

static tycho_status load_merges(Model *model, const Tables *tables) {
  const Halves *merges = tables->merges.data;
  size_t count = BUFFER_COUNT(&tables->merges, Halves);
  TRY(pair_map_create(&model->bpe.ranks, count));
  model->bpe.results = calloc(count + 1, sizeof *model->bpe.results);
  if (!model->bpe.results) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i < count; i++) {
    Text left = buffer_span(&tables->strings, merges[i].left),
         right = buffer_span(&tables->strings, merges[i].right);
    tycho_status status = load_merge(model, left, right, (uint32_t)i + 1);
    if (!status) continue;
    set_error_message("merge %zu: %s", i, tycho_error_message());
    return status;
  }
  return TYCHO_OK;
}

tycho_status bpe_load(Model *model, const Json *settings, const Tables *tables) {
  model->encode = bpe_encode;
  TRY(setting_flag(&model->bpe.ignore_merges, settings, "ignore_merges"));
  TRY(setting_flag(&model->bpe.fuse_unknown, settings, "fuse_unk"));
  TRY(setting_text(&model->prefix, settings, "continuing_subword_prefix"));
  TRY(setting_text(&model->suffix, settings, "end_of_word_suffix"));
  TRY(setting_require(&(Json *){NULL}, settings, "merges", json_type_array));
  index_characters(model);
  model->bpe.has_parts = may_cut_words(model);
  memset(model->bpe.parts_before_space, true, sizeof model->bpe.parts_before_space);
  return load_merges(model, tables);
}
