// What the four types share: the vocabulary, the unknown token and byte fallback.
#include "tokenizer/models/load.h"

#include <stdio.h>
#include <stdlib.h>

#include "tokenizer/models/bpe.h"
#include "tokenizer/models/unigram.h"
#include "tokenizer/models/wordpiece.h"

typedef struct ModelType {
  const char *name;
  json_type vocabulary;
  tycho_status (*load)(Model *model, const Json *settings, const Tables *tables);
} ModelType;

static const ModelType TYPES[] = {
    {"BPE", json_type_object, bpe_load},
    {"Unigram", json_type_array, unigram_load},
    {"WordLevel", json_type_object, wordlevel_load},
    {"WordPiece", json_type_object, wordpiece_load},
    {0},
};

const char *model_type_of(const Json *settings) {
  if (json_member(settings, "type")) return json_text(json_member(settings, "type"));
  if (json_member(settings, "merges")) return "BPE";
  if (json_is_array(json_member(settings, "vocab"))) return "Unigram";
  return json_member(settings, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

// A list may hold a spelling twice, under two ids. In an object the later member replaces the earlier.
static tycho_status load_tokens(Vocabulary *vocabulary, const Tables *tables, bool is_list) {
  const Entry *entries = tables->entries.data;
  for (size_t i = 0; i < BUFFER_COUNT(&tables->entries, Entry); i++) {
    Text spelling = buffer_span(&tables->strings, entries[i].spelling);
    uint32_t earlier = is_list ? NO_ID : vocabulary_find(vocabulary, spelling);
    if (earlier != NO_ID) vocabulary_retire(vocabulary, earlier);
    tycho_status status = vocabulary_add(vocabulary, spelling, is_list ? (int64_t)i : entries[i].id);
    if (status) return blame_entry(status, "token", excerpt_of(spelling).text);
  }
  return TYCHO_OK;
}

static tycho_status load_fallbacks(Model *model, const Json *settings) {
  bool has_bytes = false;
  TRY(setting_flag(&has_bytes, settings, "byte_fallback"));
  for (unsigned byte = 0; byte < 256; byte++) {
    char name[sizeof "<0xFF>"];
    (void)snprintf(name, sizeof name, "<0x%02X>", byte);
    model->byte_ids[byte] = has_bytes ? vocabulary_find(model->vocabulary, text_of(name)) : NO_ID;
  }
  TRY(setting_text(&model->unknown, settings, "unk_token"));
  model->unknown_id = model->unknown.bytes ? vocabulary_find(model->vocabulary, model->unknown) : NO_ID;
  return TYCHO_OK;
}

tycho_status model_load(Model *model, Vocabulary *vocabulary, const Json *settings, const Tables *tables) {
  const char *name = model_type_of(settings);
  if (!name) TRY(setting_string(&name, settings, "type"));
  const ModelType *type = TYPES;
  while (type->name && strcmp(type->name, name) != 0) type++;
  if (!type->name) return FAIL(UNSUPPORTED, "'%s' is not a known type", excerpt(name).text);
  model->vocabulary = vocabulary;
  model->prefix = model->suffix = text_of("");
  TRY(setting_require(&(Json *){NULL}, settings, "vocab", type->vocabulary));
  TRY(load_tokens(vocabulary, tables, type->vocabulary == json_type_array));
  TRY(load_fallbacks(model, settings));
  return type->load(model, settings, tables);
}

void model_recycle(Model *model) {
  for (size_t i = 0; i < sizeof model->scratch / sizeof *model->scratch; i++)
    buffer_recycle(&model->scratch[i]);
}

void model_free(Model *model) {
  free(model->bpe.ranks.slots);
  free(model->bpe.results);
  trie_free(&model->trie);
  free(model->scores);
  for (size_t i = 0; i < sizeof model->scratch / sizeof *model->scratch; i++) buffer_free(&model->scratch[i]);
}
