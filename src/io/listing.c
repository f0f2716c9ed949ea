// Listing a file's arrays without loading them.
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "io/catalog.h"
#include "io/gguf/blocks.h"

static size_t size_of(const char *text) {
  return text ? strlen(text) + 1 : 0;
}

static const char *append(char **end, const char *text) {
  char *copy = *end;
  *end += size_of(text);
  return text ? memcpy(copy, text, size_of(text)) : NULL;
}

// The texts follow the entries in one block.
static tycho_status copy_entries(tycho_file_entry **entries, size_t *count, Catalog *catalog) {
  size_t total = 0, text_size = 0;
  const Contents *part = NULL;
  for (size_t position = 0; (part = catalog_part(catalog, position)); position++) {
    for (size_t i = 0; i < part->count; i++, total++)
      text_size += size_of(part->tensors[i].name) + size_of(part->tensors[i].problem);
  }
  tycho_file_entry *next = malloc(total * sizeof *next + text_size + 1);
  if (!next) return OUT_OF_HOST_MEMORY();
  *entries = next;
  *count = total;
  char *text = (char *)(next + total);
  for (size_t position = 0; (part = catalog_part(catalog, position)); position++) {
    for (size_t i = 0; i < part->count; i++) {
      const Stored *stored = &part->tensors[i];
      *next = (tycho_file_entry){
          .name = append(&text, stored->name), .dtype = stored->dtype, .shape = stored->shape};
      if (stored->blocks) next->dtype = TYCHO_FLOAT32, next->quantization = blocks_name(stored->blocks);
      next++->problem = append(&text, stored->problem);
    }
  }
  return TYCHO_OK;
}

tycho_status tycho_file_list_arrays(tycho_file_entry **entries, size_t *count, const char *path) {
  REQUIRE(entries);
  REQUIRE(count);
  REQUIRE(path);
  Catalog catalog = {0};
  tycho_status status = catalog_open(&catalog, path);
  if (!status) status = copy_entries(entries, count, &catalog);
  catalog_close(&catalog);
  return status;
}
