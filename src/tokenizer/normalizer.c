// Normal forms. utf8proc decomposes and composes, but the marks are sorted here: its own sort is quadratic.
#include "tokenizer/normalizer.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "tokenizer/late_characters.h"
#include "tokenizer/unicode.h"

enum { LONGEST_DECOMPOSITION = 18, CHARACTER_BITS = 21, POSITION_BITS = 32 };

// Never composes. utf8proc 2.8 takes it for an empty ending of a Hangul syllable, and drops it.
enum { HANGUL_O_YAE = 0x11A7 };

// A sequence of forms is one form: the last, but nothing undoes a compatibility mapping.
tycho_status normalizer_load(Normalizer *normalizer, const Json *settings) {
  if (!settings) return TYCHO_OK;
  const char *type;
  TRY(setting_string(&type, settings, "type"));
  if (strcmp(type, "Sequence") == 0) {
    Json *steps;
    TRY(setting_require(&steps, settings, "normalizers", json_type_array));
    for (size_t i = 0; i < json_length(steps); i++) TRY(normalizer_load(normalizer, json_item(steps, i)));
    return TYCHO_OK;
  }
  if (strcmp(type, "NFC") && strcmp(type, "NFD") && strcmp(type, "NFKC") && strcmp(type, "NFKD")) {
    return refuse_type(type, "NFC, NFD, NFKC, NFKD and Sequence");
  }
  normalizer->decomposes = true;
  normalizer->compatibility |= strchr(type, 'K') != NULL;
  normalizer->composes = strchr(type, 'C') != NULL;
  return TYCHO_OK;
}

static tycho_status decompose(Buffer *characters, Text text, bool compatibility) {
  utf8proc_option_t options = UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0);
  for (size_t position = 0; position < text.length;) {
    TRY(buffer_reserve(characters, LONGEST_DECOMPOSITION * sizeof(int32_t)));
    utf8proc_ssize_t count = utf8proc_decompose_char(next_character(text, &position), buffer_end(characters),
                                                     LONGEST_DECOMPOSITION, options, NULL);
    characters->size += (size_t)count * sizeof(int32_t);
  }
  return TYCHO_OK;
}

static uint64_t combining_class(int32_t character) {
  return (uint64_t)utf8proc_get_property(character)->combining_class;
}

static int compare_keys(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

// By class. A key holds the mark's position too, which keeps the marks of one class in their order.
static tycho_status sort_marks(int32_t *marks, size_t count) {
  uint64_t *keys = malloc(count * sizeof *keys);
  if (!keys) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i < count; i++) {
    keys[i] = (combining_class(marks[i]) << POSITION_BITS | i) << CHARACTER_BITS | (uint64_t)marks[i];
  }
  qsort(keys, count, sizeof *keys, compare_keys);
  for (size_t i = 0; i < count; i++) marks[i] = (int32_t)(keys[i] % (1 << CHARACTER_BITS));
  free(keys);
  return TYCHO_OK;
}

static tycho_status order_marks(int32_t *characters, size_t count) {
  for (size_t start = 0, stop = 0; start < count; start = ++stop) {
    while (stop < count && combining_class(characters[stop])) stop++;
    if (stop - start > 1) TRY(sort_marks(characters + start, stop - start));
  }
  return TYCHO_OK;
}

static tycho_status append_normal(const Normalizer *normalizer, Buffer *result, Buffer *scratch, Text text) {
  scratch->size = 0;
  TRY(decompose(scratch, text, normalizer->compatibility));
  int32_t *characters = scratch->data;
  size_t count = BUFFER_COUNT(scratch, int32_t);
  TRY(order_marks(characters, count));
  if (normalizer->composes) {
    // STABLE heeds Unicode's list of characters that stay decomposed.
    utf8proc_option_t options = UTF8PROC_COMPOSE | UTF8PROC_STABLE;
    count = (size_t)utf8proc_normalize_utf32(characters, (utf8proc_ssize_t)count, options);
  }
  TRY(buffer_reserve(result, 4 * count));
  for (size_t i = 0; i < count; i++)
    result->size += (size_t)utf8proc_encode_char(characters[i], buffer_end(result));
  return TYCHO_OK;
}

static bool is_ascii(Text text, size_t position) {
  return position == text.length || (uint8_t)text.bytes[position] < 0x80;
}

static bool is_inert(int32_t character) {
  return character == HANGUL_O_YAE || is_late_character(character);
}

// Text may be cut before a character that joins nothing on its left. Returns the next such place.
static size_t next_boundary(Text text, size_t stop) {
  for (size_t next = stop; !is_ascii(text, stop) && !is_inert(next_character(text, &next));) stop = next;
  return stop;
}

static tycho_status append_runs(const Normalizer *normalizer, Buffer *result, Buffer *scratch, Text text) {
  for (size_t start = 0, stop = 0; start < text.length; start = stop) {
    // ASCII is normal, unless a mark follows it.
    while (stop < text.length && is_ascii(text, stop) && is_ascii(text, stop + 1)) stop++;
    if (stop > start || is_inert(next_character(text, &stop))) {
      TRY(buffer_append(result, text.bytes + start, stop - start));
    } else {
      stop = next_boundary(text, stop);
      TRY(append_normal(normalizer, result, scratch, text_slice(text, start, stop)));
    }
  }
  return TYCHO_OK;
}

tycho_status normalize(const Normalizer *normalizer, Buffer *storage, Text *text) {
  if (!normalizer->decomposes) return TYCHO_OK;
  Buffer scratch = {0};
  storage->size = 0;
  tycho_status status = append_runs(normalizer, storage, &scratch, *text);
  buffer_free(&scratch);
  *text = buffer_text(storage);
  return status;
}
