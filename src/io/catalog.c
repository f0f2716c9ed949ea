// The one place that tells the formats apart when reading.
#include "io/catalog.h"

#include <stdlib.h>

#include "files/text.h"
#include "io/gguf/gguf.h"
#include "io/npy/npy.h"

static tycho_status read_npy(Contents *contents, const Source *source) {
  contents->tensors = calloc(1, sizeof(Stored));
  if (!contents->tensors) return OUT_OF_HOST_MEMORY();
  contents->count = 1;
  return npy_read_header(contents->tensors, source);
}

static tycho_status read_headers(Catalog *catalog, const char *path) {
  const Source *source = &catalog->source;
  switch (catalog->format) {
    case FORMAT_NPY: return read_npy(&catalog->contents, source);
    case FORMAT_NPZ: return npz_open(&catalog->npz, &catalog->contents, source);
    case FORMAT_INDEX: return shards_read_index(&catalog->shards, source, path);
    case FORMAT_GGUF:
      TRY(gguf_read_contents(&catalog->contents, source));
      return gguf_read_shards(&catalog->shards, &catalog->contents, source, path);
    default: return safetensors_read_header(&catalog->contents, source);
  }
}

tycho_status catalog_open(Catalog *catalog, const char *path) {
  if (!path[0]) return FAIL(ARGUMENT, "the path is empty");
  tycho_status status = source_open(&catalog->source, path);
  if (!status) status = format_detect(&catalog->format, &catalog->source, path);
  if (!status) status = read_headers(catalog, path);
  return blame_file(status, path);
}

void catalog_drop_metadata(Catalog *catalog) {
  json_release(catalog->shards.index);
  catalog->shards.index = NULL;
  Contents *part = NULL;
  for (size_t position = 0; (part = catalog_part(catalog, position)); position++) {
    json_release(part->header);
    part->header = NULL;
    gguf_header_free(&part->gguf);
  }
}

void catalog_close(Catalog *catalog) {
  npz_close(catalog->npz);
  shards_free(&catalog->shards);
  contents_free(&catalog->contents);
  source_close(&catalog->source);
}

Contents *catalog_part(Catalog *catalog, size_t position) {
  if (!catalog->shards.items) return position == 0 ? &catalog->contents : NULL;
  return position < catalog->shards.count ? &catalog->shards.items[position].contents : NULL;
}

tycho_status catalog_locate_all(Catalog *catalog, Location **locations, size_t *count) {
  Contents *part = NULL;
  size_t total = 0;
  for (size_t position = 0; (part = catalog_part(catalog, position)); position++) total += part->count;
  Location *next = *locations = calloc(total + 1, sizeof *next);
  if (!next) return OUT_OF_HOST_MEMORY();
  for (size_t position = 0; (part = catalog_part(catalog, position)); position++) {
    for (size_t i = 0; i < part->count; i++) *next++ = (Location){position, &part->tensors[i]};
  }
  *count = total;
  return TYCHO_OK;
}

static tycho_status upload_shard(Upload *upload, Shard *shard, const Stored *first, size_t count) {
  Source source = shard->source;
  TRY(source_reopen(&source, shard->path));
  tycho_status status = upload_file(upload, &source, first, count);
  source_close(&source);
  return status;
}

static tycho_status upload_run(Catalog *catalog, Upload *upload, Location first, size_t count) {
  if (catalog->format == FORMAT_NPZ) return npz_upload(catalog->npz, upload, first.stored, count);
  if (!catalog->shards.items) return upload_file(upload, &catalog->source, first.stored, count);
  Shard *shard = &catalog->shards.items[first.part];
  return blame_entry(upload_shard(upload, shard, first.stored, count), "shard", shard->name);
}

static bool follows(Location location, Location before) {
  return location.part == before.part && location.stored == before.stored + 1;
}

tycho_status catalog_upload(Catalog *catalog, const Destination *destination, const Location *locations,
                            size_t count) {
  int64_t total = 0;
  for (size_t i = 0; i < count; i++) total += locations[i].stored->nbytes;
  Upload *upload = NULL;
  TRY(upload_open(&upload, destination, total, catalog->format == FORMAT_NPZ));
  tycho_status status = TYCHO_OK;
  for (size_t first = 0, end = 1; first < count && !status; first = end++) {
    while (end < count && follows(locations[end], locations[end - 1])) end++;
    status = upload_run(catalog, upload, locations[first], end - first);
  }
  upload_close(upload);
  return status;
}
