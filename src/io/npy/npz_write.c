// libzip drives the writing, through two kinds of callback: it pulls each member's bytes from a Download,
// and pushes the archive's into a Sink. Its own way to replace a file would not sync that to disk.
#include "io/npy/npz_write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "files/sink.h"
#include "files/text.h"
#include "io/download.h"
#include "io/npy/npy.h"

enum {
  BUFFER_BYTES = 1 << 20,           // libzip writes 8 KiB at a time
  MAX_NAME_BYTES = UINT16_MAX - 4,  // the rest is for ".npy"
  DEFLATE_LEVEL = 6,                // NumPy's; libzip's own is 9, which takes several times as long
  FIRST_DOS_DATE = 1 << 5 | 1,      // 1980-01-01, as in NumPy's files
};

// libzip would remove an archive that has no member.
static const char EMPTY_ARCHIVE[22] = "PK\5\6";

typedef struct Writer {
  FILE *file;  // the sink's, with a buffer
  Download download;
  tycho_status failure;  // of a callback, which libzip can only pass on as a code of its own
  // The member that is being read:
  int64_t position;
  const char *pending;
  size_t pending_size;
} Writer;

typedef struct Member {
  Writer *writer;
  const char *name;
  const tycho_array *array;
  NpyHeader header;
} Member;

static tycho_status check_written(bool written) {
  return written ? TYCHO_OK : system_failure("write the file", errno);
}

// What a callback returns.
static zip_int64_t answer(Writer *writer, tycho_status status, zip_int64_t result) {
  if (status) writer->failure = status;
  return status ? -1 : result;
}

static zip_int64_t answer_error(void *data, zip_uint64_t size) {
  return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_INTERNAL}, data, size);
}

static zip_int64_t read_member(const Member *member, void *buffer, size_t capacity) {
  Writer *writer = member->writer;
  if (!writer->pending_size && writer->position < tycho_array_count(member->array)) {
    tycho_status status = download_pack(&writer->download, member->array, &writer->position);
    if (!status) status = download_take(&writer->download, &writer->pending, &writer->pending_size);
    if (status) return answer(writer, status, 0);
  }
  size_t size = capacity < writer->pending_size ? capacity : writer->pending_size;
  memcpy(buffer, writer->pending, size);
  writer->pending += size;
  writer->pending_size -= size;
  return (zip_int64_t)size;
}

static zip_int64_t serve_member(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  const Member *member = context;
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT:
      *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE,
                                         .size = member->header.size + tycho_array_nbytes(member->array)};
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_OPEN:
      member->writer->position = 0;
      member->writer->pending = member->header.bytes;
      member->writer->pending_size = member->header.size;
      return 0;
    case ZIP_SOURCE_READ: return read_member(member, data, size);
    case ZIP_SOURCE_ERROR: return answer_error(data, size);
    default: return 0;
  }
}

// An empty file to libzip, so there is nothing to read. The Sink commits or rolls back afterwards.
static zip_int64_t serve_file(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
  Writer *writer = context;
  const zip_source_args_seek_t *seek = data;
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
      *(zip_stat_t *)data = (zip_stat_t){.valid = ZIP_STAT_SIZE};
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
      return answer(writer, check_written(fwrite(data, 1, size, writer->file) == size), (zip_int64_t)size);
    case ZIP_SOURCE_SEEK_WRITE:
      return answer(writer, check_written(fseeko(writer->file, seek->offset, seek->whence) == 0), 0);
    case ZIP_SOURCE_TELL_WRITE: return ftello(writer->file);
    case ZIP_SOURCE_ERROR: return answer_error(data, size);
    default: return 0;
  }
}

static tycho_status explain(const Writer *writer, zip_error_t *error) {
  if (writer->failure) return writer->failure;
  if (zip_error_code_zip(error) == ZIP_ER_MEMORY) return OUT_OF_HOST_MEMORY();
  return FAIL(IO, "cannot write the zip archive: %s", zip_error_strerror(error));
}

static tycho_status add_member(zip_t *zip, Member *member, bool compress) {
  char *name = NULL;
  if (asprintf(&name, "%s.npy", member->name) < 0) return OUT_OF_HOST_MEMORY();
  zip_source_t *source = zip_source_function(zip, serve_member, member);
  zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_UTF_8) : -1;
  free(name);
  if (index < 0) zip_source_free(source);
  zip_int32_t method = compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
  bool added = index >= 0 && zip_set_file_compression(zip, (zip_uint64_t)index, method, DEFLATE_LEVEL) == 0 &&
               zip_file_set_dostime(zip, (zip_uint64_t)index, 0, FIRST_DOS_DATE, 0) == 0;
  return added ? TYCHO_OK : explain(member->writer, zip_get_error(zip));
}

static tycho_status write_members(Writer *writer, Member *members, size_t count, bool compress) {
  if (count == 0) return check_written(fwrite(EMPTY_ARCHIVE, sizeof EMPTY_ARCHIVE, 1, writer->file) == 1);
  zip_source_t *file = zip_source_function_create(serve_file, writer, NULL);
  zip_t *zip = file ? zip_open_from_source(file, ZIP_TRUNCATE, NULL) : NULL;
  if (!zip) {
    zip_source_free(file);
    return OUT_OF_HOST_MEMORY();
  }
  tycho_status status = TYCHO_OK;
  for (size_t i = 0; !status && i < count; i++) status = add_member(zip, &members[i], compress);
  if (!status && zip_close(zip) != 0) status = explain(writer, zip_get_error(zip));
  if (status) zip_discard(zip);
  return status;
}

static tycho_status write_buffered(Writer *writer, const Sink *sink, Member *members, size_t count,
                                   bool compress) {
  int descriptor = fcntl(sink->descriptor, F_DUPFD_CLOEXEC, 0);
  TRY(check_written(descriptor >= 0));
  char *buffer = malloc(BUFFER_BYTES);
  writer->file = buffer ? fdopen(descriptor, "w") : NULL;
  tycho_status status = writer->file ? TYCHO_OK : OUT_OF_HOST_MEMORY();
  if (status) {
    close(descriptor);
  } else {
    (void)setvbuf(writer->file, buffer, _IOFBF, BUFFER_BYTES);
    status = write_members(writer, members, count, compress);
    bool closed = fclose(writer->file) == 0;
    if (!status) status = check_written(closed);
  }
  free(buffer);
  return status;
}

static tycho_status describe(Member *member) {
  if (strlen(member->name) > MAX_NAME_BYTES)
    return FAIL(ARGUMENT, "a name in a .npz file has at most %d bytes", MAX_NAME_BYTES);
  for (const char *at = member->name; *at; at++) {
    if ((unsigned char)*at < ' ')
      return FAIL(ARGUMENT, "a name in a .npz file can have no control character");
  }
  member->writer->download.total += (int64_t)tycho_array_nbytes(member->array);
  return npy_format_header(&member->header, tycho_array_shape(member->array),
                           tycho_array_dtype(member->array));
}

static int compare_members(const void *left, const void *right) {
  return strcmp(((const Member *)left)->name, ((const Member *)right)->name);
}

static tycho_status write_file(Writer *writer, Member *members, const char *path,
                               const tycho_archive *archive, bool compress) {
  size_t count = tycho_archive_count(archive);
  for (size_t i = 0; i < count; i++) {
    const char *name = tycho_archive_name_at(archive, i);
    members[i] = (Member){.writer = writer, .name = name, .array = tycho_archive_find(archive, name)};
    TRY(blame_entry(describe(&members[i]), "array", name));
  }
  qsort(members, count, sizeof *members, compare_members);
  Sink sink;
  tycho_status status = sink_open(&sink, path);
  if (!status) status = write_buffered(writer, &sink, members, count, compress);
  download_close(&writer->download);
  return sink_close(&sink, status);
}

tycho_status npz_write(tycho_stream *stream, const char *path, const tycho_archive *archive, bool compress) {
  if (tycho_archive_key_at(archive, 0))
    return FAIL(ARGUMENT, "a .npz file has no metadata; save the arrays as .safetensors");
  Member *members = calloc(tycho_archive_count(archive) + 1, sizeof *members);
  if (!members) return OUT_OF_HOST_MEMORY();
  tycho_status status = write_file(&(Writer){.download.stream = stream}, members, path, archive, compress);
  free(members);
  return status;
}
