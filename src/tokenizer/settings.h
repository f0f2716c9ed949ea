// Reading the members of tokenizer.json's objects. No string in it holds a zero byte.
#ifndef TYCHO_TOKENIZER_SETTINGS_H
#define TYCHO_TOKENIZER_SETTINGS_H

#include "base/status.h"
#include "files/json.h"
#include "tokenizer/text/pattern.h"

// A member that must be there, with that type.
tycho_status setting_require(Json **value, const Json *object, const char *key, json_type type);
tycho_status setting_string(const char **value, const Json *object, const char *key);

// Keeps `*value` if the member is missing or null.
tycho_status setting_flag(bool *value, const Json *object, const char *key);

// These too. A count is an integer of 0 or more, and a choice is an index into a list that ends with NULL.
tycho_status setting_text(Text *value, const Json *object, const char *key);
tycho_status setting_count(size_t *value, const Json *object, const char *key);
tycho_status setting_choice(int *value, const Json *object, const char *key, const char *const *choices);

// A string of just one character, which must be there.
tycho_status setting_character(Text *value, const Json *object, const char *key);

// Fills a zeroed pattern from the member "pattern", also when it fails.
tycho_status setting_pattern(Pattern *pattern, const Json *object);

// Where Metaspace puts its replacement before a piece of text.
typedef enum PrependScheme { PREPEND_ALWAYS, PREPEND_FIRST, PREPEND_NEVER } PrependScheme;
tycho_status setting_prepend_scheme(int *scheme, const Json *object);

// A type of step, and the function that adds one to its target. A list of them ends with a zeroed one.
typedef struct StepKind {
  const char *type;
  tycho_status (*load)(void *target, const Json *settings);
} StepKind;

// Loads the step, which may be null, or each step that a Sequence lists under `list_key`.
tycho_status load_kinds(void *target, const Json *settings, const StepKind *kinds, const char *list_key);

// Puts the key before the message of a failure, and passes the status on.
tycho_status blame_setting(tycho_status status, const char *key);

#endif
