// JSON, on json-c. A null is NULL. The accessors take any value, and never convert one of another type.
#ifndef TYCHO_FILES_JSON_H
#define TYCHO_FILES_JSON_H

#include <json-c/json_object.h>
#include <json-c/linkhash.h>

#include "files/source.h"

typedef struct json_object Json;

// The limit of the safetensors format for its header, which serves for every other JSON too.
enum { MAX_JSON_BYTES = 100000000 };

// What a name does that an object has twice.
typedef enum Duplicates { LAST_DUPLICATE_HOLDS, REFUSE_DUPLICATES } Duplicates;

// Parses an object from a range of the file, which `what` names in messages. It is strict JSON plus Python's
// NaN, Infinity and -Infinity. No string holds a zero byte, and an integer past int64 becomes a float.
tycho_status source_read_json(Json **object, const Source *source, int64_t offset, int64_t size,
                              const char *what, Duplicates duplicates);

// The same for a whole file within the limit, which an editor may have started with a byte order mark.
tycho_status source_read_json_file(Json **object, const Source *source, const char *what,
                                   Duplicates duplicates);

// The same by its path. Messages call it "it", to follow that path.
tycho_status read_json_file(Json **object, const char *path, Duplicates duplicates);

// The two halves of that. The caller frees the text, which a zero byte follows. The last duplicate holds.
tycho_status read_json_text(char **text, size_t *size, const char *path);
tycho_status parse_json_text(Json **object, const char *text, size_t size, const char *what);

// Parses a value of any type, after any byte order mark. A zero byte follows the text.
tycho_status parse_json_value(Json **value, const char *text, size_t size, const char *what);

// The length of the \u escape or the surrogate pair that starts the text, or 0 if there is none. The
// character is -1 then, and for a lone surrogate.
int json_unicode_escape(int32_t *character, const char *text);

// The text belongs to `value`. NULL without memory.
const char *json_print(Json *value, bool indented);

// These take the reference to `value`, also when they fail. A NULL argument is an allocation that failed.
bool json_set(Json *object, const char *key, Json *value);
bool json_append(Json *list, Json *value);

// Takes an object, and returns one with its members in the order of their names. NULL without memory.
Json *json_sort_members(Json *object);

static inline void json_release(Json *value) {
  json_object_put(value);
}

static inline bool json_is_object(const Json *value) {
  return json_object_is_type(value, json_type_object);
}

static inline bool json_is_array(const Json *value) {
  return json_object_is_type(value, json_type_array);
}

static inline bool json_is_boolean(const Json *value) {
  return json_object_is_type(value, json_type_boolean);
}

static inline bool json_is_true(const Json *value) {
  return json_is_boolean(value) && json_object_get_boolean(value);
}

static inline bool json_is_integer(const Json *value) {
  return json_object_is_type(value, json_type_int);
}

static inline bool json_is_number(const Json *value) {
  return json_is_integer(value) || json_object_is_type(value, json_type_double);
}

// -1 unless it is an integer of 0 or more.
static inline int64_t json_natural(const Json *value) {
  return json_is_integer(value) && json_object_get_int64(value) >= 0 ? json_object_get_int64(value) : -1;
}

// NULL unless it is a string.
static inline const char *json_text(const Json *value) {
  return json_object_is_type(value, json_type_string) ? json_object_get_string((Json *)value) : NULL;
}

static inline size_t json_length(const Json *list) {
  return json_is_array(list) ? json_object_array_length(list) : 0;
}

static inline Json *json_item(const Json *list, size_t index) {
  return index < json_length(list) ? json_object_array_get_idx(list, index) : NULL;
}

static inline size_t json_member_count(const Json *object) {
  return json_is_object(object) ? (size_t)json_object_object_length(object) : 0;
}

// NULL for a member that is missing or null.
static inline Json *json_member(const Json *object, const char *key) {
  return json_object_object_get(object, key);
}

static inline bool json_has(const Json *object, const char *key) {
  return json_object_object_get_ex(object, key, NULL);
}

// Sets the variables `key` and `value` to each member in turn, in the order of the file.
#define FOR_EACH_MEMBER(object, key, value)                                                                \
  for (const struct lh_entry *member_entry =                                                               \
           json_is_object(object) ? lh_table_head(json_object_get_object(object)) : NULL;                  \
       member_entry && ((key) = lh_entry_k(member_entry), (value) = lh_entry_v(member_entry), (void)(key), \
                       (void)(value), true);                                                               \
       member_entry = lh_entry_next(member_entry))

#endif
