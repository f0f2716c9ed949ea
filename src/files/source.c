// Opening and reading files.
#include "files/source.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "files/text.h"

static tycho_status inspect(Source *source) {
  if (fstat(source->descriptor, &source->identity) != 0) return system_failure("inspect the file", errno);
  mode_t mode = source->identity.st_mode;
  if (S_ISDIR(mode)) return FAIL(IO, "it is a directory; name a file in it");
  if (S_ISFIFO(mode)) return FAIL(IO, "it is a FIFO (a pipe), not a regular file");
  if (!S_ISREG(mode)) return FAIL(IO, "it is a device, not a regular file");
  source->size = source->identity.st_size;
  return TYCHO_OK;
}

tycho_status source_open(Source *source, const char *path) {
  // Without O_NONBLOCK, opening a FIFO waits for a writer. Regular files ignore the flag.
  *source = (Source){.descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
  if (source->descriptor < 0) return system_failure("open the file", errno);
  source->open = true;
  tycho_status status = inspect(source);
  if (status) source_close(source);
  return status;
}

void source_close(Source *source) {
  if (source->open) close(source->descriptor);
  source->open = false;
}

tycho_status source_reopen(Source *source, const char *path) {
  struct stat old = source->identity;
  TRY(source_open(source, path));
  const struct stat *now = &source->identity;
  if (now->st_size == old.st_size && now->st_mtim.tv_sec == old.st_mtim.tv_sec &&
      now->st_mtim.tv_nsec == old.st_mtim.tv_nsec) {
    return TYCHO_OK;
  }
  source_close(source);
  return FAIL(IO, "the file changed while it was being loaded");
}

int source_try_read(const Source *source, void *buffer, int64_t offset, size_t size) {
  if (source->read) return source->read(source->context, buffer, offset, size);
  for (size_t done = 0; done < size;) {
    ssize_t count = pread(source->descriptor, (char *)buffer + done, size - done, offset + (int64_t)done);
    if (count == 0) return SOURCE_ENDED_EARLY;
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) done += (size_t)count;
  }
  return 0;
}

tycho_status source_failure(int code) {
  if (code == SOURCE_ENDED_EARLY) return FAIL(IO, "the file was truncated while it was being read");
  return system_failure("read the file", code);
}

tycho_status source_read(const Source *source, void *buffer, int64_t offset, size_t size) {
  int code = source_try_read(source, buffer, offset, size);
  return code ? source_failure(code) : TYCHO_OK;
}
