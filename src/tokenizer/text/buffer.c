// Growing a buffer.
#include "tokenizer/text/buffer.h"

#include <stdlib.h>

#include "base/lua_limits.h"

tycho_status buffer_grow(Buffer *buffer, size_t more) {
  if (more > LONGEST_LUA_STRING - buffer->size) return FAIL(MEMORY, "this needs a buffer of 2 GiB or more");
  size_t capacity = 2 * buffer->capacity + 256;
  if (capacity < buffer->size + more) capacity = buffer->size + more;
  if (capacity > LONGEST_LUA_STRING) capacity = LONGEST_LUA_STRING;
  void *data = realloc(buffer->data, capacity);
  if (!data) return OUT_OF_HOST_MEMORY();
  buffer->data = data;
  buffer->capacity = capacity;
  return TYCHO_OK;
}

void buffer_free(Buffer *buffer) {
  free(buffer->data);
  *buffer = (Buffer){0};
}

void buffer_recycle(Buffer *buffer) {
  enum { KEPT_BYTES = 1 << 16 };
  buffer->size = 0;
  if (buffer->capacity > KEPT_BYTES) buffer_free(buffer);
}
