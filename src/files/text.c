// Paths and names in messages.
#include "files/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { KEPT_HEAD = 80, KEPT_TAIL = 160 };

int utf8_character_length(const char *text) {
  static const uint32_t SMALLEST[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  uint8_t first = (uint8_t)text[0];
  if (first < 0xC0 || first > 0xF4) return first < 0x80;
  int length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  uint32_t character = first & (0x7FU >> length);
  for (int i = 1; i < length; i++) {
    if (!continues_character(text[i])) return 0;
    character = character << 6 | ((uint8_t)text[i] & 0x3FU);
  }
  bool is_surrogate = character >= 0xD800 && character <= 0xDFFF;
  return character >= SMALLEST[length] && character <= 0x10FFFF && !is_surrogate ? length : 0;
}

bool is_utf8(const char *text, size_t length) {
  for (const char *at = text; at < text + length;) {
    int step = utf8_character_length(at);
    if (!step) return false;
    at += step;
  }
  return true;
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
  bool valid = is_utf8(result.text, strlen(result.text));
  for (unsigned char *byte = (unsigned char *)result.text; *byte; byte++) {
    if (byte[0] == 0xC2 && byte[1] >= 0x80 && byte[1] < 0xA0) byte[0] = byte[1] = '?';  // U+0080 to U+009F
    if (*byte < ' ' || (*byte > '~' && !valid)) *byte = '?';
  }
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
