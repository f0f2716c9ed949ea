// Loading. Every header is checked first, then every array is allocated, and only then is any data read.
#include "base/dtype.h"
#include "core/stream.h"
#include "files/text.h"
#include "io/catalog_cache.h"
#include "io/npy/npy.h"
#include "tycho/device.h"
#include "tycho/graph.h"
#include "tycho/stream.h"

typedef struct Load {
  tycho_stream *stream;
  tycho_device *device;
  tycho_dtype dtype;
  const char *only;
  const int64_t *rows;
  Catalog *catalog;
  tycho_array *array;
  tycho_archive *archive;
} Load;

// A checkpoint keeps token ids and masks beside its weights, so among named arrays the dtype is for the
// floats.
static tycho_status allocate(const Load *load, Stored *stored) {
  bool casts = load->dtype && (!stored->name || tycho_dtype_is_float(stored->dtype));
  tycho_array_options options = {.device = load->device};
  return tycho_array_create(load->stream, &stored->array, &stored->shape, casts ? load->dtype : stored->dtype,
                            &options);
}

static tycho_status add_tensor(Load *load, Stored *tensor) {
  TRY(allocate(load, tensor));
  tycho_status status = tycho_archive_add(load->archive, tensor->name, tensor->array);
  tycho_array_release(tensor->array);
  return status;
}

// The first value of a key stays. An index also has numbers among its metadata, which are left out.
static tycho_status add_metadata(Load *load, Json *metadata) {
  const char *key = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(metadata, key, value) {
    if (!json_text(value) || tycho_archive_find_metadata(load->archive, key)) continue;
    TRY(tycho_archive_add_metadata(load->archive, key, json_text(value)));
  }
  return TYCHO_OK;
}

static tycho_status add_contents(Load *load, const Contents *contents) {
  for (Stored *tensor = contents->tensors; tensor < contents->tensors + contents->count; tensor++) {
    TRY(blame_entry(add_tensor(load, tensor), "tensor", tensor->name));
  }
  return add_metadata(load, json_member(contents->header, METADATA_KEY));
}

static tycho_status allocate_archive(Load *load) {
  TRY(tycho_archive_create(&load->archive));
  TRY(add_metadata(load, json_member(load->catalog->shards.index, "metadata")));
  const Contents *part = NULL;
  for (size_t position = 0; (part = catalog_part(load->catalog, position)); position++)
    TRY(add_contents(load, part));
  return TYCHO_OK;
}

static tycho_status check_dtype_of_named(const Load *load) {
  if (!load->dtype || tycho_dtype_is_float(load->dtype)) return TYCHO_OK;
  return FAIL(ARGUMENT,
              "dtype must be a float for named arrays, got %s; load them and `cast` those that need it",
              tycho_dtype_name(load->dtype));
}

static tycho_status check_loadable(Catalog *catalog, const Stored *stored) {
  if (!stored->problem) return TYCHO_OK;
  bool has_others = catalog_part(catalog, 0)->count > 1 || catalog_part(catalog, 1);
  const char *advice = has_others ? ". The other arrays can be loaded by `name`" : "";
  const char *kind = catalog->format == FORMAT_NPZ ? "array" : "tensor";
  return blame_entry(FAIL(IO, "%s%s", stored->problem, advice), kind, stored->name);
}

static tycho_status keep_rows(Stored *stored, Format format, int64_t start, int64_t stop) {
  if (format != FORMAT_SAFETENSORS && format != FORMAT_INDEX)
    return FAIL(UNSUPPORTED, "only a safetensors file can be loaded by rows");
  if (stored->shape.rank == 0) return FAIL(ARGUMENT, "a tensor without axes has no rows");
  int64_t length = stored->shape.dims[0];
  if (start < 0 || start > stop || stop > length)
    return FAIL(ARGUMENT, "rows must be a range within 0 to %lld, got %lld to %lld", (long long)length,
                (long long)start, (long long)stop);
  int64_t row_bytes = length ? stored->nbytes / length : 0;
  stored->shape.dims[0] = stop - start;
  stored->offset += start * row_bytes;
  stored->nbytes = (stop - start) * row_bytes;
  return TYCHO_OK;
}

static tycho_status load_single(Load *load, Location location) {
  TRY(check_loadable(load->catalog, location.stored));
  Stored part = *location.stored;
  if (load->rows) {
    TRY(keep_rows(&part, load->catalog->format, load->rows[0], load->rows[1]));
    location.stored = &part;
  }
  TRY(allocate(load, location.stored));
  load->array = location.stored->array;
  return catalog_upload(load->catalog, load->stream, load->device, &location);
}

static tycho_status load_all(Load *load, bool takes_array, bool takes_archive) {
  Catalog *catalog = load->catalog;
  if (catalog->format == FORMAT_NPY && !takes_array) return FAIL(IO, NPY_HAS_NO_NAMES);
  if (catalog->format == FORMAT_NPY) return load_single(load, (Location){0, catalog->contents.tensors});
  if (!takes_archive) return FAIL(IO, "it holds named arrays; name the one to load");
  TRY(check_dtype_of_named(load));
  const Contents *part = NULL;
  for (size_t position = 0; (part = catalog_part(catalog, position)); position++) {
    for (size_t i = 0; i < part->count; i++) TRY(check_loadable(catalog, &part->tensors[i]));
  }
  TRY(allocate_archive(load));
  return catalog_upload(catalog, load->stream, load->device, NULL);
}

static tycho_status load_file(Load *load, const char *path, bool takes_array, bool takes_archive) {
  Catalog catalog = {0};
  load->catalog = &catalog;
  tycho_status status = catalog_open(&catalog, path);
  if (!status) status = blame_file(load_all(load, takes_array, takes_archive), path);
  catalog_close(&catalog);
  load->catalog = NULL;
  return status;
}

static tycho_status load_by_name(Load *load, const char *path) {
  Location location;
  TRY(catalog_cache_find(&load->catalog, &location, path, load->only));
  tycho_status status = check_dtype_of_named(load);
  if (!status) status = load_single(load, location);
  catalog_cache_give_back(load->catalog);
  return blame_file(status, path);
}

static tycho_status configure(Load *load, const tycho_load_options *options) {
  load->device = options ? options->device : NULL;
  load->dtype = options ? options->dtype : TYCHO_DTYPE_NONE;
  load->only = options ? options->name : NULL;
  load->rows = options ? options->rows : NULL;
  if (load->rows && !load->only) return FAIL(ARGUMENT, "rows needs the name of an array");
  if (load->dtype) TRY(dtype_check(load->dtype));
  return device_or_default(&load->device, load->stream);
}

// A NULL result refuses the files that would need it.
static tycho_status load_path(tycho_stream *stream, tycho_array **array, tycho_archive **archive,
                              const char *path, const tycho_load_options *options) {
  REQUIRE(path);
  TRY(tycho_capture_refuse("loading a file"));
  Load load = {.stream = stream};
  TRY(configure(&load, options));
  if (load.only && !array) return FAIL(ARGUMENT, "a name picks one array; load it with tycho_array_load");
  tycho_status status =
      load.only ? load_by_name(&load, path) : load_file(&load, path, array != NULL, archive != NULL);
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
