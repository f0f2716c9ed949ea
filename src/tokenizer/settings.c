// Members of the expected types, and the messages for any other.
#include "tokenizer/settings.h"

#include "files/text.h"

static const char *const TYPE_NAMES[] = {
    [json_type_object] = "an object", [json_type_array] = "a list",      [json_type_string] = "a string",
    [json_type_int] = "an integer",   [json_type_double] = "a fraction", [json_type_boolean] = "a boolean",
    [json_type_null] = "null",
};

static tycho_status expected(const Json *object, const char *key, const char *type) {
  const char *got = TYPE_NAMES[json_object_get_type(json_member(object, key))];
  return FAIL(IO, "'%s' must be %s, got %s", excerpt(key).text, type,
              json_has(object, key) ? got : "nothing");
}

tycho_status setting_require(Json **value, const Json *object, const char *key, json_type type) {
  *value = json_member(object, key);
  return json_object_is_type(*value, type) ? TYCHO_OK : expected(object, key, TYPE_NAMES[type]);
}

tycho_status setting_string(const char **value, const Json *object, const char *key) {
  Json *member;
  TRY(setting_require(&member, object, key, json_type_string));
  *value = json_text(member);
  return TYCHO_OK;
}

tycho_status setting_flag(bool *value, const Json *object, const char *key) {
  const Json *member = json_member(object, key);
  if (!member) return TYCHO_OK;
  if (!json_is_boolean(member)) return expected(object, key, "true or false");
  *value = json_is_true(member);
  return TYCHO_OK;
}

tycho_status setting_text(Text *value, const Json *object, const char *key) {
  if (!json_member(object, key)) return TYCHO_OK;
  const char *string;
  TRY(setting_string(&string, object, key));
  *value = text_of(string);
  return TYCHO_OK;
}

tycho_status setting_count(size_t *value, const Json *object, const char *key) {
  const Json *member = json_member(object, key);
  if (!member) return TYCHO_OK;
  if (json_natural(member) < 0) return FAIL(IO, "'%s' must be an integer of 0 or more", key);
  *value = (size_t)json_natural(member);
  return TYCHO_OK;
}

tycho_status setting_choice(int *value, const Json *object, const char *key, const char *const *choices) {
  if (!json_member(object, key)) return TYCHO_OK;
  const char *name;
  TRY(setting_string(&name, object, key));
  for (*value = 0; choices[*value]; ++*value) {
    if (strcmp(name, choices[*value]) == 0) return TYCHO_OK;
  }
  return FAIL(UNSUPPORTED, "'%s' is not a known %s", excerpt(name).text, key);
}

tycho_status setting_character(Text *value, const Json *object, const char *key) {
  *value = text_of("");
  TRY(setting_text(value, object, key));
  return count_characters(*value) == 1 ? TYCHO_OK : FAIL(IO, "'%s' must be one character", key);
}

tycho_status setting_pattern(Pattern *pattern, const Json *object) {
  Json *member;
  const char *source;
  TRY(setting_require(&member, object, "pattern", json_type_object));
  bool is_regex = !json_member(member, "String");
  TRY(setting_string(&source, member, is_regex ? "Regex" : "String"));
  return pattern_create(pattern, source, is_regex);
}

// Older files say "add_prefix_space".
tycho_status setting_prepend_scheme(int *scheme, const Json *object) {
  static const char *const NAMES[] = {"always", "first", "never", NULL};
  bool prepends = true;
  TRY(setting_flag(&prepends, object, "add_prefix_space"));
  *scheme = prepends ? PREPEND_ALWAYS : PREPEND_NEVER;
  return prepends ? setting_choice(scheme, object, "prepend_scheme", NAMES) : TYCHO_OK;
}

tycho_status load_kinds(void *target, const Json *settings, const StepKind *kinds, const char *list_key) {
  if (!settings) return TYCHO_OK;
  const char *type;
  TRY(setting_string(&type, settings, "type"));
  for (const StepKind *kind = kinds; kind->type; kind++) {
    if (strcmp(type, kind->type) == 0) return blame_setting(kind->load(target, settings), type);
  }
  if (strcmp(type, "Sequence") != 0) return FAIL(UNSUPPORTED, "'%s' is not a known type", excerpt(type).text);
  Json *steps;
  TRY(setting_require(&steps, settings, list_key, json_type_array));
  for (size_t i = 0; i < json_length(steps); i++)
    TRY(load_kinds(target, json_item(steps, i), kinds, list_key));
  return TYCHO_OK;
}

tycho_status blame_setting(tycho_status status, const char *key) {
  if (status) set_error_message("%s: %s", key, tycho_error_message());
  return status;
}
