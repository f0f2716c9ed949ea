// Each member is read as a Source of its own, twice: for its header, and later for its data.
//
// The names are those of the directory. ZIP_CHECKCONS would compare them with the members' own headers, but
// it refuses valid archives, such as those that Info-ZIP writes to a pipe.
#include "io/npy/npz_read.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "base/prefix.h"
#include "files/text.h"
#include "io/format.h"
#include "io/npy/npy.h"
#include "io/safetensors/safetensors.h"

#define REPEATED "the archive has it twice"

// Deflate cannot do better: its longest match, of 258 bytes, takes two bits.
enum { MAX_EXPANSION = 1032 };

typedef struct Member {
  zip_uint64_t index;
  int64_t size;
  char *name;  // without ".npy"
  char *problem;
} Member;

struct Npz {
  zip_t *zip;
  uint64_t unclaimed;  // the bytes of the file that no member has claimed
  size_t count;
  Member members[];  // in the order of the contents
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

static tycho_status read_header(Stored *stored, Npz *npz, const Member *member, const zip_stat_t *entry) {
  if (strcmp(member->name, METADATA_KEY) == 0) return FAIL(IO, "no array can have that name");
  TRY(check_entry(npz, entry));
  Source source;
  Cursor cursor;
  TRY(open_member(&source, &cursor, npz, member));
  return close_member(&cursor, parse_member(stored, &source));
}

// People save strings beside their arrays, and such a member must not hide the others.
static tycho_status describe(Stored *stored, Npz *npz, Member *member, const zip_stat_t *entry) {
  tycho_status status = read_header(stored, npz, member, entry);
  stored->name = member->name;
  if (status != TYCHO_ERROR_IO) return status;
  member->problem = strdup(tycho_error_message());
  *stored = (Stored){.name = member->name, .problem = member->problem};
  return member->problem ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

// The length of the array's name, or -1 for another member. macOS adds a second member for each file.
static int name_length(const char *member) {
  const char *extension = strrchr(member, '.');
  bool from_macos = starts_with(member, "__MACOSX/") && strstr(member, "/._");
  return extension && strcmp(extension, ".npy") == 0 && !from_macos ? (int)(extension - member) : -1;
}

static tycho_status read_headers(Npz *npz, Contents *contents, size_t entry_count, const char *only) {
  bool has_array = false, has_pickle = false;
  for (size_t index = 0; index < entry_count; index++) {
    zip_stat_t entry;
    if (zip_stat_index(npz->zip, index, 0, &entry) != 0) return explain(zip_get_error(npz->zip));
    int length = name_length(entry.name);
    has_array |= length >= 0;
    has_pickle |= has_extension(entry.name, ".pkl");
    if (length < 0) continue;
    if (only && (strncmp(entry.name, only, (size_t)length) != 0 || only[length])) continue;
    if (only && npz->count) return blame_entry(FAIL(IO, REPEATED), "array", only);
    Member *member = &npz->members[npz->count++];
    *member = (Member){index, (int64_t)entry.size, strndup(entry.name, (size_t)length), NULL};
    if (!member->name) return OUT_OF_HOST_MEMORY();
    TRY(describe(&contents->tensors[contents->count++], npz, member, &entry));
  }
  if (has_array || entry_count == 0) return TYCHO_OK;
  if (has_pickle) return FAIL(IO, "it is a zip archive with a pickle, as PyTorch writes, " CONVERT_PICKLE);
  return FAIL(IO, "it is a zip archive without a .npy file");
}

static tycho_status open_zip(zip_t **zip, const Source *file) {
  int descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0), code = 0;
  if (descriptor < 0) return system_failure("open the file", errno);
  *zip = zip_fdopen(descriptor, 0, &code);  // takes the descriptor if it succeeds
  if (*zip) return TYCHO_OK;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  tycho_status status = explain(&error);
  zip_error_fini(&error);
  close(descriptor);
  return status;
}

tycho_status npz_open(Npz **npz, Contents *contents, const Source *file, const char *only) {
  zip_t *zip = NULL;
  TRY(open_zip(&zip, file));
  size_t entry_count = (size_t)zip_get_num_entries(zip, 0);
  contents->tensors = calloc(entry_count + 1, sizeof(Stored));
  *npz = contents->tensors ? calloc(1, sizeof **npz + entry_count * sizeof(Member)) : NULL;
  if (!*npz) {
    zip_discard(zip);
    return OUT_OF_HOST_MEMORY();
  }
  **npz = (Npz){.zip = zip, .unclaimed = (uint64_t)file->size};
  return read_headers(*npz, contents, entry_count, only);
}

// libzip compares the checksum when it is asked to read past the end.
static tycho_status upload_member(Upload *upload, const Source *source, const Stored *stored) {
  TRY(upload_file(upload, source, stored, 1));
  char byte = 0;
  int code = source_try_read(source, &byte, source->size, 1);
  return code == SOURCE_ENDED_EARLY ? TYCHO_OK : FAIL(IO, "it is longer than the archive's directory says");
}

tycho_status npz_upload(Npz *npz, Upload *upload, const Contents *contents) {
  for (size_t i = 0; i < npz->count; i++) {
    Source source;
    Cursor cursor;
    tycho_status status = open_member(&source, &cursor, npz, &npz->members[i]);
    if (!status) status = close_member(&cursor, upload_member(upload, &source, &contents->tensors[i]));
    TRY(blame_entry(status, "array", npz->members[i].name));
  }
  return TYCHO_OK;
}

void npz_close(Npz *npz) {
  if (!npz) return;
  for (size_t i = 0; i < npz->count; i++) {
    free(npz->members[i].name);
    free(npz->members[i].problem);
  }
  zip_discard(npz->zip);
  free(npz);
}
