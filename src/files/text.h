// Paths and names: looking at them, and fitting them into messages so that the cause is never cut off.
#ifndef TYCHO_FILES_TEXT_H
#define TYCHO_FILES_TEXT_H

#include "base/status.h"

static inline bool continues_character(char byte) {
  return (byte & 0xC0) == 0x80;
}

// The bytes of the UTF-8 character that a terminated text starts with, or 0 if it starts with none.
int utf8_character_length(const char *text);
bool is_utf8(const char *text, size_t length);  // `text[length]` is zero

// Returned by value, so that `excerpt(name).text` can be an argument of FAIL.
typedef struct Excerpt {
  char text[256];
} Excerpt;

// The text without the middle of a long one. Control characters and bytes that are not UTF-8 become '?'.
Excerpt excerpt(const char *text);

// Puts "<path>: " or "<kind> '<name>': " before the message of a failure, and passes the status on.
tycho_status blame_file(tycho_status status, const char *path);
tycho_status blame_entry(tycho_status status, const char *kind, const char *name);

// Fails with "cannot <action>: <what errno means>".
tycho_status system_failure(const char *action, int error);

// Ignores case.
bool has_extension(const char *path, const char *extension);

// The path of `name` as seen from the folder of `path`. The caller frees it. NULL without memory.
char *path_beside(const char *path, const char *name);

#endif
