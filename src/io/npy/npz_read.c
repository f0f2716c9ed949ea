// Each member is read as a Source of its own, twice: for its header, and later for its data.
#include "io/npy/npz_read.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "base/prefix.h"
#include "files/text.h"
#include "io/format.h"
#include "io/npy/npy.h"
#include "io/npy/zip_check.h"
#include "io/safetensors/safetensors.h"

#define REPEATED "the archive has it twice"

// Deflate cannot do better: its longest match, of 258 bytes, takes two bits.
enum { MAX_EXPANSION = 1032 };

typedef struct Member {
  zip_uint64_t index;
  int64_t size;
} Member;

struct Npz {
  zip_t *zip;
  uint64_t unclaimed;  // the bytes of the file that no member has claimed
  const Source *file;
  uint64_t position;  // where libzip reads the file next
  zip_error_t read_error;
  const Contents *contents;
  Member *members;  // in the order of the contents
};

// How far an open member has been read.
typedef struct Cursor {
  zip_file_t *file;
  int64_t offset;
} Cursor;

static tycho_status explain(zip_error_t *error) {
  switch (zip_error_code_zip(error)) {
    case ZIP_ER_MEMORY: return OUT_OF_HOST_MEMORY();
    case ZIP_ER_NOZIP: return FAIL(IO, "the zip archive is truncated or damaged: it lacks its directory");
    case ZIP_ER_CRC: return FAIL(IO, "the file is damaged: the data does not match its checksum");
    case ZIP_ER_READ: return FAIL(IO, "cannot read the zip archive: %s", zip_error_strerror(error));
    default: return FAIL(IO, "the zip archive is damaged: %s", zip_error_strerror(error));
  }
}

static int read_next(Cursor *cursor, char *buffer, size_t size) {
  for (size_t done = 0; done < size;) {
    zip_int64_t count = zip_fread(cursor->file, buffer + done, size - done);
    if (count <= 0) return count ? EIO : SOURCE_ENDED_EARLY;
    done += (size_t)count;
    cursor->offset += count;
  }
  return 0;
}

static int read_at(void *context, void *buffer, int64_t offset, size_t size) {
  Cursor *cursor = context;
  char skipped[4096];
  while (cursor->offset < offset) {
    size_t gap = (size_t)(offset - cursor->offset);
    int code = read_next(cursor, skipped, gap < sizeof skipped ? gap : sizeof skipped);
    if (code) return code;
  }
  return read_next(cursor, buffer, size);
}

static tycho_status open_member(Source *source, Cursor *cursor, const Npz *npz, const Member *member) {
  *cursor = (Cursor){.file = zip_fopen_index(npz->zip, member->index, 0)};
  *source = (Source){.size = member->size, .read = read_at, .context = cursor};
  return cursor->file ? TYCHO_OK : explain(zip_get_error(npz->zip));
}

// If libzip has failed, it knows the cause best.
static tycho_status close_member(const Cursor *cursor, tycho_status status) {
  zip_error_t *error = zip_file_get_error(cursor->file);
  if (zip_error_code_zip(error) != ZIP_ER_OK) status = explain(error);
  zip_fclose(cursor->file);
  return status;
}

static tycho_status parse_member(Stored *stored, const Source *source) {
  char magic[sizeof NPY_MAGIC] = {0};
  if (source->size >= (int64_t)sizeof magic) TRY(source_read(source, magic, 0, sizeof magic - 1));
  if (strcmp(magic, NPY_MAGIC) != 0) return FAIL(IO, "it does not start with the magic of a .npy file");
  TRY(npy_read_header(stored, source));
  // The checksum covers them, so they would all have to be unpacked.
  int64_t surplus = source->size - stored->offset - stored->nbytes;
  return surplus ? FAIL(IO, "it has %" PRId64 " bytes after its data", surplus) : TYCHO_OK;
}

// Members cannot share bytes, so the arrays take at most MAX_EXPANSION times the size of the file.
static tycho_status check_entry(Npz *npz, const zip_stat_t *entry) {
  if (entry->encryption_method != ZIP_EM_NONE) return FAIL(IO, "it is encrypted");
  if (entry->comp_method != ZIP_CM_STORE && entry->comp_method != ZIP_CM_DEFLATE) {
    return FAIL(IO, "it is compressed by the zip method %d, but must be stored or deflated",
                entry->comp_method);
  }
  uint64_t expansion = entry->comp_method == ZIP_CM_STORE ? 1 : MAX_EXPANSION;
  if (entry->comp_size > npz->unclaimed || entry->size > entry->comp_size * expansion)
    return FAIL(IO, "it claims %" PRIu64 " bytes, more than the file can hold", entry->size);
  npz->unclaimed -= entry->comp_size;
  bool unique = zip_name_locate(npz->zip, entry->name, 0) == (zip_int64_t)entry->index;
  return unique ? TYCHO_OK : FAIL(IO, REPEATED);
}

static tycho_status read_header(Stored *stored, Npz *npz, const Member *member, const zip_stat_t *entry,
                                const char *damage) {
  TRY(check_entry(npz, entry));
  if (damage) return FAIL(IO, "the zip archive is damaged: %s", damage);
  Source source;
  Cursor cursor;
  TRY(open_member(&source, &cursor, npz, member));
  return close_member(&cursor, parse_member(stored, &source));
}

// People save strings beside their arrays, and such a member must not hide the others.
static tycho_status add_member(Contents *contents, Npz *npz, const zip_stat_t *entry, size_t name_length,
                               const char *damage) {
  char *name = strndup(entry->name, name_length);
  if (!name) return OUT_OF_HOST_MEMORY();
  Member *member = &npz->members[contents->count];
  Stored *stored = &contents->tensors[contents->count++];
  *member = (Member){entry->index, (int64_t)entry->size};
  tycho_status status = strcmp(name, METADATA_KEY) != 0
                            ? read_header(stored, npz, member, entry, damage)
                            : (tycho_status)FAIL(IO, "no array can have that name");
  stored->name = name;
  return status == TYCHO_ERROR_IO ? stored_set_problem(stored) : status;
}

// The length of the array's name, or -1 for another member. macOS adds a second member for each file.
static int name_length(const char *member) {
  const char *extension = strrchr(member, '.');
  bool from_macos = starts_with(member, "__MACOSX/") && strstr(member, "/._");
  return extension && strcmp(extension, ".npy") == 0 && !from_macos ? (int)(extension - member) : -1;
}

static tycho_status read_headers(Npz *npz, Contents *contents, const char **damages, size_t entry_count) {
  TRY(zip_check_members(damages, entry_count, npz->file));
  bool has_pickle = false;
  for (size_t index = 0; index < entry_count; index++) {
    zip_stat_t entry;
    if (zip_stat_index(npz->zip, index, 0, &entry) != 0) return explain(zip_get_error(npz->zip));
    has_pickle |= has_extension(entry.name, ".pkl");
    int length = name_length(entry.name);
    if (length < 0 && !damages[index]) continue;  // a damaged name may have been an array's
    TRY(add_member(contents, npz, &entry, length < 0 ? strlen(entry.name) : (size_t)length, damages[index]));
  }
  if (contents->count || entry_count == 0) return TYCHO_OK;
  if (has_pickle) return FAIL(IO, "it is a zip archive with a pickle, as PyTorch writes, " CONVERT_PICKLE);
  return FAIL(IO, "it is a zip archive without a .npy file");
}

static zip_int64_t serve_read(Npz *npz, void *buffer, zip_uint64_t size) {
  uint64_t left = (uint64_t)npz->file->size - npz->position;
  if (size > left) size = left;
  int code = source_try_read(npz->file, buffer, (int64_t)npz->position, size);
  if (code) zip_error_set(&npz->read_error, code > 0 ? ZIP_ER_READ : ZIP_ER_EOF, code > 0 ? code : 0);
  if (code) return -1;
  npz->position += size;
  return (zip_int64_t)size;
}

// libzip reads through the Source, so that it holds no descriptor of its own.
static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  Npz *npz = context;
  uint64_t file_size = (uint64_t)npz->file->size;
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ: return serve_read(npz, data, size);
    case ZIP_SOURCE_TELL: return (zip_int64_t)npz->position;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&npz->read_error, data, size);
    case ZIP_SOURCE_SEEK: {
      zip_int64_t target =
          zip_source_seek_compute_offset(npz->position, file_size, data, size, &npz->read_error);
      if (target >= 0) npz->position = (uint64_t)target;
      return target < 0 ? -1 : 0;
    }
    case ZIP_SOURCE_STAT:
      *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE, .size = file_size};
      return sizeof(zip_stat_t);
    default: return 0;  // to open, close or free it
  }
}

static tycho_status open_zip(Npz *npz) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = zip_source_function_create(serve, npz, &error);
  if (source) npz->zip = zip_open_from_source(source, ZIP_RDONLY, &error);  // takes the source if it succeeds
  tycho_status status = npz->zip ? TYCHO_OK : explain(&error);
  if (status) zip_source_free(source);
  zip_error_fini(&error);
  return status;
}

tycho_status npz_open(Npz **result, Contents *contents, const Source *file) {
  Npz *npz = *result = malloc(sizeof *npz);
  if (!npz) return OUT_OF_HOST_MEMORY();
  *npz = (Npz){.unclaimed = (uint64_t)file->size, .file = file, .contents = contents};
  TRY(open_zip(npz));
  size_t entry_count = (size_t)zip_get_num_entries(npz->zip, 0);
  contents->tensors = calloc(entry_count + 1, sizeof(Stored));
  npz->members = contents->tensors ? calloc(entry_count + 1, sizeof(Member)) : NULL;
  const char **damages = npz->members ? calloc(entry_count + 1, sizeof *damages) : NULL;
  if (!damages) return OUT_OF_HOST_MEMORY();
  tycho_status status = read_headers(npz, contents, damages, entry_count);
  free(damages);
  return status;
}

// libzip compares the checksum when it is asked to read past the end.
static tycho_status upload_member(Upload *upload, const Source *source, const Stored *stored) {
  TRY(upload_file(upload, source, stored, 1));
  char byte = 0;
  int code = source_try_read(source, &byte, source->size, 1);
  return code == SOURCE_ENDED_EARLY ? TYCHO_OK : FAIL(IO, "it is longer than the archive's directory says");
}

tycho_status npz_upload(Npz *npz, Upload *upload, const Stored *first, size_t count) {
  for (const Stored *stored = first; stored < first + count; stored++) {
    Source source;
    Cursor cursor;
    tycho_status status = open_member(&source, &cursor, npz, &npz->members[stored - npz->contents->tensors]);
    if (!status) status = close_member(&cursor, upload_member(upload, &source, stored));
    TRY(blame_entry(status, "array", stored->name));
  }
  return TYCHO_OK;
}

void npz_close(Npz *npz) {
  if (!npz) return;
  if (npz->zip) zip_discard(npz->zip);
  free(npz->members);
  free(npz);
}
