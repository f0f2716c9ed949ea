// A header does not say how long it is, so it is read as far as the check of its structure gets.
#include "files/gguf_header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "files/text.h"

enum { TYPE_FLOAT32 = 6, TYPE_STRING = 8, TYPE_LIST = 9, TYPE_COUNT = 13 };

// By the file's code. A string has its length first, and a list its items' type and their count.
static const struct {
  GgufKind kind;
  uint8_t least_bytes;
  bool is_signed;
} TYPES[TYPE_COUNT] = {
    {GGUF_INTEGER, 1, false}, {GGUF_INTEGER, 1, true}, {GGUF_INTEGER, 2, false}, {GGUF_INTEGER, 2, true},
    {GGUF_INTEGER, 4, false}, {GGUF_INTEGER, 4, true}, {GGUF_FLOAT, 4, true},    {GGUF_BOOL, 1, false},
    {GGUF_STRING, 8, false},  {GGUF_LIST, 12, false},  {GGUF_INTEGER, 8, false}, {GGUF_INTEGER, 8, true},
    {GGUF_FLOAT, 8, true},
};

static uint64_t take_integer(const char **at, size_t size) {
  uint64_t value = 0;
  memcpy(&value, *at, size);
  *at += size;
  return value;
}

static double to_number(uint64_t bits, uint32_t type) {
  union {
    uint64_t bits;
    float narrow;
    double wide;
  } value = {bits};
  if (TYPES[type].kind == GGUF_FLOAT) return type == TYPE_FLOAT32 ? value.narrow : value.wide;
  uint64_t sign = (uint64_t)1 << (8 * TYPES[type].least_bytes - 1);
  return TYPES[type].is_signed ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
}

// Leaves `*at` behind a number or a string, and at the first item of a list.
static GgufValue take_value(const char **at, uint32_t type) {
  GgufValue value = {.kind = TYPES[type].kind, .type = type};
  if (type != TYPE_STRING && type != TYPE_LIST) {
    value.number = to_number(take_integer(at, TYPES[type].least_bytes), type);
    return value;
  }
  if (type == TYPE_LIST) value.type = (uint32_t)take_integer(at, 4);
  value.length = take_integer(at, 8);
  value.bytes = *at;
  if (type == TYPE_STRING) *at += value.length;
  return value;
}

GgufValue gguf_find(const GgufHeader *header, const char *key) {
  int64_t position = json_natural(json_member(header->keys, key));
  if (position < 0) return (GgufValue){0};
  const char *at = header->bytes + position;
  uint32_t type = (uint32_t)take_integer(&at, 4);
  return take_value(&at, type);
}

// The recursion is as deep as the nesting.
GgufValue gguf_next(GgufValue *list) {
  if (list->kind != GGUF_LIST || !list->length) return (GgufValue){0};
  list->length--;
  GgufValue item = take_value(&list->bytes, list->type), rest = item;
  if (item.kind != GGUF_LIST) return item;
  while (rest.length) gguf_next(&rest);
  list->bytes = rest.bytes;
  return item;
}

tycho_status gguf_integer(int64_t *number, const GgufHeader *header, const char *key, int64_t most) {
  GgufValue value = gguf_find(header, key);
  if (value.kind == GGUF_ABSENT) return TYCHO_OK;
  if (value.kind != GGUF_INTEGER || value.number < 0 || value.number > (double)most)
    return FAIL(IO, "the metadata '%s' must be an integer from 0 to %" PRId64, key, most);
  *number = (int64_t)value.number;
  return TYCHO_OK;
}

// The header's bytes end with a zero, so looking past a string's end is safe.
bool gguf_is_utf8(GgufValue string) {
  size_t at = 0;
  for (int step = 1; step && at < string.length; at += (size_t)step)
    step = (uint8_t)string.bytes[at] < 0x80 ? 1 : utf8_character_length(string.bytes + at);
  return string.kind == GGUF_STRING && at == string.length;
}

bool gguf_is_text(GgufValue string) {
  return gguf_is_utf8(string) && !memchr(string.bytes, 0, string.length);
}

GgufTensor gguf_next_tensor(const GgufHeader *header, size_t *position) {
  const char *at = header->bytes + *position;
  GgufTensor tensor = {.name = take_value(&at, TYPE_STRING)};
  tensor.rank = (uint32_t)take_integer(&at, 4);
  for (uint32_t axis = 0; axis < tensor.rank; axis++) tensor.sizes[axis] = take_integer(&at, 8);
  tensor.type = (uint32_t)take_integer(&at, 4);
  tensor.offset = take_integer(&at, 8);
  *position = (size_t)(at - header->bytes);
  return tensor;
}

// The header's `size` is how far the check has got.
typedef struct Scanner {
  GgufHeader *header;
  const Source *source;
  size_t loaded, item_count;
} Scanner;

// Refuses `count` things of at least `size` bytes that the file or the limit has no room for.
static tycho_status check_room(const Scanner *scanner, uint64_t count, size_t size) {
  size_t at = scanner->header->size;
  if (count > ((uint64_t)scanner->source->size - at) / size) {
    return FAIL(IO, "the file is truncated or damaged: it ends after %" PRId64 " bytes, within its header",
                scanner->source->size);
  }
  if (count <= (GGUF_MAX_BYTES - at) / size) return TYCHO_OK;
  return FAIL(IO, "the header is longer than the limit of %d bytes", GGUF_MAX_BYTES);
}

static tycho_status load_more(Scanner *scanner, uint64_t size) {
  enum { READ_AHEAD = 1 << 19 };
  TRY(check_room(scanner, size, 1));
  GgufHeader *header = scanner->header;
  size_t end = header->size + size + READ_AHEAD;
  if (end > GGUF_MAX_BYTES) end = GGUF_MAX_BYTES;
  if (end > (size_t)scanner->source->size) end = (size_t)scanner->source->size;
  char *bytes = realloc(header->bytes, end + 1);
  if (!bytes) return OUT_OF_HOST_MEMORY();
  header->bytes = bytes;
  bytes[end] = 0;
  TRY(source_read(scanner->source, bytes + scanner->loaded, (int64_t)scanner->loaded, end - scanner->loaded));
  scanner->loaded = end;
  return TYCHO_OK;
}

static tycho_status skip(Scanner *scanner, uint64_t size) {
  if (size > scanner->loaded - scanner->header->size) TRY(load_more(scanner, size));
  scanner->header->size += size;
  return TYCHO_OK;
}

static tycho_status scan_integer(Scanner *scanner, uint64_t *value, size_t size) {
  TRY(skip(scanner, size));
  const char *at = scanner->header->bytes + scanner->header->size - size;
  *value = take_integer(&at, size);
  return TYCHO_OK;
}

// Checks `count` values of one type, of which the code comes first. A list's count follows that code.
static tycho_status scan_values(Scanner *scanner, int depth) {
  uint64_t type = 0, count = 1, length = 0;
  TRY(scan_integer(scanner, &type, 4));
  if (type >= TYPE_COUNT) return FAIL(IO, "%" PRIu64 " is no type of value", type);
  if (depth > GGUF_MAX_DEPTH) return FAIL(IO, "its lists nest more than %d levels deep", GGUF_MAX_DEPTH);
  if (depth) TRY(scan_integer(scanner, &count, 8));
  TRY(check_room(scanner, count, TYPES[type].least_bytes));
  scanner->item_count += depth ? count : 0;
  if (scanner->item_count > GGUF_MAX_ITEMS)
    return FAIL(IO, "the lists of the metadata have more than the limit of %d items", GGUF_MAX_ITEMS);
  if (type != TYPE_STRING && type != TYPE_LIST) return skip(scanner, count * TYPES[type].least_bytes);
  for (uint64_t i = 0; i < count; i++) {
    TRY(type == TYPE_LIST ? scan_values(scanner, depth + 1) : scan_integer(scanner, &length, 8));
    TRY(skip(scanner, length));
  }
  return TYCHO_OK;
}

// Gives a copy, which the caller frees.
static tycho_status scan_name(Scanner *scanner, char **name, const char *what) {
  uint64_t length = 0;
  TRY(scan_integer(scanner, &length, 8));
  if (length > GGUF_MAX_NAME)
    return FAIL(IO, "%s has %" PRIu64 " bytes, and the limit is %d", what, length, GGUF_MAX_NAME);
  TRY(skip(scanner, length));
  const char *bytes = scanner->header->bytes + scanner->header->size - length;
  if (!gguf_is_text((GgufValue){.kind = GGUF_STRING, .bytes = bytes, .length = length}))
    return FAIL(IO, "%s is not UTF-8 without zero bytes", what);
  *name = strndup(bytes, length);
  return *name ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

static tycho_status scan_metadata(Scanner *scanner, const char *key) {
  GgufHeader *header = scanner->header;
  if (json_has(header->keys, key)) return FAIL(IO, "the file has it twice");
  if (!json_set(header->keys, key, json_object_new_int64((int64_t)header->size))) return OUT_OF_HOST_MEMORY();
  return scan_values(scanner, 0);
}

static tycho_status scan_tensor(Scanner *scanner) {
  uint64_t rank = 0;
  TRY(scan_integer(scanner, &rank, 4));
  if (rank > GGUF_MAX_RANK)
    return FAIL(IO, "it has %" PRIu64 " dimensions, and GGUF allows %d", rank, GGUF_MAX_RANK);
  return skip(scanner, 8 * rank + 4 + 8);
}

static tycho_status scan_entries(Scanner *scanner, uint64_t count, bool are_tensors) {
  for (uint64_t i = 0; i < count; i++) {
    char *name = NULL;
    TRY(scan_name(scanner, &name, are_tensors ? "the name of a tensor" : "a key of the metadata"));
    tycho_status status = are_tensors ? blame_entry(scan_tensor(scanner), "tensor", name)
                                      : blame_entry(scan_metadata(scanner, name), "metadata", name);
    free(name);
    TRY(status);
  }
  return TYCHO_OK;
}

static tycho_status scan_version(Scanner *scanner) {
  uint64_t version = 0;
  TRY(skip(scanner, sizeof GGUF_MAGIC - 1));
  TRY(scan_integer(scanner, &version, 4));
  if (version == 2 || version == 3) return TYCHO_OK;
  if (version && !(version & 0xFFFFFF))
    return FAIL(IO, "it is a big-endian GGUF file; get a little-endian one");
  return FAIL(IO, "it is GGUF of version %" PRIu64 ", and Tycho reads versions 2 and 3", version);
}

static tycho_status scan_count(Scanner *scanner, uint64_t *count, const char *what, int limit) {
  TRY(scan_integer(scanner, count, 8));
  if (*count <= (uint64_t)limit) return TYCHO_OK;
  return FAIL(IO, "the header claims %" PRIu64 " %s, and the limit is %d", *count, what, limit);
}

static bool is_gguf(const Source *source) {
  char magic[sizeof GGUF_MAGIC - 1];
  return source->size >= (int64_t)sizeof magic && source_try_read(source, magic, 0, sizeof magic) == 0 &&
         memcmp(magic, GGUF_MAGIC, sizeof magic) == 0;
}

bool is_gguf_file(const char *path) {
  Source source;
  bool result = source_open(&source, path) == TYCHO_OK && is_gguf(&source);
  source_close(&source);
  return result;
}

tycho_status gguf_header_read(GgufHeader *header, const Source *source) {
  if (!is_gguf(source)) return FAIL(IO, "it is not a GGUF file");
  Scanner scanner = {.header = header, .source = source};
  uint64_t tensor_count = 0, key_count = 0;
  TRY(scan_version(&scanner));
  TRY(scan_count(&scanner, &tensor_count, "tensors", GGUF_MAX_TENSORS));
  TRY(scan_count(&scanner, &key_count, "keys of metadata", GGUF_MAX_KEYS));
  header->keys = json_object_new_object();
  if (!header->keys) return OUT_OF_HOST_MEMORY();
  TRY(scan_entries(&scanner, key_count, false));
  header->tensor_count = tensor_count;
  header->tensors_position = header->size;
  return scan_entries(&scanner, tensor_count, true);
}

tycho_status gguf_header_read_file(GgufHeader *header, const char *path) {
  Source source = {0};
  tycho_status status = source_open(&source, path);
  if (!status) status = gguf_header_read(header, &source);
  source_close(&source);
  return blame_file(status, path);
}

void gguf_header_free(GgufHeader *header) {
  free(header->bytes);
  json_release(header->keys);
  *header = (GgufHeader){0};
}
