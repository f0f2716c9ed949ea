// Archives. Their tables find a name in constant time, through a JSON object that serves as an index.
#include "io/archive.h"

#include <stdlib.h>
#include <string.h>

#include "core/references.h"
#include "files/text.h"
#include "io/safetensors/safetensors.h"

typedef struct Entry {
  char *name;
  void *value;
} Entry;

typedef struct Table {
  Entry *entries;
  size_t count, capacity;
  Json *positions;
} Table;

struct tycho_archive {
  References references;
  Table arrays, quantized, metadata;
};

static void *table_find(const Table *table, const char *name) {
  const Json *position = json_member(table->positions, name);
  return position ? table->entries[json_object_get_int64(position)].value : NULL;
}

static const char *table_name_at(const Table *table, size_t position) {
  return position < table->count ? table->entries[position].name : NULL;
}

static tycho_status check_utf8(const char *text, const char *what) {
  if (is_utf8(text, strlen(text))) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s '%s' is not valid UTF-8", what, excerpt(text).text);
}

static tycho_status table_add(Table *table, const char *what, const char *name, void *value) {
  TRY(check_utf8(name, what));
  if (table_find(table, name)) return FAIL(ARGUMENT, "%s '%s' is taken", what, excerpt(name).text);
  if (table->count == table->capacity) {
    size_t capacity = 2 * table->capacity + 8;
    Entry *entries = realloc(table->entries, capacity * sizeof *entries);
    if (!entries) return OUT_OF_HOST_MEMORY();
    table->entries = entries;
    table->capacity = capacity;
  }
  char *copy = strdup(name);
  if (!copy || !json_set(table->positions, name, json_object_new_int64((int64_t)table->count))) {
    free(copy);
    return OUT_OF_HOST_MEMORY();
  }
  table->entries[table->count++] = (Entry){copy, value};
  return TYCHO_OK;
}

static void table_free(Table *table) {
  for (size_t i = 0; i < table->count; i++) free(table->entries[i].name);
  free(table->entries);
  json_release(table->positions);
}

static void destroy(tycho_archive *archive) {
  for (size_t i = 0; i < archive->arrays.count; i++) tycho_array_release(archive->arrays.entries[i].value);
  for (size_t i = 0; i < archive->metadata.count; i++) free(archive->metadata.entries[i].value);
  for (size_t i = 0; i < archive->quantized.count; i++)
    tycho_quantized_release(archive->quantized.entries[i].value);
  table_free(&archive->arrays);
  table_free(&archive->quantized);
  table_free(&archive->metadata);
  free(archive);
}

tycho_status tycho_archive_create(tycho_archive **archive) {
  REQUIRE(archive);
  tycho_archive *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  atomic_init(&result->references, 1);
  result->arrays = (Table){.positions = json_object_new_object()};
  result->quantized = (Table){.positions = json_object_new_object()};
  result->metadata = (Table){.positions = json_object_new_object()};
  if (!result->arrays.positions || !result->quantized.positions || !result->metadata.positions) {
    destroy(result);
    return OUT_OF_HOST_MEMORY();
  }
  *archive = result;
  return TYCHO_OK;
}

tycho_archive *tycho_archive_retain(tycho_archive *archive) {
  references_add(&archive->references);
  return archive;
}

void tycho_archive_release(tycho_archive *archive) {
  if (archive && references_drop(&archive->references)) destroy(archive);
}

tycho_status tycho_archive_add(tycho_archive *archive, const char *name, tycho_array *array) {
  REQUIRE(archive);
  REQUIRE(name);
  REQUIRE(array);
  if (strcmp(name, METADATA_KEY) == 0) {
    return FAIL(ARGUMENT, "no array can be named '%s', which safetensors reserves for the metadata", name);
  }
  TRY(table_add(&archive->arrays, "the name", name, array));
  tycho_array_retain(array);
  return TYCHO_OK;
}

tycho_status archive_add_quantized(tycho_archive *archive, const char *name, tycho_quantized *array) {
  TRY(table_add(&archive->quantized, "the name", name, array));
  tycho_quantized_retain(array);
  return TYCHO_OK;
}

tycho_status tycho_archive_add_metadata(tycho_archive *archive, const char *key, const char *value) {
  REQUIRE(archive);
  REQUIRE(key);
  REQUIRE(value);
  TRY(check_utf8(value, "the metadata value"));
  char *copy = strdup(value);
  if (!copy) return OUT_OF_HOST_MEMORY();
  tycho_status status = table_add(&archive->metadata, "the metadata key", key, copy);
  if (status) free(copy);
  return status;
}

tycho_array *tycho_archive_find(const tycho_archive *archive, const char *name) {
  return table_find(&archive->arrays, name);
}

const char *tycho_archive_name_at(const tycho_archive *archive, size_t position) {
  return table_name_at(&archive->arrays, position);
}

tycho_quantized *tycho_archive_find_quantized(const tycho_archive *archive, const char *name) {
  return table_find(&archive->quantized, name);
}

const char *tycho_archive_quantized_name_at(const tycho_archive *archive, size_t position) {
  return table_name_at(&archive->quantized, position);
}

const char *tycho_archive_find_metadata(const tycho_archive *archive, const char *key) {
  return table_find(&archive->metadata, key);
}

const char *tycho_archive_key_at(const tycho_archive *archive, size_t position) {
  return table_name_at(&archive->metadata, position);
}

size_t tycho_archive_count(const tycho_archive *archive) {
  return archive->arrays.count;
}
