// An entry's modification time is that of its last use, since many file systems keep no access time.
//
// It takes no lock. Deleting an entry does no harm to a process that has it open, and any other compiles it
// again. A process counts the folder before its first write, and then after each sixteenth of the limit that
// it has written. So a write takes constant time on average, and each other writer can add at most that
// sixteenth.
#include "backend/cuda/jit/cache_limit.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

enum {
  DEFAULT_LIMIT = 512 << 20,
  SHARES = 16,
  DISK_BLOCK = 4096,
  NAME_LENGTH = 32,
  ABANDONED_SECONDS = 3600
};

typedef struct StoredEntry {
  char name[NAME_LENGTH + 1];
  struct timespec used;
  int64_t size;
} StoredEntry;

typedef struct Inventory {
  StoredEntry *entries;
  size_t count, capacity;
  int64_t total;
} Inventory;

void cache_mark_used(const char *path) {
  (void)utimensat(AT_FDCWD, path, NULL, 0);
}

static int64_t read_limit(void) {
  const char *text = getenv("TYCHO_CACHE_LIMIT");
  bool is_number = text && *text && !text[strspn(text, "0123456789")];
  return is_number ? strtoll(text, NULL, 10) : DEFAULT_LIMIT;
}

static int64_t size_on_disk(int64_t size) {
  return (size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

static void add_entry(Inventory *inventory, const char *name, const struct stat *file) {
  inventory->total += size_on_disk(file->st_size);
  if (inventory->count == inventory->capacity) {
    size_t capacity = 2 * inventory->capacity + 64;
    StoredEntry *larger = realloc(inventory->entries, capacity * sizeof *larger);
    if (!larger) return;
    inventory->entries = larger;
    inventory->capacity = capacity;
  }
  StoredEntry *entry = &inventory->entries[inventory->count++];
  *entry = (StoredEntry){.used = file->st_mtim, .size = size_on_disk(file->st_size)};
  memcpy(entry->name, name, NAME_LENGTH);
}

// Also deletes the temporary files of writers that were killed. Files with other names are not Tycho's.
static Inventory take_inventory(DIR *folder) {
  Inventory inventory = {0};
  for (const struct dirent *item = readdir(folder); item; item = readdir(folder)) {
    const char *name = item->d_name;
    struct stat file;
    if (fstatat(dirfd(folder), name, &file, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(file.st_mode)) continue;
    if (strspn(name, "0123456789abcdef") == NAME_LENGTH && !name[NAME_LENGTH]) {
      add_entry(&inventory, name, &file);
    } else if (fnmatch(".tycho-*.tmp", name, 0) == 0 && file.st_mtime < time(NULL) - ABANDONED_SECONDS) {
      (void)unlinkat(dirfd(folder), name, 0);
    }
  }
  return inventory;
}

static int compare_by_use(const void *first, const void *second) {
  struct timespec a = ((const StoredEntry *)first)->used, b = ((const StoredEntry *)second)->used;
  if (a.tv_sec != b.tv_sec) return a.tv_sec < b.tv_sec ? -1 : 1;
  return (a.tv_nsec > b.tv_nsec) - (a.tv_nsec < b.tv_nsec);
}

static void shrink(const char *path, int64_t most) {
  DIR *folder = opendir(path);
  if (!folder) return;
  Inventory inventory = take_inventory(folder);
  if (inventory.count && inventory.total > most)
    qsort(inventory.entries, inventory.count, sizeof *inventory.entries, compare_by_use);
  for (size_t i = 0; i < inventory.count && inventory.total > most; i++) {
    (void)unlinkat(dirfd(folder), inventory.entries[i].name, 0);  // another process may have been quicker
    inventory.total -= inventory.entries[i].size;
  }
  free(inventory.entries);
  closedir(folder);
}

bool cache_make_room(const char *folder, uint64_t size) {
  // What this process may still write without counting, and a hash of the folder and limit that this is for.
  static _Atomic int64_t room;
  static _Atomic uint64_t setting;
  int64_t limit = read_limit(), needed = size_on_disk((int64_t)size);
  if (needed > limit) return false;
  uint64_t current = XXH3_64bits_withSeed(folder, strlen(folder), (uint64_t)limit);
  if (atomic_exchange(&setting, current) != current || atomic_fetch_sub(&room, needed) < needed) {
    int64_t reserved = needed > limit / SHARES ? needed : limit / SHARES;
    shrink(folder, limit - reserved);
    atomic_store(&room, reserved - needed);
  }
  return true;
}
