// Replacing a file atomically.
#include "files/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/descriptors.h"
#include "files/text.h"

enum { MAX_LINKS = 40 };

// Unlike realpath, this also follows a link to a file that does not exist yet.
static tycho_status follow_links(Sink *sink, const char *path) {
  sink->target = strdup(path);
  for (int links = 0; sink->target; links++) {
    char name[PATH_MAX];
    ssize_t length = readlink(sink->target, name, sizeof name - 1);
    if (length < 0) return TYCHO_OK;
    if (links == MAX_LINKS) return system_failure("follow the link", ELOOP);
    name[length] = '\0';
    char *next = path_beside(sink->target, name);
    free(sink->target);
    sink->target = next;
  }
  return OUT_OF_HOST_MEMORY();
}

// mkstemp would fix the mode at 0600, and the umask cannot be read without changing it for every thread.
static tycho_status create_temporary(Sink *sink, mode_t mode) {
  uint64_t random = 0;
  if (getrandom(&random, sizeof random, 0) < 0) return system_failure("name a temporary file", errno);
  char name[32];
  (void)snprintf(name, sizeof name, ".tycho-%016" PRIx64 ".tmp", random);
  char *path = path_beside(sink->target, name);
  if (!path) return OUT_OF_HOST_MEMORY();
  sink->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (sink->descriptor < 0) {
    tycho_status status = system_failure("create a file in its folder", errno);
    free(path);
    return status;
  }
  sink->temporary = path;
  return TYCHO_OK;
}

static tycho_status create_replacement(Sink *sink, const struct stat *old) {
  if (S_ISDIR(old->st_mode)) return FAIL(IO, "it is a directory");
  if (!S_ISREG(old->st_mode)) return FAIL(IO, "it is a FIFO, socket or device, not a regular file");
  // A rename asks only the folder's permission, and would replace a file that its owner has protected.
  if (faccessat(AT_FDCWD, sink->target, W_OK, AT_EACCESS) != 0) {
    return system_failure("replace the file", errno);
  }
  TRY(create_temporary(sink, S_IRUSR | S_IWUSR));
  // Only root may give a file away, and some file systems have neither owners nor modes.
  if (fchown(sink->descriptor, old->st_uid, old->st_gid) != 0) {
    (void)!fchown(sink->descriptor, (uid_t)-1, old->st_gid);
  }
  (void)fchmod(sink->descriptor, old->st_mode & ACCESSPERMS);
  return TYCHO_OK;
}

tycho_status sink_open(Sink *sink, const char *path) {
  *sink = (Sink){.descriptor = -1};
  reserve_standard_descriptors();  // a host may have closed one since the library was loaded
  TRY(follow_links(sink, path));
  struct stat old;
  if (stat(sink->target, &old) == 0) return create_replacement(sink, &old);
  return errno == ENOENT ? create_temporary(sink, DEFFILEMODE) : system_failure("create the file", errno);
}

tycho_status sink_write(Sink *sink, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = write(sink->descriptor, (const char *)bytes + done, size - done);
    if (count < 0 && errno != EINTR) return system_failure("write the file", errno);
    if (count > 0) done += (size_t)count;
  }
  return TYCHO_OK;
}

// Makes the rename durable. The old file is gone by now, so a failure here cannot fail the save.
static void flush_folder(const char *target) {
  char *folder = path_beside(target, ".");
  int descriptor = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
  free(folder);
  if (descriptor < 0) return;
  (void)fsync(descriptor);
  close(descriptor);
}

static tycho_status settle(const Sink *sink, tycho_status status) {
  if (!status && fsync(sink->descriptor) != 0) status = system_failure("write the file to disk", errno);
  if (close(sink->descriptor) != 0 && !status) status = system_failure("write the file", errno);
  if (!status && rename(sink->temporary, sink->target) != 0)
    status = system_failure("replace the file", errno);
  if (status) {
    unlink(sink->temporary);
  } else {
    flush_folder(sink->target);
  }
  return status;
}

tycho_status sink_close(Sink *sink, tycho_status status) {
  if (sink->temporary) status = settle(sink, status);
  free(sink->temporary);
  free(sink->target);
  return status;
}
