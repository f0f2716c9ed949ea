// The bound on the cache of kernels, on entries that need no compiler.
#include "backend/cuda/jit/cache_limit.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../c/check.h"

enum { BLOCK = 4096, LIMIT = 64, WRITERS = 4, MOST_ENTRIES = 4000 };

static char folder[] = "/tmp/tycho-cache-XXXXXX";

// The result lasts until the next call.
static const char *path_of(const char *name) {
  static char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static const char *entry(int number) {
  char name[40];
  (void)snprintf(name, sizeof name, "%032x", (unsigned)number);
  return path_of(name);
}

static void create(const char *path, off_t size, time_t modified) {
  int file = open(path, O_WRONLY | O_CREAT, 0600);
  struct timespec times[] = {{modified, 0}, {modified, 0}};
  CHECK(file >= 0 && ftruncate(file, size) == 0 && futimens(file, times) == 0 && close(file) == 0);
}

static bool exists(const char *path) {
  return access(path, F_OK) == 0;
}

// A higher number has been used later.
static void store(int number) {
  CHECK(cache_make_room(folder, BLOCK - 100));
  create(entry(number), BLOCK - 100, number);
}

static int count_entries(void) {
  int count = 0;
  for (int number = 0; number < MOST_ENTRIES; number++) count += exists(entry(number));
  return count;
}

static void check_least_recently_used_go_first(void) {
  for (int number = 0; number < 3 * LIMIT; number++) {
    store(number);
    if (number == 5) cache_mark_used(entry(1));
    CHECK(count_entries() <= LIMIT);
  }
  CHECK(exists(entry(1)) && !exists(entry(0)) && !exists(entry(2)));
  for (int number = 3 * LIMIT - LIMIT * 7 / 8; number < 3 * LIMIT; number++) CHECK(exists(entry(number)));
}

static void check_several_processes(void) {
  for (int writer = 0; writer < WRITERS; writer++) {
    if (fork() != 0) continue;
    for (int number = 1000 + writer; number < MOST_ENTRIES; number += WRITERS) store(number);
    _Exit(0);
  }
  for (int writer = 0, status = 0; writer < WRITERS; writer++) CHECK(wait(&status) > 0 && status == 0);
  CHECK(count_entries() <= LIMIT + WRITERS * LIMIT / 16 && count_entries() >= LIMIT / 2);
}

int main(void) {
  CHECK(mkdtemp(folder) && setenv("TYCHO_CACHE_LIMIT", "262144", 1) == 0);
  create(path_of("notes.txt"), (off_t)BLOCK * LIMIT, 0);
  create(path_of(".tycho-abandoned.tmp"), 1, 0);
  create(path_of(".tycho-in-use.tmp"), 1, time(NULL));
  check_least_recently_used_go_first();
  check_several_processes();

  int before = count_entries();
  CHECK(!cache_make_room(folder, BLOCK * LIMIT + 1) && count_entries() == before);
  CHECK(setenv("TYCHO_CACHE_LIMIT", "1G", 1) == 0 && cache_make_room(folder, 1) && count_entries() == before);
  CHECK(setenv("TYCHO_CACHE_LIMIT", "0", 1) == 0 && !cache_make_room(folder, 1));
  CHECK(setenv("TYCHO_CACHE_LIMIT", "4096", 1) == 0 && cache_make_room(folder, 1));
  CHECK(unlink(path_of("notes.txt")) == 0 && unlink(path_of(".tycho-in-use.tmp")) == 0 && rmdir(folder) == 0);
  return 0;
}
