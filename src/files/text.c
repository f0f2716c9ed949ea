// Paths and names in messages.
#include "files/text.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { KEPT_HEAD = 80, KEPT_TAIL = 160 };

static bool continues_character(char byte) {
  return (byte & 0xC0) == 0x80;
}

Excerpt excerpt(const char *text) {
  Excerpt result;
  size_t length = strlen(text);
  if (length < sizeof result.text) {
    memcpy(result.text, text, length + 1);
  } else {
    int head = KEPT_HEAD;
    const char *tail = text + length - KEPT_TAIL;
    while (head && continues_character(text[head])) head--;
    while (continues_character(*tail)) tail++;
    (void)snprintf(result.text, sizeof result.text, "%.*s...%.*s", head, text, KEPT_TAIL, tail);
  }
  json_t *valid = json_string(result.text);
  for (unsigned char *byte = (unsigned char *)result.text; *byte; byte++) {
    if (*byte < ' ' || (*byte > '~' && !valid)) *byte = '?';
  }
  json_decref(valid);
  return result;
}

tycho_status blame_file(tycho_status status, const char *path) {
  if (status) set_error_message("%s: %s", excerpt(path).text, tycho_error_message());
  return status;
}

tycho_status blame_entry(tycho_status status, const char *kind, const char *name) {
  if (status) set_error_message("%s '%s': %s", kind, excerpt(name).text, tycho_error_message());
  return status;
}

tycho_status system_failure(const char *action, int error) {
  if (error == ENOMEM) return OUT_OF_HOST_MEMORY();
  return FAIL(IO, "cannot %s: %s", action, strerror(error));
}

bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

char *path_beside(const char *path, const char *name) {
  const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
  char *result = NULL;
  return asprintf(&result, "%.*s%s", slash ? (int)(slash - path) + 1 : 0, path, name) < 0 ? NULL : result;
}
