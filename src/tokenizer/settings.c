// Members of the expected types, and the messages for any other.
#include "tokenizer/settings.h"

#include "files/text.h"

json_t *setting(const json_t *object, const char *key) {
  json_t *value = json_object_get(object, key);
  return json_is_null(value) ? NULL : value;
}

static const char *const TYPE_NAMES[] = {
    [JSON_OBJECT] = "an object",   [JSON_ARRAY] = "a list",    [JSON_STRING] = "a string",
    [JSON_INTEGER] = "an integer", [JSON_REAL] = "a fraction", [JSON_TRUE] = "true",
    [JSON_FALSE] = "false",        [JSON_NULL] = "null",
};

static tycho_status expected(const char *key, const char *type, const json_t *value) {
  return FAIL(IO, "'%s' must be %s, got %s", excerpt(key).text, type,
              value ? TYPE_NAMES[json_typeof(value)] : "nothing");
}

tycho_status setting_require(json_t **value, const json_t *object, const char *key, json_type type) {
  *value = json_object_get(object, key);
  return *value && json_typeof(*value) == type ? TYCHO_OK : expected(key, TYPE_NAMES[type], *value);
}

tycho_status setting_string(const char **value, const json_t *object, const char *key) {
  json_t *member;
  TRY(setting_require(&member, object, key, JSON_STRING));
  *value = json_string_value(member);
  return TYCHO_OK;
}

tycho_status setting_flag(bool *value, const json_t *object, const char *key) {
  const json_t *member = setting(object, key);
  if (!member) return TYCHO_OK;
  if (!json_is_boolean(member)) return expected(key, "true or false", member);
  *value = json_is_true(member);
  return TYCHO_OK;
}

tycho_status refuse_type(const char *type, const char *supported) {
  return FAIL(UNSUPPORTED, "'%s' is not supported, only %s", excerpt(type).text, supported);
}

tycho_status blame_setting(tycho_status status, const char *key) {
  if (status) set_error_message("%s: %s", key, tycho_error_message());
  return status;
}
