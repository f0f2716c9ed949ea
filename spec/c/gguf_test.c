// GGUF files through the C API.
#include <string.h>
#include <unistd.h>

#include "check.h"

#define FAILS(call, kind, cause) CHECK((call) == TYCHO_ERROR_##kind && strstr(tycho_error_message(), cause))

static void put(FILE *file, uint64_t value, size_t size) {
  CHECK(fwrite(&value, size, 1, file) == 1);
}

// A name of one letter.
static void put_name(FILE *file, char letter) {
  put(file, 1, 8);
  put(file, (uint64_t)letter, 1);
}

static void put_tensor(FILE *file, char name, uint64_t size, uint64_t type, uint64_t offset) {
  put_name(file, name);
  put(file, 1, 4);
  put(file, size, 8);
  put(file, type, 4);
  put(file, offset, 8);
}

// The key n is the int8 -3, the tensor p is the int8 7, and q is a block of Q8_0 with the values 0, 0.5, 1...
static void write_sample(FILE *file) {
  CHECK(fputs("GGUF", file) >= 0);
  put(file, 3, 4);
  put(file, 2, 8);
  put(file, 1, 8);
  put_name(file, 'n');
  put(file, 1, 4);
  put(file, 0xFD, 1);
  put_tensor(file, 'p', 1, 24, 0);
  put_tensor(file, 'q', 32, 8, 32);
  CHECK(fseek(file, 128, SEEK_SET) == 0);
  put(file, 7, 1);
  CHECK(fseek(file, 160, SEEK_SET) == 0);
  put(file, 0x3800, 2);
  for (uint64_t code = 0; code < 32; code++) put(file, code, 1);
  CHECK(fclose(file) == 0);
}

static void check_quantized(const tycho_archive *archive) {
  CHECK(strcmp(tycho_archive_quantized_name_at(archive, 0), "q") == 0);
  CHECK(!tycho_archive_quantized_name_at(archive, 1) && !tycho_archive_find(archive, "q"));
  tycho_array *array = NULL;
  OK(tycho_quantized_dequantize(NULL, &array, tycho_archive_find_quantized(archive, "q"), TYCHO_DTYPE_NONE));
  float values[32];
  OK(tycho_array_read(NULL, values, sizeof values, array));
  for (int i = 0; i < 32; i++) CHECK(values[i] == 0.5F * (float)i);
  tycho_array_release(array);
}

static void loads(const char *path) {
  tycho_archive *archive = NULL;
  OK(tycho_archive_load(NULL, &archive, path, NULL));
  CHECK(tycho_archive_count(archive) == 1 && strcmp(tycho_archive_find_metadata(archive, "n"), "-3") == 0);
  check_quantized(archive);
  FAILS(tycho_archive_save(NULL, "never.safetensors", archive, NULL), ARGUMENT, "'q' is quantised");
  tycho_archive_release(archive);

  tycho_load_options options = {.names = (const char *[]){"q", NULL}, .name_count = 1};
  OK(tycho_archive_load(NULL, &archive, path, &options));
  CHECK(tycho_archive_count(archive) == 0);
  check_quantized(archive);
  tycho_archive_release(archive);

  tycho_array *array = NULL;
  FAILS(tycho_array_load(NULL, &array, path, &options), ARGUMENT, "names pick an archive");
  FAILS(tycho_array_load(NULL, &array, path, &(tycho_load_options){.name = "q"}), IO,
        "load it into an archive");
  options.name_count = 2;
  FAILS(tycho_archive_load(NULL, &archive, path, &options), ARGUMENT, "NULL");
}

int main(void) {
  char path[] = "/tmp/tycho-gguf-XXXXXX";
  default_device();
  FILE *file = fdopen(mkstemp(path), "wb");
  CHECK(file);
  write_sample(file);
  loads(path);
  tycho_file_entry *entries = NULL;
  size_t count = 0;
  OK(tycho_file_list_arrays(&entries, &count, path));
  CHECK(count == 2 && !entries[0].quantization && strcmp(entries[1].quantization, "Q8_0") == 0);
  free(entries);
  CHECK(unlink(path) == 0);
  return 0;
}
