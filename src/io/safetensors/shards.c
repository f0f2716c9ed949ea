// Reading a shard index and the headers of its shards.
#include "io/safetensors/shards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files/json.h"
#include "files/text.h"
#include "io/format.h"

// One line of the index's weight_map.
typedef struct Assignment {
  const char *tensor, *shard;
} Assignment;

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

static tycho_status list_assignments(Assignment *assignments, Json *weight_map) {
  Assignment *next = assignments;
  const char *tensor = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(weight_map, tensor, value) {
    const char *shard = json_text(value);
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

// A file has endless names, such as a, ./a and ././a, and its header would be read and kept for each.
static tycho_status claim_file(Json *names_by_file, const Shard *shard) {
  const struct stat *identity = &shard->source.identity;
  char file[40];
  (void)snprintf(file, sizeof file, "%jx %jx", (uintmax_t)identity->st_dev, (uintmax_t)identity->st_ino);
  const char *other = json_text(json_member(names_by_file, file));
  if (other) return FAIL(IO, "it is the same file as the shard '%s'; give it one name", excerpt(other).text);
  return json_set(names_by_file, file, json_object_new_string(shard->name)) ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

static tycho_status read_header(Shard *shard, Json *names_by_file) {
  TRY(source_open(&shard->source, shard->path));
  Format format = FORMAT_SAFETENSORS;
  tycho_status status = claim_file(names_by_file, shard);
  if (!status) status = format_detect(&format, &shard->source, shard->path);
  if (!status && format != FORMAT_SAFETENSORS) status = FAIL(IO, "it is not a safetensors file");
  if (!status) status = safetensors_read_header(&shard->contents, &shard->source);
  source_close(&shard->source);
  return status;
}

static void keep_assigned(Shard *shard, const Json *weight_map) {
  Contents *contents = &shard->contents;
  size_t kept = 0;
  for (size_t i = 0; i < contents->count; i++) {
    const char *owner = json_text(json_member(weight_map, contents->tensors[i].name));
    if (owner && strcmp(owner, shard->name) == 0) {
      contents->tensors[kept++] = contents->tensors[i];
    } else {
      stored_free(&contents->tensors[i]);
    }
  }
  contents->count = kept;
}

static tycho_status add_shards(Shards *shards, const Assignment *assignments, const Json *weight_map,
                               Json *names_by_file, const char *path) {
  Shard *shard = NULL;
  for (const Assignment *next = assignments; next->shard; next++) {
    if (!shard || strcmp(shard->name, next->shard) != 0) {
      shard = &shards->items[shards->count++];
      *shard = (Shard){.path = path_beside(path, next->shard)};
      if (!shard->path) return OUT_OF_HOST_MEMORY();
      shard->name = shard->path + strlen(shard->path) - strlen(next->shard);
      TRY(blame_entry(read_header(shard, names_by_file), "shard", shard->name));
      keep_assigned(shard, weight_map);
    }
    if (!json_member(shard->contents.header, next->tensor) || strcmp(next->tensor, METADATA_KEY) == 0) {
      return FAIL(IO, "the shard '%s' lacks the tensor '%s'", excerpt(shard->name).text,
                  excerpt(next->tensor).text);
    }
  }
  return TYCHO_OK;
}

tycho_status shards_read_index(Shards *shards, const Source *source, const char *path) {
  TRY(source_read_json_file(&shards->index, source, "the index", REFUSE_DUPLICATES));
  Json *weight_map = json_member(shards->index, "weight_map");
  if (!json_is_object(weight_map)) {
    return FAIL(IO, "it is JSON but not a shard index, which has a 'weight_map' object");
  }
  size_t room = json_member_count(weight_map) + 1;
  shards->items = calloc(room, sizeof *shards->items);
  Assignment *assignments = shards->items ? calloc(room, sizeof *assignments) : NULL;
  if (!assignments) return OUT_OF_HOST_MEMORY();
  Json *names_by_file = json_object_new_object();
  tycho_status status = list_assignments(assignments, weight_map);
  if (!status && !names_by_file) status = OUT_OF_HOST_MEMORY();
  if (!status) status = add_shards(shards, assignments, weight_map, names_by_file, path);
  json_release(names_by_file);
  free(assignments);
  return status;
}

void shards_free(Shards *shards) {
  for (Shard *shard = shards->items; shard && shard < shards->items + shards->count; shard++) {
    contents_free(&shard->contents);
    free(shard->path);
  }
  free(shards->items);
  json_release(shards->index);
}
