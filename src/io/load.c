// Loading. Every header is checked first, then every plain array is allocated, and only then is any data
// read. A quantised tensor is repacked as soon as its bytes have arrived.
#include <stdlib.h>

#include "base/dtype.h"
#include "core/stream.h"
#include "files/text.h"
#include "io/archive.h"
#include "io/catalog_cache.h"
#include "io/gguf/blocks.h"
#include "io/gguf/gguf.h"
#include "io/npy/npy.h"
#include "tycho/device.h"
#include "tycho/graph.h"
#include "tycho/stream.h"

typedef struct Load {
  tycho_stream *stream;
  tycho_device *device;
  tycho_dtype dtype;
  const char *const *names;  // NULL for all
  size_t name_count;
  bool takes_array, takes_archive;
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

static tycho_status add_all_metadata(Load *load) {
  TRY(add_metadata(load, json_member(load->catalog->shards.index, "metadata")));
  const Contents *part = NULL;
  for (size_t position = 0; (part = catalog_part(load->catalog, position)); position++) {
    TRY(add_metadata(load, json_member(part->header, METADATA_KEY)));
    TRY(gguf_add_metadata(load->archive, &part->gguf));
  }
  return TYCHO_OK;
}

static tycho_status add_quantized(void *context, const Stored *tensor, const tycho_array *bytes) {
  Load *load = context;
  tycho_quantized *array = NULL;
  tycho_status status = blocks_pack(load->stream, &array, tensor, bytes, load->dtype);
  if (!status) status = archive_add_quantized(load->archive, tensor->name, array);
  tycho_quantized_release(array);
  return blame_entry(status, "tensor", tensor->name);
}

static tycho_status upload(Load *load, const Location *locations, size_t count) {
  return catalog_upload(load->catalog, &(Destination){load->stream, load->device, add_quantized, load},
                        locations, count);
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
  return upload(load, &location, 1);
}

static tycho_status load_archive(Load *load, const Location *locations, size_t count) {
  for (size_t i = 0; i < count; i++) TRY(check_loadable(load->catalog, locations[i].stored));
  TRY(tycho_archive_create(&load->archive));
  for (size_t i = 0; i < count; i++) {
    Stored *tensor = locations[i].stored;
    if (!tensor->blocks) TRY(blame_entry(add_tensor(load, tensor), "tensor", tensor->name));
  }
  return upload(load, locations, count);
}

static tycho_status load_all(Load *load) {
  Catalog *catalog = load->catalog;
  if (catalog->format == FORMAT_NPY && (!load->takes_array || load->names)) return FAIL(IO, NPY_HAS_NO_NAMES);
  if (catalog->format == FORMAT_NPY) return load_single(load, (Location){0, catalog->contents.tensors});
  if (!load->takes_archive) return FAIL(IO, "it holds named arrays; name the one to load");
  TRY(check_dtype_of_named(load));
  Location *locations = NULL;
  size_t count = 0;
  if (!load->names) TRY(catalog_locate_all(catalog, &locations, &count));
  tycho_status status = load_archive(load, locations, count);
  free(locations);
  return status ? status : add_all_metadata(load);
}

static tycho_status load_file(Load *load, const char *path) {
  Catalog catalog = {0};
  load->catalog = &catalog;
  tycho_status status = catalog_open(&catalog, path);
  if (!status) status = blame_file(load_all(load), path);
  catalog_close(&catalog);
  load->catalog = NULL;
  return status;
}

static int compare_places(const void *left, const void *right) {
  const Location *a = left, *b = right;
  return a->part != b->part ? (a->part > b->part) - (a->part < b->part)
                            : (a->stored > b->stored) - (a->stored < b->stored);
}

static tycho_status load_found(Load *load, Location *locations, bool is_single) {
  TRY(check_dtype_of_named(load));
  if (is_single && (!locations->stored->blocks || load->rows)) return load_single(load, *locations);
  if (!load->takes_archive)
    return FAIL(IO, "the tensor '%s' is quantised; load it into an archive", excerpt(*load->names).text);
  qsort(locations, load->name_count, sizeof *locations, compare_places);
  for (size_t i = 1; i < load->name_count; i++) {
    if (locations[i].stored == locations[i - 1].stored)
      return FAIL(ARGUMENT, "the names have '%s' twice", excerpt(locations[i].stored->name).text);
  }
  return load_archive(load, locations, load->name_count);
}

static tycho_status load_by_names(Load *load, const char *path, bool is_single) {
  for (size_t i = 0; i < load->name_count; i++) REQUIRE(load->names[i]);
  Location *locations = calloc(load->name_count, sizeof *locations);
  if (!locations) return OUT_OF_HOST_MEMORY();
  tycho_status status = catalog_cache_find(&load->catalog, locations, path, load->names, load->name_count);
  if (!status) {
    status = blame_file(load_found(load, locations, is_single), path);
    catalog_cache_give_back(load->catalog);
  }
  free(locations);
  return status;
}

static tycho_status configure(Load *load, const tycho_load_options *options) {
  if (options->name && !load->takes_array)
    return FAIL(ARGUMENT, "a name picks one array; load it with tycho_array_load");
  if (options->names && options->name) return FAIL(ARGUMENT, "give either a name or names");
  if (options->names && !load->takes_archive)
    return FAIL(ARGUMENT, "names pick an archive; load it with tycho_archive_load");
  if (options->name_count) REQUIRE(options->names);
  if (options->rows && !options->name) return FAIL(ARGUMENT, "rows needs the name of an array");
  load->rows = options->rows;
  load->device = options->device;
  load->dtype = options->dtype;
  load->names = options->name ? &options->name : options->names;
  load->name_count = options->name ? 1 : options->name_count;
  if (load->dtype) TRY(dtype_check(load->dtype));
  return device_or_default(&load->device, load->stream);
}

// A NULL result refuses the files that would need it.
static tycho_status load_path(tycho_stream *stream, tycho_array **array, tycho_archive **archive,
                              const char *path, const tycho_load_options *options) {
  static const tycho_load_options DEFAULTS = {0};
  REQUIRE(path);
  TRY(tycho_capture_refuse("loading a file"));
  if (!options) options = &DEFAULTS;
  Load load = {.stream = stream, .takes_array = array != NULL, .takes_archive = archive != NULL};
  TRY(configure(&load, options));
  tycho_status status =
      load.name_count ? load_by_names(&load, path, options->name != NULL) : load_file(&load, path);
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
