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

tycho_status refuse_type(const char *type, const char *supported) {
  return FAIL(UNSUPPORTED, "'%s' is not supported, only %s", excerpt(type).text, supported);
}

tycho_status blame_setting(tycho_status status, const char *key) {
  if (status) set_error_message("%s: %s", key, tycho_error_message());
  return status;
}
