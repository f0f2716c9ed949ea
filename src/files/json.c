// Building and printing JSON.
#include "files/json.h"

#include <errno.h>
#include <string.h>

#include "base/printing.h"

// json-c leaves out what it had no room for, and only errno tells.
static const char *try_to_print(Json *value, int layout) {
  errno = 0;
  const char *text = json_object_to_json_string_ext(value, layout | JSON_C_TO_STRING_NOSLASHESCAPE);
  return errno == ENOMEM ? NULL : text;
}

// A malloc that succeeds can set errno too. Then a second try finds the buffer grown, and allocates nothing.
const char *json_print(Json *value, bool indented) {
  int layout = indented ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : JSON_C_TO_STRING_PLAIN;
  locale_t previous = c_locale_enter();
  const char *text = try_to_print(value, layout);
  if (!text) text = try_to_print(value, layout);
  c_locale_leave(previous);
  return text;
}

bool json_set(Json *object, const char *key, Json *value) {
  if (object && value && json_object_object_add(object, key, value) == 0) return true;
  json_release(value);
  return false;
}

bool json_append(Json *list, Json *value) {
  if (list && value && json_object_array_add(list, value) == 0) return true;
  json_release(value);
  return false;
}

static int compare_names(const void *left, const void *right) {
  return strcmp(json_text(*(Json *const *)left), json_text(*(Json *const *)right));
}

Json *json_sort_members(Json *object) {
  Json *names = json_object_new_array(), *sorted = json_object_new_object(), *value = NULL;
  const char *name = NULL;
  bool built = object && names;
  FOR_EACH_MEMBER(object, name, value) built = built && json_append(names, json_object_new_string(name));
  if (built) json_object_array_sort(names, compare_names);
  for (size_t i = 0; built && i < json_length(names); i++) {
    name = json_text(json_item(names, i));
    built = json_set(sorted, name, json_object_get(json_member(object, name)));
  }
  json_release(names);
  json_release(object);
  if (!built) json_release(sorted);
  return built ? sorted : NULL;
}
