// Compiled kernels on disk. Trouble with the cache only costs time.
//
// An entry is a file named by its fingerprint: a Seal, then the KernelImage. It is renamed into place whole,
// so writers need no lock, and one whose seal does not match is compiled again and replaced.
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/jit/cache_limit.h"
#include "backend/cuda/jit/compile.h"
#include "backend/cuda/jit/fingerprint.h"
#include "files/sink.h"
#include "files/source.h"

typedef struct Seal {
  char format[16];
  XXH128_hash_t fingerprint, contents;
} Seal;

typedef struct Entry {
  XXH128_hash_t fingerprint;
  char path[PATH_MAX];
} Entry;

static Seal seal_of(const Entry *entry, const KernelImage *image) {
  return (Seal){"tycho-kernel 1\n", entry->fingerprint, XXH3_128bits(image, image->size)};
}

// False if there is no folder for it.
static bool locate(Entry *entry) {
  static const char *const FOLDERS[][2] = {
      {"TYCHO_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/tycho"}, {"HOME", "/.cache/tycho"}};
  for (size_t i = 0; i < sizeof FOLDERS / sizeof *FOLDERS; i++) {
    const char *base = getenv(FOLDERS[i][0]);
    if (!base || !*base) continue;
    return snprintf(entry->path, PATH_MAX, "%s%s/kernels/%016" PRIx64 "%016" PRIx64, base, FOLDERS[i][1],
                    entry->fingerprint.high64, entry->fingerprint.low64) < PATH_MAX;
  }
  return false;
}

static KernelImage *read_sealed(const Source *file, const Entry *entry) {
  Seal seal;
  KernelImage head;
  if (source_read(file, &seal, 0, sizeof seal) || source_read(file, &head, sizeof seal, sizeof head))
    return NULL;
  if (head.size != (uint64_t)file->size - sizeof seal) return NULL;
  KernelImage *image = malloc(head.size);
  if (image && !source_read(file, image, sizeof seal, head.size) && image->size == head.size) {
    Seal expected = seal_of(entry, image);
    if (memcmp(&seal, &expected, sizeof seal) == 0) return image;
  }
  free(image);
  return NULL;
}

static KernelImage *read_entry(const Entry *entry) {
  Source file;
  if (source_open(&file, entry->path)) return NULL;
  KernelImage *image = read_sealed(&file, entry);
  source_close(&file);
  if (image) cache_mark_used(entry->path);
  return image;
}

// They are private, since whoever can write an entry can run code on the GPU.
static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    (void)mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

static bool make_room(char *path, uint64_t size) {
  char *slash = strrchr(path, '/');
  *slash = '\0';
  bool fits = cache_make_room(path, size);
  *slash = '/';
  return fits;
}

static void write_entry(Entry *entry, const KernelImage *image) {
  if (!make_room(entry->path, sizeof(Seal) + image->size)) return;
  make_folders(entry->path);
  Seal seal = seal_of(entry, image);
  Sink sink;
  tycho_status status = sink_open(&sink, entry->path);
  if (!status) status = sink_write(&sink, &seal, sizeof seal);
  if (!status) status = sink_write(&sink, image, image->size);
  (void)sink_close(&sink, status);
}

tycho_status cuda_kernel_compile(KernelImage **image, bool *was_cached, const KernelSource *source) {
  Entry entry;
  const char *identity = cuda_compiler_identity();
  bool has_entry =
      !source->config.no_cache && fingerprint(&entry.fingerprint, identity, source) && locate(&entry);
  *image = has_entry ? read_entry(&entry) : NULL;
  *was_cached = *image;
  if (*was_cached) return TYCHO_OK;
  TRY(cuda_compile(image, source));
  XXH128_hash_t after;  // a header may have been saved meanwhile
  if (has_entry && fingerprint(&after, identity, source) && XXH128_isEqual(after, entry.fingerprint))
    write_entry(&entry, *image);
  return TYCHO_OK;
}
