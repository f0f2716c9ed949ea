// Reading a shard index and the headers of its shards.
#include "io/shards.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "io/format.h"
#include "io/text.h"

// One line of the index's weight_map.
typedef struct Assignment {
  const char *tensor, *shard;
} Assignment;

static tycho_status read_index(json_t **index, const Source *source) {
  if (source->size > MAX_JSON_BYTES) {
    return FAIL(IO, "the index has %" PRId64 " bytes, and the limit is %d", source->size, MAX_JSON_BYTES);
  }
  return source_read_json_file(index, source, "the index");
}

// Judges the name alone: in the Hugging Face cache every shard is a link to a file elsewhere.
static bool stays_in_folder(const char *name) {
  if (name[0] == '/') return false;
  for (const char *part = name; *part; part += strspn(part, "/")) {
    size_t length = strcspn(part, "/");
    if (length == 2 && strncmp(part, "..", length) == 0) return false;
    part += length;
  }
  return true;
}

static int compare_assignments(const void *left, const void *right) {
  const Assignment *a = left, *b = right;
  int order = strcmp(a->shard, b->shard);
  return order ? order : strcmp(a->tensor, b->tensor);
}

static tycho_status list_assignments(Assignment *assignments, json_t *weight_map) {
  Assignment *next = assignments;
  const char *tensor = NULL;
  json_t *value = NULL;
  json_object_foreach(weight_map, tensor, value) {
    const char *shard = json_string_value(value);
    if (!shard || !shard[0]) {
      return FAIL(IO, "the shard of the tensor '%s' must be a file name", excerpt(tensor).text);
    }
    if (!stays_in_folder(shard)) {
      return FAIL(IO, "the shard '%s' lies outside the index's folder", excerpt(shard).text);
    }
    *next++ = (Assignment){tensor, shard};
  }
  qsort(assignments, (size_t)(next - assignments), sizeof *assignments, compare_assignments);
  return TYCHO_OK;
}

static tycho_status read_header(Shard *shard) {
  TRY(source_open(&shard->source, shard->path));
  Format format = FORMAT_SAFETENSORS;
  tycho_status status = format_detect(&format, &shard->source, shard->path);
  if (!status && format != FORMAT_SAFETENSORS) status = FAIL(IO, "it is not a safetensors file");
  if (!status) status = safetensors_read_header(&shard->contents, &shard->source);
  source_close(&shard->source);
  return status;
}

static void keep_assigned(Shard *shard, const json_t *weight_map) {
  Contents *contents = &shard->contents;
  size_t kept = 0;
  for (size_t i = 0; i < contents->count; i++) {
    const char *owner = json_string_value(json_object_get(weight_map, contents->tensors[i].name));
    if (owner && strcmp(owner, shard->name) == 0) contents->tensors[kept++] = contents->tensors[i];
  }
  contents->count = kept;
}

static tycho_status add_shard(Shard *shard, const char *name, const json_t *weight_map, const char *path) {
  *shard = (Shard){.name = name, .path = path_beside(path, name)};
  if (!shard->path) return OUT_OF_HOST_MEMORY();
  TRY(blame_entry(read_header(shard), "shard", name));
  keep_assigned(shard, weight_map);
  return TYCHO_OK;
}

static tycho_status add_shards(Shards *shards, const Assignment *assignments, const json_t *weight_map,
                               const char *path) {
  Shard *shard = NULL;
  for (const Assignment *next = assignments; next->shard; next++) {
    if (!shard || strcmp(shard->name, next->shard) != 0) {
      shard = &shards->items[shards->count++];
      TRY(add_shard(shard, next->shard, weight_map, path));
    }
    if (!json_object_get(shard->contents.header, next->tensor) || strcmp(next->tensor, METADATA_KEY) == 0) {
      return FAIL(IO, "the shard '%s' lacks the tensor '%s'", excerpt(shard->name).text,
                  excerpt(next->tensor).text);
    }
  }
  return TYCHO_OK;
}

tycho_status shards_read_index(Shards *shards, const Source *source, const char *path) {
  TRY(read_index(&shards->index, source));
  json_t *weight_map = json_object_get(shards->index, "weight_map");
  if (!json_is_object(weight_map)) {
    return FAIL(IO, "it is JSON but not a shard index, which has a 'weight_map' object");
  }
  size_t room = json_object_size(weight_map) + 1;
  shards->items = calloc(room, sizeof *shards->items);
  Assignment *assignments = shards->items ? calloc(room, sizeof *assignments) : NULL;
  if (!assignments) return OUT_OF_HOST_MEMORY();
  tycho_status status = list_assignments(assignments, weight_map);
  if (!status) status = add_shards(shards, assignments, weight_map, path);
  free(assignments);
  return status;
}

void shards_free(Shards *shards) {
  for (Shard *shard = shards->items; shard && shard < shards->items + shards->count; shard++) {
    contents_free(&shard->contents);
    free(shard->path);
  }
  free(shards->items);
  json_decref(shards->index);
}
