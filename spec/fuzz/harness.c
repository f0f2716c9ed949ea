// Assertions, and files made of an input.
#include "harness.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utf8proc.h>

void report_broken(const char *file, int line, const char *condition) {
  (void)fprintf(stderr, "%s:%d: failed: %s\nthe last message was: %s\n", file, line, condition,
                tycho_error_message());
  abort();
}

bool holds_utf8(const void *bytes, size_t size) {
  return size == 0 || utf8proc_decompose(bytes, (utf8proc_ssize_t)size, NULL, 0, 0) >= 0;
}

bool accepted(tycho_status status, tycho_status kind) {
  if (!status) return true;
  const char *message = tycho_error_message();
  HOLDS(status == kind || status == TYCHO_ERROR_UNSUPPORTED);
  HOLDS(message[0] && !strchr(message, '\n') && holds_utf8(message, strlen(message)));
  HOLDS(strlen(message) < TYCHO_MESSAGE_SIZE - 1);  // or its end, which has the cause, was cut off
  return false;
}

static int read_image(void *context, void *buffer, int64_t offset, size_t size) {
  const Image *image = context;
  HOLDS(offset >= 0 && offset <= image->file_size && size <= (size_t)(image->file_size - offset));
  size_t left = (size_t)offset < image->count ? image->count - (size_t)offset : 0;
  memset(buffer, 0, size);
  if (left) memcpy(buffer, image->bytes + offset, left < size ? left : size);
  return 0;
}

Source source_of(Image *image) {
  return (Source){.size = image->file_size, .read = read_image, .context = image};
}

Json *parse_json(const uint8_t *text, size_t size, Duplicates duplicates) {
  Image image = {text, size, (int64_t)size};
  Source source = source_of(&image);
  Json *object = NULL;
  accepted(source_read_json(&object, &source, 0, source.size, "it", duplicates), TYCHO_ERROR_IO);
  return object;
}

const char *memory_file(const void *bytes, size_t size) {
  static int descriptor;
  static char path[32];
  if (!path[0]) {
    descriptor = memfd_create("input", MFD_CLOEXEC);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  }
  HOLDS(pwrite(descriptor, bytes, size, 0) == (ssize_t)size && ftruncate(descriptor, (off_t)size) == 0);
  return path;
}

void write_file(const char *path, const void *bytes, size_t size) {
  (void)remove(path);  // truncating a file makes some file systems flush it
  FILE *file = fopen(path, "wbe");
  HOLDS(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}
