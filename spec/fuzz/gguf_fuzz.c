// A GGUF file, as tensors and as a tokenizer. Listing and loading agree, and a file holds no more values than
// it has bits for. A tokenizer encodes as it must, and so does the tokenizer.json that it is saved as.
#include "base/shape.h"
#include "tokenizer/gguf/translation.h"
#include "tokenizer_checks.h"
#include "tycho/tycho.h"

static const char SAMPLE[] = " They're  at the st\u00E4rs 123\n<s>ab<|end|> \u2581a";

// Returns the number of values.
static int64_t check_tensor(const tycho_archive *archive, const tycho_file_entry *entry) {
  const tycho_quantized *quantized = tycho_archive_find_quantized(archive, entry->name);
  tycho_array *array = tycho_archive_find(archive, entry->name);
  HOLDS(!entry->problem && !quantized == !entry->quantization && !quantized != !array);
  if (quantized) OK(tycho_quantized_dequantize(NULL, &array, quantized, TYCHO_DTYPE_NONE));
  HOLDS(tycho_array_dtype(array) == entry->dtype && shape_equal(tycho_array_shape(array), &entry->shape));
  OK(tycho_array_synchronize(array));
  if (quantized) tycho_array_release(array);
  return shape_count(&entry->shape);
}

static void check_tensors(const char *path, size_t size) {
  tycho_file_entry *entries = NULL;
  tycho_archive *archive = NULL;
  size_t count = 0;
  bool loadable = accepted(tycho_file_list_arrays(&entries, &count, path), TYCHO_ERROR_IO);
  for (size_t i = 0; i < count; i++) loadable &= !entries[i].problem;
  HOLDS(accepted(tycho_archive_load(NULL, &archive, path, NULL), TYCHO_ERROR_IO) == loadable);
  int64_t values = 0;
  for (size_t i = 0; loadable && i < count; i++) values += check_tensor(archive, &entries[i]);
  HOLDS(values <= 2 * (int64_t)size);
  free(entries);
  tycho_archive_release(archive);
}

static void check_tokenizer(const char *path) {
  Tokenizer *tokenizer = NULL, *saved = NULL;
  if (!accepted(tokenizer_load(&tokenizer, path), TYCHO_ERROR_IO)) return;
  Translation translation = {0};
  OK(gguf_translate(&translation, path, true));
  OK(tokenizer_parse(&saved, buffer_text(&translation.text), "saved", NULL));
  HOLDS(saved->vocabulary.count == tokenizer->vocabulary.count);
  check_encoding(tokenizer, text_of(SAMPLE));
  check_encoding(saved, text_of(SAMPLE));
  translation_free(&translation);
  tokenizer_release(saved);
  tokenizer_release(tokenizer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 8 || memcmp(data, GGUF_MAGIC, 4) != 0 || !data[4]) return -1;
  const char *path = memory_file(data, size);
  check_tensors(path, size);
  check_tokenizer(path);
  return 0;
}
