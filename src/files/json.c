// Feeding a file to jansson, and saying why it fails.
#include "files/json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "files/text.h"

typedef struct Feed {
  const Source *source;
  int64_t offset;
  size_t left;
  int code;
  size_t run;      // the bytes since the last quote without a backslash, which no open string exceeds
  size_t assured;  // the length of run for which there was memory
  char last;
} Feed;

// If jansson cannot double its buffer for a string, it drops the bytes, and then reads past the buffer in
// search of the closing quote. So this tries that allocation first, whenever a run has grown by an eighth.
static bool has_room_for(Feed *feed, const char *bytes, size_t size) {
  size_t longest = feed->run + size;
  bool has_room = true;
  if (longest > feed->assured) {
    feed->assured = longest + longest / 8;
    void *volatile room = malloc(2 * feed->assured);
    has_room = room != NULL;
    free(room);
  }
  size_t end = size;
  while (end && (bytes[end - 1] != '"' || (end > 1 ? bytes[end - 2] : feed->last) == '\\')) end--;
  feed->run = end ? size - end : longest;
  if (end) feed->assured = 0;
  if (size) feed->last = bytes[size - 1];
  return has_room;
}

static size_t feed_json(void *buffer, size_t capacity, void *context) {
  Feed *feed = context;
  size_t size = feed->left < capacity ? feed->left : capacity;
  if (!feed->code) feed->code = source_try_read(feed->source, buffer, feed->offset, size);
  if (!feed->code && !has_room_for(feed, buffer, size)) feed->code = ENOMEM;
  feed->offset += (int64_t)size;
  feed->left -= size;
  return feed->code ? (size_t)-1 : size;
}

static tycho_status json_failure(const json_error_t *error, const char *what) {
  // When an allocation fails, jansson mostly leaves the text empty or blames the syntax.
  if (!error->text[0] || errno == ENOMEM) return OUT_OF_HOST_MEMORY();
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
  Feed feed = {.source = source, .offset = offset, .left = (size_t)size};
  json_error_t error;
  errno = 0;
  json_t *value = json_load_callback(feed_json, &feed, flags, &error);
  if (!feed.code && json_is_object(value)) {
    *object = value;
    return TYCHO_OK;
  }
  json_decref(value);
  if (feed.code) return source_failure(feed.code);
  if (!value) return json_failure(&error, what);
  return FAIL(IO, "%s must be a JSON object, got an array", what);
}

tycho_status source_read_json_file(json_t **object, const Source *source, const char *what, size_t flags) {
  if (source->size > MAX_JSON_BYTES) {
    return FAIL(IO, "%s has %" PRId64 " bytes, and the limit is %d", what, source->size, MAX_JSON_BYTES);
  }
  char head[sizeof BYTE_ORDER_MARK] = {0};
  if (source->size >= (int64_t)sizeof head - 1) TRY(source_read(source, head, 0, sizeof head - 1));
  int start = byte_order_mark_size(head);
  return source_read_json(object, source, start, source->size - start, what, flags);
}

tycho_status read_json_file(json_t **object, const char *path, size_t flags) {
  Source source;
  TRY(source_open(&source, path));
  tycho_status status = source_read_json_file(object, &source, "it", flags);
  source_close(&source);
  return status;
}
