// Loading a tokenizer, part by part, and freeing it. A part that is all zero or half loaded can be freed too.
#include "tokenizer/tokenizer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tokenizer/config.h"
#include "tokenizer/decoders/rules.h"
#include "tokenizer/gguf/translation.h"
#include "tokenizer/models/load.h"
#include "tokenizer/steps/normalizer.h"
#include "tokenizer/steps/pre_tokenizer.h"

static tycho_status load_parts(Tokenizer *t, const Tables *tables) {
  const Json *root = t->settings, *added = json_member(root, "added_tokens");
  TRY(vocabulary_create(&t->vocabulary, BUFFER_COUNT(&tables->entries, Entry) + json_length(added)));
  TRY(blame_setting(model_load(&t->model, &t->vocabulary, json_member(root, "model"), tables), "model"));
  TRY(blame_setting(normalizer_load(&t->normalizer, json_member(root, "normalizer")), "normalizer"));
  TRY(blame_setting(pre_tokenizer_load(&t->pre_tokenizer, json_member(root, "pre_tokenizer")),
                    "pre_tokenizer"));
  TRY(blame_setting(post_processor_load(&t->post_processor, json_member(root, "post_processor")),
                    "post_processor"));
  TRY(blame_setting(rules_load(&t->decoder, json_member(root, "decoder")), "decoder"));
  TRY(blame_setting(added_load(&t->added, &t->model, &t->normalizer, added), "added_tokens"));
  json_object_object_del(t->settings, "added_tokens");  // nothing borrows from it, and it can take megabytes
  t->needs_origins = pre_tokenizer_needs_origins(&t->pre_tokenizer, steps_count(&t->normalizer) > 0);
  t->cache = calloc(CACHED_WORDS, sizeof *t->cache);
  return t->cache ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

static tycho_status load_with_config(Tokenizer *tokenizer, const Tables *tables, Config *config,
                                     const char *name, const char *folder) {
  TRY(config_read(config, folder));
  tokenizer->folder = realpath(folder, NULL);
  if (!tokenizer->folder) return blame_file(system_failure("find the absolute path", errno), folder);
  tokenizer->roles = json_object_new_object();
  if (!tokenizer->roles) return OUT_OF_HOST_MEMORY();
  tokenizer->splits_special_tokens = json_is_true(json_member(config->settings, "split_special_tokens"));
  TRY(config_edit_steps(config, tokenizer->settings, BUFFER_COUNT(&tables->entries, Entry)));
  TRY(config_add_tokens(config, tokenizer->settings, tokenizer->roles));
  TRY(blame_file(load_parts(tokenizer, tables), name));
  bool is_bpe = strcmp(model_type_of(json_member(tokenizer->settings, "model")), "BPE") == 0;
  return config_cleans_up(config, is_bpe) ? rules_add_clean_up(&tokenizer->decoder) : TYCHO_OK;
}

static tycho_status parse(Tokenizer *tokenizer, Tables *tables, Text text) {
  TRY(tables_parse(tables, &tokenizer->settings, text));
  return blame_setting(setting_require(&(Json *){NULL}, tokenizer->settings, "model", json_type_object),
                       "not a tokenizer.json");
}

static Tokenizer *create(void) {
  Tokenizer *created = calloc(1, sizeof *created);
  if (created) pthread_mutex_init(&created->encoding, NULL);
  return created ? tokenizer_retain(created) : NULL;
}

static tycho_status hand_over(Tokenizer **tokenizer, Tokenizer *created, tycho_status status) {
  if (status) tokenizer_release(created);
  *tokenizer = status ? NULL : created;
  return status;
}

tycho_status tokenizer_parse(Tokenizer **tokenizer, Text text, const char *name, const char *folder) {
  Tokenizer *created = create();
  if (!created) return OUT_OF_HOST_MEMORY();
  Tables tables = {0};
  Config config = {0};
  tycho_status status = blame_file(parse(created, &tables, text), name);
  if (!status)
    status = folder ? load_with_config(created, &tables, &config, name, folder)
                    : blame_file(load_parts(created, &tables), name);
  config_free(&config);
  tables_free(&tables);
  return hand_over(tokenizer, created, status);
}

static tycho_status load_translation(Tokenizer *tokenizer, const Translation *translation) {
  tokenizer->roles = json_object_get(translation->roles);
  tokenizer->chat_templates = json_object_get(translation->chat_templates);
  TRY(parse_json_text(&tokenizer->settings, translation->text.data, translation->text.size, "its tokenizer"));
  TRY(load_parts(tokenizer, &translation->tables));
  // GGUF lists the added tokens among the model's, where a word of plain text could be taken for one.
  for (size_t id = 0; id < vocabulary_size(&tokenizer->vocabulary); id++) {
    Token *token = vocabulary_token(&tokenizer->vocabulary, id);
    if (token && token->special && !token->from_bpe) token->only_added = true;
  }
  return TYCHO_OK;
}

static tycho_status load_gguf(Tokenizer **tokenizer, const char *path) {
  Tokenizer *created = create();
  if (!created) return OUT_OF_HOST_MEMORY();
  Translation translation = {0};
  tycho_status status = gguf_translate(&translation, path, false);
  if (!status) status = blame_file(load_translation(created, &translation), path);
  translation_free(&translation);
  return hand_over(tokenizer, created, status);
}

static tycho_status load_file(Tokenizer **tokenizer, const char *path, const char *folder) {
  char *text = NULL;
  size_t size = 0;
  TRY(blame_file(read_json_text(&text, &size, path), path));
  tycho_status status = tokenizer_parse(tokenizer, (Text){text, size}, path, folder);
  free(text);
  return status;
}

tycho_status tokenizer_load(Tokenizer **tokenizer, const char *path) {
  if (is_gguf_file(path)) return load_gguf(tokenizer, path);
  struct stat entry;
  if (stat(path, &entry) != 0 || !S_ISDIR(entry.st_mode)) return load_file(tokenizer, path, NULL);
  char *inside;
  if (asprintf(&inside, "%s/tokenizer.json", path) < 0) return OUT_OF_HOST_MEMORY();
  tycho_status status = load_file(tokenizer, inside, path);
  free(inside);
  return status;
}

Tokenizer *tokenizer_retain(Tokenizer *tokenizer) {
  tokenizer->references++;
  return tokenizer;
}

void tokenizer_release(Tokenizer *tokenizer) {
  if (!tokenizer || --tokenizer->references) return;
  json_release(tokenizer->settings);
  vocabulary_free(&tokenizer->vocabulary);
  added_free(&tokenizer->added);
  steps_free(&tokenizer->normalizer);
  steps_free(&tokenizer->pre_tokenizer);
  free(tokenizer->cache);
  model_free(&tokenizer->model);
  post_processor_free(&tokenizer->post_processor);
  rules_free(&tokenizer->decoder);
  free(tokenizer->folder);
  json_release(tokenizer->roles);
  json_release(tokenizer->chat_templates);
  free(tokenizer);
}
