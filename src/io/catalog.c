// The one place that tells the formats apart when reading.
#include "io/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "files/text.h"
#include "io/npy/npy.h"

static tycho_status read_npy(Contents *contents, const Source *source) {
  *contents = (Contents){.tensors = malloc(sizeof(Stored)), .count = 1};
  if (!contents->tensors) return OUT_OF_HOST_MEMORY();
  return npy_read_header(contents->tensors, source);
}

static tycho_status read_headers(Catalog *catalog, const char *path, const char *only) {
  const Source *source = &catalog->source;
  switch (catalog->format) {
    case FORMAT_NPY: return read_npy(&catalog->contents, source);
    case FORMAT_NPZ: return npz_open(&catalog->npz, &catalog->contents, source, only);
    case FORMAT_INDEX: return shards_read_index(&catalog->shards, source, path);
    default: return safetensors_read_header(&catalog->contents, source);
  }
}

static tycho_status keep_only(Catalog *catalog, const char *name) {
  if (catalog->format == FORMAT_NPY) return FAIL(IO, NPY_HAS_NO_NAMES);
  bool found = false;
  Contents *part = NULL;
  for (size_t position = 0; (part = catalog_part(catalog, position)); position++) {
    size_t i = 0;
    while (i < part->count && strcmp(part->tensors[i].name, name) != 0) i++;
    part->count = i < part->count;
    if (part->count) part->tensors[0] = part->tensors[i];
    found |= part->count;
  }
  return found ? TYCHO_OK : FAIL(IO, "it has no array named '%s'", excerpt(name).text);
}

tycho_status catalog_open(Catalog *catalog, const char *path, const char *only) {
  if (!path[0]) return FAIL(ARGUMENT, "the path is empty");
  tycho_status status = source_open(&catalog->source, path);
  if (!status) status = format_detect(&catalog->format, &catalog->source, path);
  if (!status) status = read_headers(catalog, path, only);
  if (!status && only) status = keep_only(catalog, only);
  return blame_file(status, path);
}

void catalog_close(Catalog *catalog) {
  npz_close(catalog->npz);
  shards_free(&catalog->shards);
  contents_free(&catalog->contents);
  source_close(&catalog->source);
}

Contents *catalog_part(Catalog *catalog, size_t position) {
  if (catalog->format != FORMAT_INDEX) return position == 0 ? &catalog->contents : NULL;
  return position < catalog->shards.count ? &catalog->shards.items[position].contents : NULL;
}

static tycho_status upload_shard(Upload *upload, Shard *shard) {
  TRY(source_reopen(&shard->source, shard->path));
  tycho_status status = upload_file(upload, &shard->source, shard->contents.tensors, shard->contents.count);
  source_close(&shard->source);
  return status;
}

static tycho_status upload_all(Catalog *catalog, Upload *upload) {
  const Contents *own = &catalog->contents;
  if (catalog->format == FORMAT_NPZ) return npz_upload(catalog->npz, upload, own);
  if (catalog->format != FORMAT_INDEX) return upload_file(upload, &catalog->source, own->tensors, own->count);
  const Shards *shards = &catalog->shards;
  for (Shard *shard = shards->items; shard && shard < shards->items + shards->count; shard++) {
    TRY(blame_entry(upload_shard(upload, shard), "shard", shard->name));
  }
  return TYCHO_OK;
}

tycho_status catalog_upload(Catalog *catalog, tycho_stream *stream, tycho_device *device) {
  int64_t total = 0;
  const Contents *part = NULL;
  for (size_t position = 0; (part = catalog_part(catalog, position)); position++) {
    for (size_t i = 0; i < part->count; i++) total += part->tensors[i].nbytes;
  }
  Upload *upload = NULL;
  TRY(upload_open(&upload, stream, device, total, catalog->format == FORMAT_NPZ));
  tycho_status status = upload_all(catalog, upload);
  upload_close(upload);
  return status;
}
