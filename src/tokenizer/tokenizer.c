// Loading a tokenizer, part by part, and freeing it. A part that is all zero or half loaded can be freed too.
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "files/json.h"
#include "files/text.h"
#include "tokenizer/config.h"

static tycho_status check_decoder(const Json *settings) {
  const char *type = "null";
  if (settings) TRY(setting_string(&type, settings, "type"));
  const Json *steps = json_member(settings, "decoders");
  if (strcmp(type, "Sequence") == 0 && json_length(steps) == 1) return check_decoder(json_item(steps, 0));
  return strcmp(type, "ByteLevel") == 0 ? TYCHO_OK : refuse_type(type, "ByteLevel");
}

// The model's kind comes first, since it says best why a file is refused.
static tycho_status check_model(const Json *root) {
  Json *model;
  TRY(blame_setting(setting_require(&model, root, "model", json_type_object), "not a tokenizer.json"));
  return blame_setting(bpe_check(model), "model");
}

static tycho_status load_parts(Tokenizer *t, const Json *root) {
  const Json *model = json_member(root, "model"), *added = json_member(root, "added_tokens");
  TRY(blame_setting(normalizer_load(&t->normalizer, json_member(root, "normalizer")), "normalizer"));
  TRY(blame_setting(pre_tokenizer_load(&t->pre_tokenizer, json_member(root, "pre_tokenizer")),
                    "pre_tokenizer"));
  TRY(blame_setting(template_load(&t->template, json_member(root, "post_processor")), "post_processor"));
  TRY(blame_setting(check_decoder(json_member(root, "decoder")), "decoder"));
  TRY(vocabulary_create(&t->vocabulary, json_member_count(json_member(model, "vocab")) + json_length(added)));
  TRY(blame_setting(bpe_load(&t->bpe, &t->vocabulary, model), "model"));
  return blame_setting(added_load(&t->added, &t->vocabulary, &t->normalizer, added), "added_tokens");
}

static tycho_status apply_folder(Tokenizer *tokenizer, Json *root, const char *folder) {
  Config config = {0};
  tycho_status status = config_read(&config, folder);
  tokenizer->folder = realpath(folder, NULL);
  tokenizer->roles = json_object_new_object();
  if (!status && !(tokenizer->folder && tokenizer->roles)) status = OUT_OF_HOST_MEMORY();
  if (!status) status = config_apply(&config, root, tokenizer->roles);
  tokenizer->splits_special_tokens = json_is_true(json_member(config.settings, "split_special_tokens"));
  config_free(&config);
  return status;
}

// `folder` is NULL for a file that is loaded alone.
static tycho_status load_file(Tokenizer **tokenizer, const char *path, const char *folder) {
  Tokenizer *created = calloc(1, sizeof *created);
  if (!created) return OUT_OF_HOST_MEMORY();
  tokenizer_retain(created);
  Json *root = NULL;
  // As in `tokenizers`, the last of two members with one name holds.
  tycho_status status = blame_file(read_json_file(&root, path, LAST_DUPLICATE_HOLDS), path);
  if (!status) status = blame_file(check_model(root), path);
  if (!status && folder) status = apply_folder(created, root, folder);
  if (!status) status = blame_file(load_parts(created, root), path);
  json_release(root);
  if (status) tokenizer_release(created);
  *tokenizer = status ? NULL : created;
  return status;
}

tycho_status tokenizer_load(Tokenizer **tokenizer, const char *path) {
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
  vocabulary_free(&tokenizer->vocabulary);
  added_free(&tokenizer->added);
  pre_tokenizer_free(&tokenizer->pre_tokenizer);
  bpe_free(&tokenizer->bpe);
  template_free(&tokenizer->template);
  free(tokenizer->folder);
  json_release(tokenizer->roles);
  free(tokenizer);
}
