// Feeding a file to jansson, and saying why it fails.
#include "io/json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/text.h"

typedef struct Feed {
  const Source *source;
  int64_t offset;
  size_t done, size;
  int code;
} Feed;

// If jansson cannot double its buffer for a long string, it drops each further byte, and at the string's end
// reads past the buffer. A malloc that succeeds may set errno too, so this tries one of that size.
static bool lacks_memory(size_t parsed) {
  if (errno != ENOMEM) return false;
  void *volatile room = malloc(2 * parsed + 1);
  bool lacks = !room;
  free(room);
  errno = 0;
  return lacks;
}

static size_t feed_json(void *buffer, size_t capacity, void *context) {
  Feed *feed = context;
  size_t left = feed->size - feed->done, size = left < capacity ? left : capacity;
  if (lacks_memory(feed->done)) feed->code = ENOMEM;
  if (!feed->code)
    feed->code = source_try_read(feed->source, buffer, feed->offset + (int64_t)feed->done, size);
  feed->done += size;
  return feed->code ? (size_t)-1 : size;
}

static tycho_status json_failure(const json_error_t *error, const char *what) {
  // jansson leaves the text empty when most of its allocations fail.
  if (!error->text[0]) return OUT_OF_HOST_MEMORY();
  switch (json_error_code(error)) {
    case json_error_out_of_memory: return OUT_OF_HOST_MEMORY();
    case json_error_duplicate_key:
      return FAIL(IO, "%s has a duplicate name, ending at its byte %d: %s", what, error->position,
                  excerpt(error->text).text);
    case json_error_null_character:
    case json_error_null_byte_in_key:
      return FAIL(IO, "%s has a string with a zero byte, ending at its byte %d", what, error->position);
    default:
      return FAIL(IO, "%s is not valid JSON, at line %d, column %d: %s", what, error->line, error->column,
                  excerpt(error->text).text);
  }
}

tycho_status source_read_json(json_t **object, const Source *source, int64_t offset, int64_t size,
                              const char *what, size_t flags) {
  Feed feed = {.source = source, .offset = offset, .size = (size_t)size};
  json_error_t error;
  json_t *value = json_load_callback(feed_json, &feed, flags, &error);
  if (!feed.code && json_is_object(value)) {
    *object = value;
    return TYCHO_OK;
  }
  json_decref(value);
  if (feed.code) return source_failure(feed.code);
  if (!value && lacks_memory(feed.done)) return OUT_OF_HOST_MEMORY();  // which jansson may call bad syntax
  if (!value) return json_failure(&error, what);
  return FAIL(IO, "%s must be a JSON object, got an array", what);
}

tycho_status source_read_json_file(json_t **object, const Source *source, const char *what, size_t flags) {
  if (source->size > MAX_JSON_BYTES) {
    return FAIL(IO, "%s has %" PRId64 " bytes, and the limit is %d", what, source->size, MAX_JSON_BYTES);
  }
  char head[sizeof UTF8_BOM] = {0};
  int64_t start = sizeof head - 1;
  if (source->size >= start) TRY(source_read(source, head, 0, (size_t)start));
  if (strcmp(head, UTF8_BOM) != 0) start = 0;
  return source_read_json(object, source, start, source->size - start, what, flags);
}
