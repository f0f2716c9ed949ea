// Loading. Every header is checked first, then every array is allocated, and only then is any data read.
#include "base/dtype.h"
#include "io/format.h"
#include "io/npy.h"
#include "io/shards.h"
#include "io/text.h"
#include "io/upload.h"
#include "tycho/device.h"
#include "tycho/graph.h"
#include "tycho/stream.h"

typedef struct Load {
  tycho_stream *stream;
  tycho_device *device;
  tycho_dtype dtype;
  const char *path;
  Source source;
  int64_t total;  // the stored bytes of the arrays allocated so far
  Upload *upload;
  tycho_array *array;
  tycho_archive *archive;
} Load;

static tycho_status allocate(Load *load, Stored *stored, tycho_dtype dtype) {
  tycho_array_options options = {.device = load->device};
  TRY(tycho_array_create(load->stream, &stored->array, &stored->shape, dtype, &options));
  load->total += stored->nbytes;
  return TYCHO_OK;
}

static tycho_status transfer(Load *load, const Source *source, const Stored *stored, size_t count) {
  if (!load->upload) TRY(upload_open(&load->upload, load->stream, load->device, load->total));
  return upload_file(load->upload, source, stored, count);
}

static tycho_status load_npy(Load *load) {
  Stored stored;
  TRY(npy_read_header(&stored, &load->source));
  TRY(allocate(load, &stored, load->dtype ? load->dtype : stored.dtype));
  load->array = stored.array;
  return transfer(load, &load->source, &stored, 1);
}

// A checkpoint keeps token ids and masks beside its weights, and the dtype is meant for the weights.
static tycho_dtype tensor_dtype(tycho_dtype asked, tycho_dtype stored) {
  return asked && tycho_dtype_is_float(stored) ? asked : stored;
}

static tycho_status add_tensor(Load *load, Stored *tensor) {
  TRY(allocate(load, tensor, tensor_dtype(load->dtype, tensor->dtype)));
  tycho_status status = tycho_archive_add(load->archive, tensor->name, tensor->array);
  tycho_array_release(tensor->array);
  return status;
}

// The first value of a key stays. An index also has numbers among its metadata, which are left out.
static tycho_status add_metadata(Load *load, json_t *metadata) {
  const char *key = NULL;
  json_t *value = NULL;
  json_object_foreach(metadata, key, value) {
    if (!json_is_string(value) || tycho_archive_find_metadata(load->archive, key)) continue;
    TRY(tycho_archive_add_metadata(load->archive, key, json_string_value(value)));
  }
  return TYCHO_OK;
}

static tycho_status add_contents(Load *load, const Contents *contents) {
  for (Stored *tensor = contents->tensors; tensor < contents->tensors + contents->count; tensor++) {
    TRY(blame_entry(add_tensor(load, tensor), "tensor", tensor->name));
  }
  return add_metadata(load, json_object_get(contents->header, METADATA_KEY));
}

static tycho_status load_safetensors(Load *load) {
  Contents contents = {0};
  tycho_status status = safetensors_read_header(&contents, &load->source);
  if (!status) status = add_contents(load, &contents);
  if (!status) status = transfer(load, &load->source, contents.tensors, contents.count);
  contents_free(&contents);
  return status;
}

static tycho_status transfer_shard(Load *load, Shard *shard) {
  TRY(source_reopen(&shard->source, shard->path));
  tycho_status status = transfer(load, &shard->source, shard->contents.tensors, shard->contents.count);
  source_close(&shard->source);
  return status;
}

static tycho_status load_shards(Load *load, const Shards *shards) {
  TRY(add_metadata(load, json_object_get(shards->index, "metadata")));
  for (size_t i = 0; i < shards->count; i++) TRY(add_contents(load, &shards->items[i].contents));
  for (size_t i = 0; i < shards->count; i++) {
    TRY(blame_entry(transfer_shard(load, &shards->items[i]), "shard", shards->items[i].name));
  }
  return TYCHO_OK;
}

static tycho_status load_index(Load *load) {
  Shards shards = {0};
  tycho_status status = shards_read_index(&shards, &load->source, load->path);
  if (!status) status = load_shards(load, &shards);
  shards_free(&shards);
  return status;
}

static tycho_status load_any(Load *load, bool takes_array, bool takes_archive) {
  Format format = FORMAT_NPY;
  TRY(source_open(&load->source, load->path));
  TRY(format_detect(&format, &load->source, load->path));
  if (format == FORMAT_NPY) {
    if (!takes_array) return FAIL(IO, "it is a .npy file, which holds one array and no names");
    return load_npy(load);
  }
  if (!takes_archive) return FAIL(IO, "it holds named arrays, not the single array of a .npy file");
  if (load->dtype && !tycho_dtype_is_float(load->dtype)) {
    return FAIL(ARGUMENT,
                "dtype must be a float for named arrays, got %s; load them and `cast` those that need it",
                tycho_dtype_name(load->dtype));
  }
  TRY(tycho_archive_create(&load->archive));
  return format == FORMAT_INDEX ? load_index(load) : load_safetensors(load);
}

static tycho_status configure(Load *load, const tycho_load_options *options) {
  tycho_device *of_stream = load->stream ? tycho_stream_device(load->stream) : NULL;
  load->device = options && options->device ? options->device : of_stream;
  load->dtype = options ? options->dtype : TYCHO_DTYPE_NONE;
  if (load->dtype) TRY(dtype_check(load->dtype));
  if (!load->device) return tycho_device_find(&load->device, NULL);
  if (!of_stream || of_stream == load->device) return TYCHO_OK;
  return FAIL(ARGUMENT, "the device is %s, but the stream is on %s", tycho_device_id(load->device),
              tycho_device_id(of_stream));
}

// A NULL result refuses the files that would need it.
static tycho_status load_path(tycho_stream *stream, tycho_array **array, tycho_archive **archive,
                              const char *path, const tycho_load_options *options) {
  REQUIRE(path);
  if (!path[0]) return FAIL(ARGUMENT, "the path is empty");
  TRY(tycho_capture_refuse("loading a file"));
  Load load = {.stream = stream, .path = path};
  TRY(configure(&load, options));
  tycho_status status = blame_file(load_any(&load, array != NULL, archive != NULL), path);
  upload_close(load.upload);
  source_close(&load.source);
  if (status) {
    tycho_array_release(load.array);
    tycho_archive_release(load.archive);
    return status;
  }
  if (array) *array = load.array;
  if (archive) *archive = load.archive;
  return TYCHO_OK;
}

tycho_status tycho_array_load(tycho_stream *stream, tycho_array **array, const char *path,
                              const tycho_load_options *options) {
  REQUIRE(array);
  return load_path(stream, array, NULL, path, options);
}

tycho_status tycho_archive_load(tycho_stream *stream, tycho_archive **archive, const char *path,
                                const tycho_load_options *options) {
  REQUIRE(archive);
  return load_path(stream, NULL, archive, path, options);
}

tycho_status tycho_file_load(tycho_stream *stream, tycho_array **array, tycho_archive **archive,
                             const char *path, const tycho_load_options *options) {
  REQUIRE(array);
  REQUIRE(archive);
  return load_path(stream, array, archive, path, options);
}
