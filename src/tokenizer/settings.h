// Reading the members of tokenizer.json's objects. No string in it holds a zero byte.
#ifndef TYCHO_TOKENIZER_SETTINGS_H
#define TYCHO_TOKENIZER_SETTINGS_H

#include "base/status.h"
#include "files/json.h"

// A member that must be there, with that type.
tycho_status setting_require(Json **value, const Json *object, const char *key, json_type type);
tycho_status setting_string(const char **value, const Json *object, const char *key);

// Keeps `*value` if the member is missing or null.
tycho_status setting_flag(bool *value, const Json *object, const char *key);

// Fails with `unsupported`, naming what the file asks for and what it could.
tycho_status refuse_type(const char *type, const char *supported);

// Puts the key before the message of a failure, and passes the status on.
tycho_status blame_setting(tycho_status status, const char *key);

#endif
