// Saving: choosing the format, and writing those that are a header followed by the arrays' bytes.
#include "files/sink.h"
#include "files/text.h"
#include "io/download.h"
#include "io/npy/npy.h"
#include "io/npy/npz_write.h"
#include "io/safetensors/safetensors.h"
#include "tycho/graph.h"

static tycho_status flush(Sink *sink, Download *download) {
  const char *bytes = NULL;
  size_t size = 0;
  TRY(download_take(download, &bytes, &size));
  return sink_write(sink, bytes, size);
}

static tycho_status append(Sink *sink, Download *download, const tycho_array *array) {
  for (int64_t position = 0; position < tycho_array_count(array);) {
    TRY(download_pack(download, array, &position));
    if (position < tycho_array_count(array)) TRY(flush(sink, download));
  }
  return TYCHO_OK;
}

static tycho_status write_file(tycho_stream *stream, const char *path, const char *header, size_t header_size,
                               const tycho_array *const *arrays, size_t count) {
  Download download = {.stream = stream};
  for (size_t i = 0; i < count; i++) download.total += (int64_t)tycho_array_nbytes(arrays[i]);
  Sink sink;
  tycho_status status = sink_open(&sink, path);
  if (!status) status = sink_write(&sink, header, header_size);
  for (size_t i = 0; !status && i < count; i++) status = append(&sink, &download, arrays[i]);
  if (!status) status = flush(&sink, &download);
  download_close(&download);
  return sink_close(&sink, status);
}

static tycho_status refuse_extension(const char *path) {
  if (has_extension(path, ".npy")) {
    return FAIL(ARGUMENT, ".npy holds one array without a name; save named arrays as .safetensors or .npz");
  }
  if (has_extension(path, ".safetensors") || has_extension(path, ".npz")) {
    return FAIL(ARGUMENT, "this format holds named arrays; give the array a name, or save it as .npy");
  }
  return FAIL(ARGUMENT,
              "the path must end in .npy for one array, or in .safetensors or .npz for named arrays");
}

static tycho_status save_array(tycho_stream *stream, const char *path, const tycho_array *array) {
  if (!has_extension(path, ".npy")) return refuse_extension(path);
  NpyHeader header;
  TRY(npy_format_header(&header, tycho_array_shape(array), tycho_array_dtype(array)));
  return write_file(stream, path, header.bytes, header.size, &array, 1);
}

static tycho_status save_archive(tycho_stream *stream, const char *path, const tycho_archive *archive,
                                 bool compress) {
  const char *quantized = tycho_archive_quantized_name_at(archive, 0);
  if (quantized)
    return FAIL(ARGUMENT, "'%s' is quantised, and only plain arrays can be saved", excerpt(quantized).text);
  if (has_extension(path, ".npz")) return npz_write(stream, path, archive, compress);
  if (!has_extension(path, ".safetensors")) return refuse_extension(path);
  if (compress) return FAIL(ARGUMENT, "only a .npz file can be compressed");
  Outline outline = {0};
  tycho_status status = safetensors_outline(&outline, archive);
  if (!status) {
    status = write_file(stream, path, outline.header, outline.header_size, outline.arrays,
                        tycho_archive_count(archive));
  }
  outline_free(&outline);
  return status;
}

static tycho_status check_path(const char *path) {
  REQUIRE(path);
  return path[0] ? TYCHO_OK : FAIL(ARGUMENT, "the path is empty");
}

static tycho_status check_call(const char *path) {
  TRY(check_path(path));
  return tycho_capture_refuse("saving a file");
}

tycho_status tycho_array_save(tycho_stream *stream, const char *path, const tycho_array *array) {
  REQUIRE(array);
  TRY(check_call(path));
  return blame_file(save_array(stream, path, array), path);
}

tycho_status tycho_archive_save(tycho_stream *stream, const char *path, const tycho_archive *archive,
                                const tycho_save_options *options) {
  REQUIRE(archive);
  TRY(check_call(path));
  return blame_file(save_archive(stream, path, archive, options && options->compress), path);
}

tycho_status tycho_file_save(const char *path, const void *bytes, size_t size) {
  if (size) REQUIRE(bytes);
  TRY(check_path(path));
  return blame_file(write_file(NULL, path, bytes, size, NULL, 0), path);
}
