// Listing a file, loading it whole and loading one array by name, which must all agree.
#include "load_checks.h"

#include "base/shape.h"
#include "tycho/tycho.h"

static size_t check_array(const tycho_array *array, const tycho_file_entry *entry) {
  HOLDS(array && !entry->problem);
  HOLDS(tycho_array_dtype(array) == entry->dtype && shape_equal(tycho_array_shape(array), &entry->shape));
  return tycho_array_nbytes(array);
}

static void check_by_name(const char *path, const tycho_file_entry *entry, const tycho_array *expected) {
  tycho_array *array = NULL;
  OK(tycho_array_load(NULL, &array, path, &(tycho_load_options){.name = entry->name}));
  size_t size = check_array(array, entry);
  char *bytes = malloc(2 * size + 1);
  OK(tycho_array_read(NULL, bytes, size, array));
  OK(tycho_array_read(NULL, bytes + size, size, expected));
  HOLDS(memcmp(bytes, bytes + size, size) == 0);
  free(bytes);
  tycho_array_release(array);
}

int64_t check_loading(const char *path, size_t most_bytes) {
  tycho_file_entry *entries = NULL;
  tycho_array *array = NULL;
  tycho_archive *archive = NULL;
  size_t count = 0, bytes = 0;
  bool listed = accepted(tycho_file_list_arrays(&entries, &count, path), TYCHO_ERROR_IO);
  bool loaded = accepted(tycho_file_load(NULL, &array, &archive, path, NULL), TYCHO_ERROR_IO);
  HOLDS(!loaded || (listed && count == (array ? 1 : tycho_archive_count(archive))));
  for (size_t i = 0; loaded && i < count; i++)
    bytes += check_array(array ? array : tycho_archive_find(archive, entries[i].name), &entries[i]);
  HOLDS(bytes <= most_bytes);
  if (archive && count)
    check_by_name(path, &entries[count - 1], tycho_archive_find(archive, entries[count - 1].name));
  free(entries);
  tycho_array_release(array);
  tycho_archive_release(archive);

  tycho_device *device = NULL;
  OK(tycho_device_find(&device, NULL));
  tycho_memory_stats stats = tycho_memory_get_stats(device, TYCHO_SPACE_DEVICE);
  HOLDS(stats.live_objects == 0 && stats.in_use == 0);
  return loaded ? (int64_t)count : -1;
}
