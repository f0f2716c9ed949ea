// Loading a tokenizer, part by part, and freeing it. A part that is all zero or half loaded can be freed too.
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "files/json.h"
#include "files/text.h"

static tycho_status check_decoder(const json_t *settings) {
  const char *type = "null";
  if (settings) TRY(setting_string(&type, settings, "type"));
  const json_t *steps = setting(settings, "decoders");
  if (strcmp(type, "Sequence") == 0 && json_array_size(steps) == 1)
    return check_decoder(json_array_get(steps, 0));
  return strcmp(type, "ByteLevel") == 0 ? TYCHO_OK : refuse_type(type, "ByteLevel");
}

static tycho_status check_unset(const json_t *root, const char *key) {
  return setting(root, key) ? FAIL(UNSUPPORTED, "'%s' is not supported; set it to null", key) : TYCHO_OK;
}

// The model's kind comes first, since it says best why a file is refused.
static tycho_status load_parts(Tokenizer *t, const json_t *root) {
  json_t *model, *added = setting(root, "added_tokens");
  TRY(blame_setting(setting_require(&model, root, "model", JSON_OBJECT), "not a tokenizer.json"));
  TRY(blame_setting(bpe_check(model), "model"));
  TRY(blame_setting(normalizer_load(&t->normalizer, setting(root, "normalizer")), "normalizer"));
  TRY(blame_setting(pre_tokenizer_load(&t->pre_tokenizer, setting(root, "pre_tokenizer")), "pre_tokenizer"));
  TRY(blame_setting(template_load(&t->template, setting(root, "post_processor")), "post_processor"));
  TRY(blame_setting(check_decoder(setting(root, "decoder")), "decoder"));
  TRY(check_unset(root, "truncation"));
  TRY(check_unset(root, "padding"));
  TRY(vocabulary_create(&t->vocabulary, json_object_size(setting(model, "vocab")) + json_array_size(added)));
  TRY(blame_setting(bpe_load(&t->bpe, &t->vocabulary, model), "model"));
  return blame_setting(added_load(&t->added, &t->vocabulary, &t->normalizer, added), "added_tokens");
}

static tycho_status load_file(Tokenizer **tokenizer, const char *path) {
  Tokenizer *created = calloc(1, sizeof *created);
  if (!created) return OUT_OF_HOST_MEMORY();
  tokenizer_retain(created);
  json_t *root = NULL;
  // As in `tokenizers`, the last of two members with one name holds.
  tycho_status status = read_json_file(&root, path, 0);
  if (!status) status = load_parts(created, root);
  json_decref(root);
  if (status) tokenizer_release(created);
  *tokenizer = status ? NULL : created;
  return blame_file(status, path);
}

tycho_status tokenizer_load(Tokenizer **tokenizer, const char *path) {
  struct stat entry;
  if (stat(path, &entry) != 0 || !S_ISDIR(entry.st_mode)) return load_file(tokenizer, path);
  char *inside;
  if (asprintf(&inside, "%s/tokenizer.json", path) < 0) return OUT_OF_HOST_MEMORY();
  tycho_status status = load_file(tokenizer, inside);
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
  free(tokenizer);
}
