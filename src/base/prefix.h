// What a text starts with.
#ifndef TYCHO_BASE_PREFIX_H
#define TYCHO_BASE_PREFIX_H

#include <stdbool.h>
#include <string.h>

// UTF-8's, which editors on Windows put before a text.
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static inline bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The bytes to skip: 0 for a text without one.
static inline int byte_order_mark_size(const char *text) {
  return starts_with(text, BYTE_ORDER_MARK) ? sizeof BYTE_ORDER_MARK - 1 : 0;
}

#endif
