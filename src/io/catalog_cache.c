// A catalog is reused while its file has the same inode, size and timestamps. But timestamps are coarse, and
// a file can change twice within one tick. So a catalog is trusted only if the file already had that identity
// a whole tick before it was read. Until then each load reads the headers again.
#include "io/catalog_cache.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "files/text.h"
#include "io/npy/npy.h"

// The most recent catalog stays whatever its size.
enum { MAX_CATALOGS = 64, MAX_BYTES = 64 << 20, BYTES_PER_ARRAY = 400 };

typedef struct Cached {
  Catalog catalog;
  struct Cached *older;
  char *path;
  Location *locations;  // sorted by name
  size_t count, bytes;
  double unchanged_since;  // by clock_ms
  bool trusted;
} Cached;

static Cached *newest;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) {
  pthread_mutex_lock(&mutex);
}

static void unlock(void) {
  pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void unlock_in_forked_children(void) {
  (void)pthread_atfork(lock, unlock, unlock);
}

static void destroy(Cached *cached) {
  while (cached) {
    Cached *older = cached->older;
    catalog_close(&cached->catalog);
    free(cached->locations);
    free(cached->path);
    free(cached);
    cached = older;
  }
}

static Cached *take(const char *path) {
  lock();
  Cached **link = &newest;
  while (*link && strcmp((*link)->path, path) != 0) link = &(*link)->older;
  Cached *cached = *link;
  if (cached) {
    *link = cached->older;
    cached->older = NULL;
  }
  unlock();
  return cached;
}

void catalog_cache_give_back(Catalog *catalog) {
  Cached *cached = (Cached *)catalog, *last = cached;
  source_close(&catalog->source);
  lock();
  cached->older = newest;
  newest = cached;
  for (size_t count = 1, bytes = 0; last->older && count < MAX_CATALOGS; count++, last = last->older) {
    bytes += last->older->bytes;
    if (bytes > MAX_BYTES) break;
  }
  Cached *evicted = last->older;
  last->older = NULL;
  unlock();
  destroy(evicted);
}

static bool same_time(struct timespec a, struct timespec b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool same_identity(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
         same_time(a->st_mtim, b->st_mtim) && same_time(a->st_ctim, b->st_ctim);
}

// Linux stamps files with a clock that ticks at least every 10 ms. A file system that keeps only whole
// seconds may round to two.
static bool is_settled(const Source *now, const Source *before, double elapsed_ms) {
  return same_identity(&now->identity, &before->identity) &&
         elapsed_ms > (now->identity.st_ctim.tv_nsec ? 25 : 2025);
}

// Whether the file and every shard are as they were, and a tick has passed in that time.
static bool all_settled(const Catalog *now, const Catalog *before, double elapsed_ms) {
  bool settled =
      is_settled(&now->source, &before->source, elapsed_ms) && now->shards.count == before->shards.count;
  for (size_t i = 0; settled && i < now->shards.count; i++)
    settled = is_settled(&now->shards.items[i].source, &before->shards.items[i].source, elapsed_ms);
  return settled;
}

// Of two arrays with one name, the later one says so in its `problem`.
static int compare_locations(const void *left, const void *right) {
  const Stored *a = ((const Location *)left)->stored, *b = ((const Location *)right)->stored;
  int order = strcmp(a->name, b->name);
  return order ? order : (a < b) - (a > b);
}

static tycho_status sort_names(Cached *cached) {
  TRY(catalog_locate_all(&cached->catalog, &cached->locations, &cached->count));
  for (size_t i = 0; i < cached->count; i++)
    cached->bytes += BYTES_PER_ARRAY + strlen(cached->locations[i].stored->name);
  qsort(cached->locations, cached->count, sizeof(Location), compare_locations);
  return TYCHO_OK;
}

// The first location with that name, or NULL.
static const Location *search(const Cached *cached, const char *name) {
  size_t low = 0, high = cached->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (strcmp(cached->locations[middle].stored->name, name) < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const Location *found = &cached->locations[low];
  return low < cached->count && strcmp(found->stored->name, name) == 0 ? found : NULL;
}

// Opens the file again, if neither it nor a shard with one of those arrays has changed.
static bool reuse(Cached *cached, const char *const *names, size_t count) {
  Catalog *catalog = &cached->catalog;
  Source source;
  if (!cached->trusted || source_open(&source, cached->path) != TYCHO_OK) return false;
  bool same = same_identity(&source.identity, &catalog->source.identity);
  for (size_t i = 0; same && catalog->shards.items && i < count; i++) {
    const Location *location = search(cached, names[i]);
    if (!location) continue;
    const Shard *shard = &catalog->shards.items[location->part];
    struct stat identity;
    same = stat(shard->path, &identity) == 0 && same_identity(&identity, &shard->source.identity);
  }
  if (same) catalog->source = source;
  if (!same) source_close(&source);
  return same;
}

static tycho_status read_anew(Cached *cached, const Cached *previous, const char *path) {
  double start = clock_ms();
  cached->path = strdup(path);
  if (!cached->path) return OUT_OF_HOST_MEMORY();
  TRY(catalog_open(&cached->catalog, path));
  if (cached->catalog.format == FORMAT_NPY) return blame_file(FAIL(IO, NPY_HAS_NO_NAMES), path);
  catalog_drop_metadata(&cached->catalog);
  bool unchanged = previous && all_settled(&cached->catalog, &previous->catalog, INFINITY);
  cached->unchanged_since = unchanged ? previous->unchanged_since : clock_ms();
  cached->trusted =
      unchanged && all_settled(&cached->catalog, &previous->catalog, start - cached->unchanged_since);
  return sort_names(cached);
}

tycho_status catalog_cache_find(Catalog **catalog, Location *locations, const char *path,
                                const char *const *names, size_t count) {
  Cached *cached = take(path);
  if (!cached || !reuse(cached, names, count)) {
    Cached *previous = cached;
    cached = calloc(1, sizeof *cached);
    tycho_status status = cached ? read_anew(cached, previous, path) : (tycho_status)OUT_OF_HOST_MEMORY();
    destroy(previous);
    if (status) destroy(cached);
    TRY(status);
  }
  for (size_t i = 0; i < count; i++) {
    const Location *found = search(cached, names[i]);
    if (!found) {
      catalog_cache_give_back(&cached->catalog);
      return blame_file(FAIL(IO, "it has no array named '%s'", excerpt(names[i]).text), path);
    }
    locations[i] = *found;
  }
  *catalog = &cached->catalog;
  return TYCHO_OK;
}
