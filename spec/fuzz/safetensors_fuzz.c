// The header of a .safetensors file. It is accepted exactly if a plain reading of the format's rules finds it
// valid, and each tensor then lies where its entry says.
#include "harness.h"
#include "io/safetensors/safetensors.h"

enum { LENGTH_BYTES = 8 };

static int element_size(const char *code) {
  static const struct {
    const char *code;
    int size;
  } CODES[] = {{"BOOL", 1}, {"U8", 1},  {"I8", 1},  {"F8_E4M3", 1}, {"F8_E5M2", 1},
               {"U16", 2},  {"I16", 2}, {"F16", 2}, {"BF16", 2},    {"U32", 4},
               {"I32", 4},  {"F32", 4}, {"U64", 8}, {"I64", 8},     {"F64", 8}};
  for (size_t i = 0; i < sizeof CODES / sizeof *CODES; i++) {
    if (strcmp(code, CODES[i].code) == 0) return CODES[i].size;
  }
  return 0;
}

typedef struct Entry {
  int64_t begin, end;
  const char *code;
  Json *shape;
  bool loadable;
} Entry;

static bool read_range(int64_t *begin, int64_t *end, const Json *value) {
  const Json *range = json_member(value, "data_offsets");
  *begin = json_natural(json_item(range, 0));
  *end = json_natural(json_item(range, 1));
  return json_length(range) == 2 && *begin >= 0 && *end >= *begin;
}

static bool read_entry(Entry *entry, Json *value) {
  entry->code = json_text(json_member(value, "dtype"));
  entry->shape = json_member(value, "shape");
  if (!entry->code || !read_range(&entry->begin, &entry->end, value)) return false;
  if (!json_is_array(entry->shape)) return false;
  double bytes = element_size(entry->code), occupied = 1;  // exact below the limit of 2^53
  for (size_t axis = 0; axis < json_length(entry->shape); axis++) {
    int64_t dim = json_natural(json_item(entry->shape, axis));
    if (dim < 0) return false;
    if (dim) bytes *= (double)dim;
    if (!dim) occupied = 0;
  }
  entry->loadable = bytes > 0 && json_length(entry->shape) <= 8;
  if (!entry->loadable) return true;
  if (bytes >= 0x1p53) return false;
  return entry->end - entry->begin == (int64_t)(bytes * occupied);
}

static bool is_valid_metadata(Json *metadata) {
  const char *key = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(metadata, key, value) {
    if (!json_text(value)) return false;
  }
  return !metadata || json_is_object(metadata);
}

// The size of the data that a valid header describes, or -1. Tensors that share no byte, and add up to the
// highest end, leave no hole.
static int64_t judge(Json *header) {
  if (!json_is_object(header) || !is_valid_metadata(json_member(header, "__metadata__"))) return -1;
  Entry *entries = calloc(json_member_count(header) + 1, sizeof *entries), *next = entries;
  int64_t total = 0, highest = 0;
  bool valid = true;
  const char *name = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(header, name, value) {
    if (strcmp(name, "__metadata__") == 0) continue;
    valid = read_entry(next, value);
    for (const Entry *other = entries; valid && other < next; other++)
      valid = other->end <= next->begin || next->end <= other->begin;
    if (!valid) break;
    total += next->end - next->begin;
    if (next->end > highest) highest = next->end;
    next++;
  }
  free(entries);
  return valid && total == highest && total <= (int64_t)1 << 55 ? total : -1;
}

static void check_tensors(const Contents *contents, Json *header, int64_t start) {
  HOLDS(contents->count == json_member_count(header) - json_has(header, "__metadata__"));
  for (size_t i = 0; i < contents->count; i++) {
    const Stored *tensor = &contents->tensors[i];
    Entry entry;
    HOLDS(read_entry(&entry, json_member(header, tensor->name)));
    HOLDS(tensor->offset == start + entry.begin && tensor->nbytes == entry.end - entry.begin);
    HOLDS(i == 0 || tensor->offset == tensor[-1].offset + tensor[-1].nbytes);
    HOLDS(entry.loadable == !tensor->problem);
    if (tensor->problem) continue;
    HOLDS(tycho_dtype_size(tensor->dtype) == (size_t)element_size(entry.code));
    HOLDS((size_t)tensor->shape.rank == json_length(entry.shape));
    for (int axis = 0; axis < tensor->shape.rank; axis++)
      HOLDS(tensor->shape.dims[axis] == json_object_get_int64(json_item(entry.shape, (size_t)axis)));
  }
}

static void check_file(Image image, Json *header, int64_t start, bool valid) {
  Source source = source_of(&image);
  Contents contents = {0};
  HOLDS(accepted(safetensors_read_header(&contents, &source), TYCHO_ERROR_IO) == valid);
  if (valid) check_tensors(&contents, header, start);
  contents_free(&contents);
}

typedef struct Guesses {
  int64_t total, highest;
} Guesses;

// By the offsets alone, whether the header is valid or not.
static Guesses guess_sizes(Json *header) {
  Guesses guesses = {0};
  const char *name = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(header, name, value) {
    int64_t begin = 0, end = 0, most = (int64_t)1 << 55;
    if (!read_range(&begin, &end, value) || end > most) continue;
    guesses.total += end - begin;
    if (end > guesses.highest) guesses.highest = end;
  }
  return guesses;
}

// 0 if the header is not all there.
static uint64_t header_length(const uint8_t *data, size_t size) {
  uint64_t length = 0;
  if (size >= LENGTH_BYTES) memcpy(&length, data, LENGTH_BYTES);
  return length <= size - LENGTH_BYTES ? length : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  uint64_t length = header_length(data, size);
  Json *header = length ? parse_json(data + LENGTH_BYTES, length, REFUSE_DUPLICATES) : NULL;
  int64_t start = LENGTH_BYTES + (int64_t)length, needed = judge(header);
  check_file((Image){data, size, (int64_t)size}, header, start,
             needed >= 0 && (int64_t)size == start + needed);
  // Again with the sizes of data that could pass for right.
  Guesses guesses = guess_sizes(header);
  int64_t sizes[] = {guesses.total, guesses.highest - 1, guesses.highest, guesses.highest + 1};
  for (size_t i = 0; header && i < sizeof sizes / sizeof *sizes; i++)
    check_file((Image){data, size, start + sizes[i]}, header, start, needed >= 0 && sizes[i] == needed);
  json_release(header);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  uint64_t length = header_length(data, size);
  if (!length || capacity < size || seed % 16 == 0) return LLVMFuzzerMutate(data, size, capacity);
  length = mutate_json(data + LENGTH_BYTES, length, capacity - LENGTH_BYTES, seed);
  memcpy(data, &length, LENGTH_BYTES);
  return LENGTH_BYTES + length;
}
