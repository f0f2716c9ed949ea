// Borrowed text, and the growing buffer that holds every list of the tokenizer.
#ifndef TYCHO_TOKENIZER_TEXT_BUFFER_H
#define TYCHO_TOKENIZER_TEXT_BUFFER_H

#include <string.h>

#include "base/status.h"

// Has no terminator, and may hold zero bytes.
typedef struct Text {
  const char *bytes;
  size_t length;
} Text;

static inline Text text_of(const char *string) {
  return (Text){string, strlen(string)};
}

static inline Text text_slice(Text text, size_t start, size_t stop) {
  return (Text){text.bytes + start, stop - start};
}

static inline bool text_equals(Text a, Text b) {
  return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

static inline bool text_starts_with(Text text, Text start) {
  return text.length >= start.length && memcmp(text.bytes, start.bytes, start.length) == 0;
}

// A part of some buffer.
typedef struct Span {
  uint32_t start, length;
} Span;

// All zero is an empty one. It stays under 2 GiB, so a position in it fits 32 bits.
typedef struct Buffer {
  void *data;
  size_t size, capacity;  // in bytes
} Buffer;

tycho_status buffer_grow(Buffer *buffer, size_t more);
void buffer_free(Buffer *buffer);

// Empties a working buffer. It keeps its memory for the next text, unless a long one has made it large.
void buffer_recycle(Buffer *buffer);

// Makes room for `more` bytes at buffer_end.
static inline tycho_status buffer_reserve(Buffer *buffer, size_t more) {
  return buffer->data && more <= buffer->capacity - buffer->size ? TYCHO_OK : buffer_grow(buffer, more);
}

static inline void *buffer_end(const Buffer *buffer) {
  return (char *)buffer->data + buffer->size;
}

static inline tycho_status buffer_append(Buffer *buffer, const void *data, size_t size) {
  TRY(buffer_reserve(buffer, size));
  if (size) memcpy(buffer_end(buffer), data, size);
  buffer->size += size;
  return TYCHO_OK;
}

static inline Text buffer_text(const Buffer *buffer) {
  return (Text){buffer->data ? buffer->data : "", buffer->size};
}

static inline tycho_status buffer_append_text(Buffer *buffer, Text text) {
  return buffer_append(buffer, text.bytes, text.length);
}

static inline Text buffer_span(const Buffer *buffer, Span span) {
  return text_slice(buffer_text(buffer), span.start, span.start + span.length);
}

// For a buffer that is a list of one type.
#define BUFFER_COUNT(buffer, Type) ((buffer)->size / sizeof(Type))
#define BUFFER_PUSH(buffer, Type, ...) buffer_append(buffer, (Type[]){__VA_ARGS__}, sizeof(Type))

#endif
