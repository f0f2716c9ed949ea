// Saving. The arrays are packed into one pinned chunk, which is written whenever it is full. A disk is so
// much slower than the download that a second chunk would gain little.
#include "base/dtype.h"
#include "io/chunks.h"
#include "io/npy.h"
#include "io/safetensors.h"
#include "io/sink.h"
#include "io/text.h"
#include "tycho/copy.h"
#include "tycho/graph.h"
#include "tycho/stream.h"

typedef struct Save {
  tycho_stream *stream;
  Sink sink;
  int64_t total;
  tycho_array *chunk;
  int64_t used;
} Save;

static tycho_status flush(Save *save) {
  size_t size = (size_t)save->used;
  if (size == 0) return TYCHO_OK;
  save->used = 0;
  TRY(tycho_array_synchronize(save->chunk));
  return sink_write(&save->sink, tycho_array_data(save->chunk), size);
}

// A GPU cannot reach the host memory of the CPU device.
static tycho_status stage_on(Save *save, tycho_device *device) {
  if (save->chunk && tycho_array_device(save->chunk) == device) return TYCHO_OK;
  TRY(flush(save));
  tycho_array_release(save->chunk);
  save->chunk = NULL;
  return chunk_create_fitting(&save->chunk, device, save->total);
}

static tycho_status fetch_piece(Save *save, const tycho_array *array, int64_t position, int64_t length) {
  bool same_device = save->stream && tycho_stream_device(save->stream) == tycho_array_device(array);
  tycho_array *piece = NULL, *bytes = NULL;
  int64_t begin = save->used;
  save->used += length * dtype_size(tycho_array_dtype(array));
  tycho_status status = piece_view(&piece, array, position, length);
  if (!status) status = tycho_array_slice(&bytes, save->chunk, 0, begin, save->used, 1);
  if (!status) status = tycho_array_copy(same_device ? save->stream : NULL, bytes, piece);
  tycho_array_release(bytes);
  tycho_array_release(piece);
  return status;
}

static tycho_status fetch_pieces(Save *save, const tycho_array *array) {
  int64_t size = (int64_t)tycho_dtype_size(tycho_array_dtype(array)),
          capacity = tycho_array_count(save->chunk);
  for (int64_t position = 0, length = 0; position < tycho_array_count(array); position += length) {
    if (capacity - save->used < size) TRY(flush(save));
    length = piece_length(tycho_array_shape(array), position, (capacity - save->used) / size);
    TRY(fetch_piece(save, array, position, length));
  }
  return TYCHO_OK;
}

static tycho_status append(Save *save, const tycho_array *array) {
  if (tycho_array_count(array) == 0) return TYCHO_OK;
  TRY(stage_on(save, tycho_array_device(array)));
  tycho_array *flat = NULL;
  TRY(flatten_if_possible(&flat, array));
  tycho_status status = fetch_pieces(save, flat);
  tycho_array_release(flat);
  return status;
}

static tycho_status write_file(tycho_stream *stream, const char *path, const char *header, size_t header_size,
                               const tycho_array *const *arrays, size_t count) {
  Save save = {.stream = stream};
  for (size_t i = 0; i < count; i++) save.total += (int64_t)tycho_array_nbytes(arrays[i]);
  tycho_status status = sink_open(&save.sink, path);
  if (!status) status = sink_write(&save.sink, header, header_size);
  for (size_t i = 0; !status && i < count; i++) status = append(&save, arrays[i]);
  if (!status) status = flush(&save);
  tycho_array_release(save.chunk);
  return sink_close(&save.sink, status);
}

static tycho_status check_extension(const char *path, const char *expected) {
  if (has_extension(path, expected)) return TYCHO_OK;
  if (has_extension(path, ".npy")) {
    return FAIL(ARGUMENT, ".npy holds one array without a name; save named arrays as .safetensors");
  }
  if (has_extension(path, ".safetensors")) {
    return FAIL(ARGUMENT, ".safetensors holds named arrays; give the array a name, or save it as .npy");
  }
  if (has_extension(path, ".npz")) {
    return FAIL(UNSUPPORTED, ".npz is not supported yet; save named arrays as .safetensors");
  }
  return FAIL(ARGUMENT, "the path must end in .npy for one array, or in .safetensors for named arrays");
}

static tycho_status check_call(const char *path) {
  if (!path[0]) return FAIL(ARGUMENT, "the path is empty");
  return tycho_capture_refuse("saving a file");
}

tycho_status tycho_array_save(tycho_stream *stream, const char *path, const tycho_array *array) {
  REQUIRE(path);
  REQUIRE(array);
  TRY(check_call(path));
  NpyHeader header;
  tycho_status status = check_extension(path, ".npy");
  if (!status) status = npy_format_header(&header, tycho_array_shape(array), tycho_array_dtype(array));
  if (!status) status = write_file(stream, path, header.bytes, header.size, &array, 1);
  return blame_file(status, path);
}

tycho_status tycho_archive_save(tycho_stream *stream, const char *path, const tycho_archive *archive) {
  REQUIRE(path);
  REQUIRE(archive);
  TRY(check_call(path));
  Outline outline = {0};
  tycho_status status = check_extension(path, ".safetensors");
  if (!status) status = safetensors_outline(&outline, archive);
  if (!status) {
    status = write_file(stream, path, outline.header, outline.header_size, outline.arrays,
                        tycho_archive_count(archive));
  }
  outline_free(&outline);
  return blame_file(status, path);
}
