// The tokens that only the files beside a tokenizer.json list. They are appended to its "added_tokens" in
// transformers' order, which decides their ids: those with an id of their own, by that id; the special tokens
// with a role, such as "eos_token"; then the extra special tokens.
#include <stdlib.h>
#include <string.h>

#include "files/text.h"
#include "tokenizer/config.h"

#define EXTRA "extra_special_tokens"
#define ADDITIONAL "additional_special_tokens"  // its older name

static const char *const ROLES[ROLE_COUNT + 1] = {ROLE_NAMES};
static const char *const FLAGS[] = {"special", "normalized", "single_word", "lstrip", "rstrip", NULL};

// A token is a string, or an object with a "content" and flags.
typedef struct Merge {
  const Config *config;
  Json *list;      // tokenizer.json's
  Json *listed;    // its entries by content
  Json *by_role;   // tokens; null for a role that has none
  Json *extra;     // a list of tokens
  Json *has_role;  // the contents of `by_role`, as a set
} Merge;

static const char *content_of(const Json *token) {
  return json_text(json_is_object(token) ? json_member(token, "content") : token);
}

static tycho_status check_token(const Json *token, const char *key) {
  if (!content_of(token))
    return FAIL(IO, "'%s' must hold a string, or an object with a 'content'", excerpt(key).text);
  for (const char *const *flag = FLAGS; *flag; flag++)
    TRY(blame_entry(setting_flag(&(bool){false}, token, *flag), "token", content_of(token)));
  return TYCHO_OK;
}

static tycho_status allocated(bool succeeded) {
  return succeeded ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

// Shares `value`, which may be null.
static tycho_status put(Json *object, const char *key, Json *value) {
  return allocated(value ? json_set(object, key, json_object_get(value))
                         : !json_object_object_add(object, key, NULL));
}

// With the flags that `model` states.
static tycho_status append_entry(Merge *merge, const char *content, const Json *model, bool special) {
  Json *entry = json_object_new_object();
  TRY(allocated(json_append(merge->list, entry) &&
                json_set(entry, "content", json_object_new_string(content))));
  for (const char *const *flag = FLAGS; *flag; flag++) TRY(put(entry, *flag, json_member(model, *flag)));
  return allocated(!special || json_set(entry, "special", json_object_new_boolean(true)));
}

static bool is_standard_role(const char *key) {
  const char *const *role = ROLES;
  while (*role && strcmp(*role, key) != 0) role++;
  return *role != NULL;
}

// A model may have roles of its own, such as "image_token". "add_bos_token" is none.
static bool names_role(const char *key, const Json *value) {
  const char *ending = strrchr(key, '_');
  return is_standard_role(key) || (ending && strcmp(ending, "_token") == 0 && content_of(value));
}

static tycho_status set_role(Merge *merge, const char *role, Json *token) {
  if (token) TRY(check_token(token, role));
  return put(merge->by_role, role, token);
}

// They are a list, or more roles.
static tycho_status collect_extra(Merge *merge, Json *tokens, const char *key) {
  if (tokens && !json_is_array(tokens) && !json_is_object(tokens))
    return FAIL(IO, "'%s' must be a list or an object", key);
  const char *role = NULL;
  Json *token = NULL;
  FOR_EACH_MEMBER(tokens, role, token) TRY(set_role(merge, role, token));
  for (size_t i = 0; i < json_length(tokens); i++) {
    TRY(check_token(json_item(tokens, i), key));
    TRY(allocated(json_append(merge->extra, json_object_get(json_item(tokens, i)))));
  }
  return TYCHO_OK;
}

static tycho_status collect_special_tokens(Merge *merge, const Json *file, const char *extras) {
  const char *key = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(file, key, value) {
    bool is_taken = !is_standard_role(key) && json_text(json_member(merge->by_role, key));
    bool is_cleared = !value && json_has(merge->by_role, key);
    if ((names_role(key, value) || is_cleared) && !is_taken) TRY(set_role(merge, key, value));
  }
  return collect_extra(merge, json_member(file, extras), extras);
}

static tycho_status set_default(Merge *merge, const char *role, const char *content) {
  return allocated(!content || json_set(merge->by_role, role, json_object_new_string(content)));
}

// Checkpoints name the classes of SentencePiece and WordPiece for vocabularies of any kind, so their defaults
// only give a role to a token that tokenizer.json lists.
static tycho_status collect_defaults(Merge *merge, const Json *root) {
  for (const char *const *role = ROLES; *role; role++) TRY(put(merge->by_role, *role, NULL));
  const TokenizerClass *class = merge->config->class;
  if (!class)
    return set_default(merge, "pad_token", json_text(json_member(json_member(root, "padding"), "pad_token")));
  for (int i = 0; i < ROLE_COUNT; i++) {
    const char *content = class->defaults[i];
    if (content && (class->family == BYTE_LEVEL_FAMILY || json_has(merge->listed, content)))
      TRY(set_default(merge, ROLES[i], content));
  }
  return TYCHO_OK;
}

static const char *extra_key(const Config *config) {
  return json_has(config->settings, EXTRA) ? EXTRA : ADDITIONAL;
}

// The older name counts in the older file only if no other list does, and not for added_tokens.json.
static tycho_status collect_additional(Merge *merge) {
  const Config *config = merge->config;
  const Json *map = config->special_tokens_map;
  if (json_is_array(json_member(config->settings, extra_key(config))) || json_has(map, EXTRA))
    return TYCHO_OK;
  return config_blame(collect_extra(merge, json_member(map, ADDITIONAL), ADDITIONAL), config,
                      SPECIAL_TOKENS_FILE);
}

static tycho_status collect(Merge *merge, const Json *root) {
  const Config *config = merge->config;
  for (size_t i = 0; i < json_length(merge->list); i++) {
    Json *entry = json_item(merge->list, i);
    if (content_of(entry)) TRY(put(merge->listed, content_of(entry), entry));
  }
  TRY(collect_defaults(merge, root));
  TRY(config_blame(collect_special_tokens(merge, config->settings, extra_key(config)), config,
                   SETTINGS_FILE));
  TRY(config_blame(collect_special_tokens(merge, config->special_tokens_map, EXTRA), config,
                   SPECIAL_TOKENS_FILE));
  const char *key = NULL;
  Json *token = NULL;
  FOR_EACH_MEMBER(merge->by_role, key, token) {
    if (token) TRY(put(merge->has_role, content_of(token), NULL));
  }
  return TYCHO_OK;
}

typedef struct Numbered {
  int64_t id;
  const char *content;
  const Json *entry;  // NULL in added_tokens.json
} Numbered;

static int compare_ids(const void *left, const void *right) {
  const Numbered *a = left, *b = right;
  return a->id != b->id ? (a->id > b->id) - (a->id < b->id) : strcmp(a->content, b->content);
}

static tycho_status read_numbered(Numbered *token, const char *key, const Json *value, bool key_is_id) {
  *token = (Numbered){json_natural(value), key, NULL};
  if (key_is_id) {
    if (!json_is_object(value)) return FAIL(IO, "the added token '%s' must be an object", excerpt(key).text);
    TRY(check_token(value, key));
    char *end = NULL;
    *token = (Numbered){strtoll(key, &end, 10), content_of(value), value};
    if (*end || end == key) token->id = -1;
  }
  return token->id >= 0
             ? TYCHO_OK
             : blame_entry(FAIL(IO, "the id must be an integer of 0 or more"), "token", token->content);
}

// An entry of "added_tokens_decoder" overrides tokenizer.json, which overrides added_tokens.json.
static tycho_status append_numbered(Merge *merge, const Numbered *token, const Json *extra_contents) {
  if (!token->entry && json_has(merge->listed, token->content)) return TYCHO_OK;
  bool special = json_has(merge->has_role, token->content) ||
                 (!token->entry && json_has(extra_contents, token->content));
  TRY(append_entry(merge, token->content, token->entry, special));
  return put(merge->listed, token->content, json_item(merge->list, json_length(merge->list) - 1));
}

static tycho_status append_sorted(Merge *merge, Numbered *tokens, Json *extra_contents, const Json *table,
                                  bool key_is_id) {
  for (size_t i = 0; i < json_length(merge->extra); i++)
    TRY(put(extra_contents, content_of(json_item(merge->extra, i)), NULL));
  size_t count = 0;
  const char *key = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(table, key, value) TRY(read_numbered(&tokens[count++], key, value, key_is_id));
  qsort(tokens, count, sizeof *tokens, compare_ids);
  for (size_t i = 0; i < count; i++) TRY(append_numbered(merge, &tokens[i], extra_contents));
  return TYCHO_OK;
}

static tycho_status append_table(Merge *merge, const Json *table, bool key_is_id) {
  if (table && !json_is_object(table)) return FAIL(IO, "'added_tokens_decoder' must be an object");
  Numbered *tokens = calloc(json_member_count(table) + 1, sizeof *tokens);
  Json *extra_contents = json_object_new_object();
  tycho_status status = allocated(tokens && extra_contents);
  if (!status) status = append_sorted(merge, tokens, extra_contents, table, key_is_id);
  json_release(extra_contents);
  free(tokens);
  return status;
}

// A token that is listed already keeps its flags, but a role makes it special.
static tycho_status append_special(Merge *merge, const Json *token, bool has_role) {
  const TokenizerClass *class = merge->config->class;
  const char *content = content_of(token);
  const Json *listed = json_member(merge->listed, content);
  if (class && class->resets_special_tokens) return append_entry(merge, content, NULL, true);
  if (listed) return has_role ? append_entry(merge, content, listed, true) : TYCHO_OK;
  return append_entry(merge, content, token, has_role || !json_member(token, "special"));
}

static tycho_status merge_tokens(Merge *merge, const Json *root, Json *roles) {
  const Config *config = merge->config;
  TRY(collect(merge, root));
  const Json *decoder = json_member(config->settings, "added_tokens_decoder");
  TRY(config_blame(append_table(merge, decoder, true), config, SETTINGS_FILE));
  TRY(config_blame(append_table(merge, config->added_tokens, false), config, ADDED_TOKENS_FILE));
  TRY(collect_additional(merge));
  const char *role = NULL;
  Json *token = NULL;
  FOR_EACH_MEMBER(merge->by_role, role, token) {
    if (!token) continue;
    TRY(append_special(merge, token, true));
    TRY(allocated(json_set(roles, role, json_object_new_string(content_of(token)))));
  }
  for (size_t i = 0; i < json_length(merge->extra); i++)
    TRY(append_special(merge, json_item(merge->extra, i), false));
  return TYCHO_OK;
}

tycho_status config_add_tokens(const Config *config, Json *root, Json *roles) {
  if (!json_member(root, "added_tokens"))
    TRY(allocated(json_set(root, "added_tokens", json_object_new_array())));
  Json *list = json_member(root, "added_tokens");
  if (!json_is_array(list)) return TYCHO_OK;  // loading it will say so
  Merge merge = {config,
                 list,
                 json_object_new_object(),
                 json_object_new_object(),
                 json_object_new_array(),
                 json_object_new_object()};
  tycho_status status = allocated(merge.listed && merge.by_role && merge.extra && merge.has_role);
  if (!status) status = merge_tokens(&merge, root, roles);
  json_release(merge.listed);
  json_release(merge.by_role);
  json_release(merge.extra);
  json_release(merge.has_role);
  return status;
}
