// Zip has no checksum for a name, but stores it twice. libzip compares the two only under ZIP_CHECKCONS,
// which also refuses valid archives, such as those that Info-ZIP writes to a pipe, and it does not tell where
// a local header lies. So this walks the central directory again. The layouts are those of PKWARE's APPNOTE.
#include "io/npy/zip_check.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"

#define PACKED __attribute__((packed))

typedef struct PACKED LocalHeader {
  char magic[4];
  uint16_t version, flags, method;
  uint32_t time, crc, packed_size, size;
  uint16_t name_size, extra_size;
} LocalHeader;

typedef struct PACKED DirectoryEntry {
  char magic[4];
  uint16_t writer;
  uint8_t version, reserved;
  uint16_t flags, method;
  uint32_t time, crc, packed_size, size;
  uint16_t name_size, extra_size, comment_size, disk, internal_attributes;
  uint32_t external_attributes, offset;
} DirectoryEntry;

typedef struct PACKED End {
  char magic[4];
  uint16_t disk, directory_disk, count_on_disk, count;
  uint32_t directory_size, directory_offset;
  uint16_t comment_size;
} End;

typedef struct PACKED Locator64 {
  char magic[4];
  uint32_t disk;
  uint64_t end_offset;
  uint32_t disk_count;
} Locator64;

typedef struct PACKED End64 {
  char magic[4];
  uint64_t size;
  uint16_t writer, version;
  uint32_t disk, directory_disk;
  uint64_t count_on_disk, count, directory_size, directory_offset;
} End64;

enum {
  PATCHED = 1 << 5,
  STRONGLY_ENCRYPTED = 1 << 6,
  UTF8_NAME = 1 << 11,
  LAST_VERSION = 63,
  ZIP64_FIELD = 1
};

// The bytes of a member, from its local header to the end of its data.
typedef struct Extent {
  uint64_t start, end;
  size_t index;
} Extent;

typedef struct Walk {
  const Source *file;
  uint64_t directory_start, directory_end, at;
  char tail[sizeof(End) + UINT16_MAX];  // of the file
  char name[UINT16_MAX], local_name[UINT16_MAX], extra[UINT16_MAX];
  Extent extents[];
} Walk;

static tycho_status damaged_directory(void) {
  return FAIL(IO, "the zip archive is damaged: its directory does not match its end record");
}

static tycho_status read_zip64_end(Walk *walk, uint64_t *size) {
  Locator64 locator;
  End64 end;
  if (walk->directory_end < sizeof locator + sizeof end) return TYCHO_OK;
  uint64_t locator_at = walk->directory_end - sizeof locator;
  TRY(source_read(walk->file, &locator, (int64_t)locator_at, sizeof locator));
  if (memcmp(locator.magic, "PK\6\7", 4) != 0) return TYCHO_OK;
  if (locator.disk || locator.disk_count > 1 || locator.end_offset > locator_at - sizeof end)
    return damaged_directory();
  TRY(source_read(walk->file, &end, (int64_t)locator.end_offset, sizeof end));
  walk->directory_start = end.directory_offset;
  walk->directory_end = locator.end_offset;
  *size = end.directory_size;
  return memcmp(end.magic, "PK\6\6", 4) == 0 ? TYCHO_OK : damaged_directory();
}

// Only a comment follows the end record, and the directory lies right before it.
static tycho_status find_directory(Walk *walk) {
  int64_t size =
      walk->file->size < (int64_t)sizeof walk->tail ? walk->file->size : (int64_t)sizeof walk->tail;
  TRY(source_read(walk->file, walk->tail, walk->file->size - size, (size_t)size));
  End end;
  int64_t at = size - (int64_t)sizeof end;
  while (at >= 0 && memcmp(walk->tail + at, "PK\5\6", 4) != 0) at--;
  if (at < 0) return damaged_directory();
  memcpy(&end, walk->tail + at, sizeof end);
  walk->directory_start = end.directory_offset;
  walk->directory_end = (uint64_t)(walk->file->size - size + at);
  uint64_t directory_size = end.directory_size;
  TRY(read_zip64_end(walk, &directory_size));
  walk->at = walk->directory_start;
  bool fits = walk->at <= walk->directory_end && walk->directory_end - walk->at == directory_size;
  return fits ? TYCHO_OK : damaged_directory();
}

static tycho_status take(Walk *walk, void *buffer, size_t size) {
  if (size > walk->directory_end - walk->at) return damaged_directory();
  walk->at += size;
  return buffer ? source_read(walk->file, buffer, (int64_t)(walk->at - size), size) : TYCHO_OK;
}

// The Zip64 extra field holds, in order, those of the three values that do not fit in 32 bits.
static void widen(uint64_t values[3], const char *extra, size_t size) {
  uint16_t field[2];  // its type and size
  for (size_t at = 0; at + sizeof field <= size; at += field[1]) {
    memcpy(field, extra + at, sizeof field);
    at += sizeof field;
    for (size_t i = 0, next = at; field[0] == ZIP64_FIELD && i < 3 && next + sizeof *values <= size; i++) {
      if (values[i] != UINT32_MAX) continue;
      memcpy(&values[i], extra + next, sizeof *values);
      next += sizeof *values;
    }
  }
}

static bool is_ascii(const char *text, size_t size) {
  while (size && (uint8_t)text[size - 1] < 0x80) size--;
  return size == 0;
}

static tycho_status check_local_header(const char **damage, Extent *extent, Walk *walk,
                                       const DirectoryEntry *entry) {
  uint64_t values[3] = {entry->size, entry->packed_size, entry->offset};
  widen(values, walk->extra, entry->extra_size);
  uint64_t packed_size = values[1], start = values[2], limit = walk->directory_start;
  LocalHeader local;
  *damage = "its header is not where the directory says";
  if (start > limit || limit - start < sizeof local + entry->name_size) return TYCHO_OK;
  TRY(source_read(walk->file, &local, (int64_t)start, sizeof local));
  if (memcmp(local.magic, "PK\3\4", 4) != 0) return TYCHO_OK;

  *damage = "its header has another name than the directory";
  TRY(source_read(walk->file, walk->local_name, (int64_t)(start + sizeof local), entry->name_size));
  if (local.name_size != entry->name_size || memcmp(walk->name, walk->local_name, local.name_size) != 0)
    return TYCHO_OK;
  if ((local.flags ^ entry->flags) & UTF8_NAME && !is_ascii(walk->name, local.name_size)) return TYCHO_OK;

  *damage = NULL;
  extent->start = start;
  extent->end = start + sizeof local + local.name_size + local.extra_size;
  extent->end += packed_size < limit ? packed_size : limit;
  return TYCHO_OK;
}

static tycho_status check_member(const char **damage, Extent *extent, Walk *walk) {
  DirectoryEntry entry;
  TRY(take(walk, &entry, sizeof entry));
  if (memcmp(entry.magic, "PK\1\2", 4) != 0) return damaged_directory();
  TRY(take(walk, walk->name, entry.name_size));
  TRY(take(walk, walk->extra, entry.extra_size));
  TRY(take(walk, NULL, entry.comment_size));
  TRY(check_local_header(damage, extent, walk, &entry));
  if (entry.version > LAST_VERSION || entry.flags & (PATCHED | STRONGLY_ENCRYPTED))
    *damage = "its entry asks for an unknown feature of zip";
  return TYCHO_OK;
}

static int compare_extents(const void *left, const void *right) {
  const Extent *a = left, *b = right;
  return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                              : (a->end > b->end) - (a->end < b->end);
}

static tycho_status check_members(const char **damages, size_t count, Walk *walk) {
  TRY(find_directory(walk));
  for (size_t i = 0; i < count; i++) {
    walk->extents[i].index = i;
    TRY(check_member(&damages[i], &walk->extents[i], walk));
  }
  if (walk->at != walk->directory_end) return damaged_directory();
  qsort(walk->extents, count, sizeof(Extent), compare_extents);
  for (size_t i = 0; i < count; i++) {
    uint64_t next = i + 1 < count ? walk->extents[i + 1].start : walk->directory_start;
    if (walk->extents[i].end > next) damages[walk->extents[i].index] = "its data overlaps what follows it";
  }
  return TYCHO_OK;
}

tycho_status zip_check_members(const char **damages, size_t count, const Source *file) {
  Walk *walk = calloc(1, sizeof *walk + count * sizeof(Extent));
  if (!walk) return OUT_OF_HOST_MEMORY();
  walk->file = file;
  tycho_status status = check_members(damages, count, walk);
  free(walk);
  return status;
}
