// Reading and writing the header of a .safetensors file.
#include "io/safetensors/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "files/json.h"
#include "files/text.h"

enum { LENGTH_BYTES = 8, HEADER_ALIGNMENT = 8 };

// In the order of the reference writer. Wider types come first, so every tensor is aligned.
static const struct {
  tycho_dtype dtype;
  const char *code;
} DTYPES[] = {
    {TYCHO_UINT64, "U64"},
    {TYCHO_INT64, "I64"},
    {TYCHO_FLOAT64, "F64"},
    {TYCHO_FLOAT32, "F32"},
    {TYCHO_UINT32, "U32"},
    {TYCHO_INT32, "I32"},
    {TYCHO_BFLOAT16, "BF16"},
    {TYCHO_FLOAT16, "F16"},
    {TYCHO_UINT16, "U16"},
    {TYCHO_INT16, "I16"},
    {TYCHO_FLOAT8_E4M3, "F8_E4M3"},
    {TYCHO_FLOAT8_E5M2, "F8_E5M2"},
    {TYCHO_INT8, "I8"},
    {TYCHO_UINT8, "U8"},
    {TYCHO_BOOL, "BOOL"},
};

enum { DTYPE_COUNT = sizeof DTYPES / sizeof *DTYPES };

static tycho_status read_dtype(Stored *tensor, const json_t *entry) {
  const char *code = json_string_value(json_object_get(entry, "dtype"));
  if (!code) return FAIL(IO, "'dtype' must be a string");
  for (int i = 0; i < DTYPE_COUNT; i++) {
    if (strcmp(code, DTYPES[i].code) != 0) continue;
    tensor->dtype = DTYPES[i].dtype;
    return TYCHO_OK;
  }
  return FAIL(IO, "Tycho has no dtype for '%s'", excerpt(code).text);
}

// Whether `list` holds exactly `count` integers of 0 or more.
static bool read_sizes(int64_t *sizes, size_t count, const json_t *list) {
  if (!json_is_array(list) || json_array_size(list) != count) return false;
  for (size_t i = 0; i < count; i++) {
    const json_t *size = json_array_get(list, i);
    sizes[i] = json_integer_value(size);
    if (!json_is_integer(size) || sizes[i] < 0) return false;
  }
  return true;
}

static tycho_status read_shape(Stored *tensor, const json_t *entry) {
  const json_t *dims = json_object_get(entry, "shape");
  size_t rank = json_array_size(dims);
  if (rank > TYCHO_MAX_RANK) {
    return FAIL(IO, "the shape has %zu dimensions, and an array has at most %d", rank, TYCHO_MAX_RANK);
  }
  tensor->shape.rank = (int)rank;
  if (!read_sizes(tensor->shape.dims, rank, dims)) {
    return FAIL(IO, "'shape' must be a list of integers of 0 or more");
  }
  return stored_measure(tensor);
}

// Leaves the offset counting from the start of the data.
static tycho_status read_tensor(Stored *tensor, const json_t *entry) {
  if (!json_is_object(entry)) return FAIL(IO, "its entry must be a JSON object");
  TRY(read_dtype(tensor, entry));
  TRY(read_shape(tensor, entry));
  int64_t range[2];
  if (!read_sizes(range, 2, json_object_get(entry, "data_offsets"))) {
    return FAIL(IO, "'data_offsets' must be two integers of 0 or more");
  }
  if (range[0] > range[1]) {
    return FAIL(IO, "its offsets [%" PRId64 ", %" PRId64 "] are reversed", range[0], range[1]);
  }
  if (range[1] - range[0] != tensor->nbytes) {
    return FAIL(IO, "%s %s needs %" PRId64 " bytes, but its offsets span %" PRId64,
                tycho_dtype_name(tensor->dtype), shape_text(&tensor->shape).text, tensor->nbytes,
                range[1] - range[0]);
  }
  tensor->offset = range[0];
  return TYCHO_OK;
}

static tycho_status check_metadata(json_t *metadata) {
  if (!json_is_object(metadata) && !json_is_null(metadata)) {
    return FAIL(IO, "'" METADATA_KEY "' must be a JSON object of strings");
  }
  const char *key = NULL;
  json_t *value = NULL;
  json_object_foreach(metadata, key, value) {
    if (!json_is_string(value)) return FAIL(IO, "the metadata '%s' must be a string", excerpt(key).text);
  }
  return TYCHO_OK;
}

// An empty tensor goes before the one that starts at the same place.
static int compare_ranges(const void *left, const void *right) {
  const Stored *a = left, *b = right;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  if (a->nbytes != b->nbytes) return a->nbytes < b->nbytes ? -1 : 1;
  return strcmp(a->name, b->name);
}

// Makes the offsets count from the start of the file.
static tycho_status place_tensors(Contents *contents, int64_t start, int64_t available) {
  qsort(contents->tensors, contents->count, sizeof *contents->tensors, compare_ranges);
  int64_t end = 0;
  for (Stored *tensor = contents->tensors; tensor < contents->tensors + contents->count; tensor++) {
    if (tensor->offset < end) {
      return FAIL(IO, "the tensors '%s' and '%s' overlap", excerpt(tensor[-1].name).text,
                  excerpt(tensor->name).text);
    }
    if (tensor->offset > end) {
      return FAIL(IO, "the data has a hole of %" PRId64 " bytes before the tensor '%s'", tensor->offset - end,
                  excerpt(tensor->name).text);
    }
    end += tensor->nbytes;
    if (end > available) {
      return FAIL(IO,
                  "the file is truncated: the tensor '%s' ends at byte %" PRId64
                  " of the data, which has only %" PRId64,
                  excerpt(tensor->name).text, end, available);
    }
    tensor->offset += start;
  }
  if (end == available) return TYCHO_OK;
  return FAIL(IO, "the file has %" PRId64 " trailing bytes that belong to no tensor", available - end);
}

static tycho_status read_length(int64_t *length, const Source *source) {
  int64_t available = source->size - LENGTH_BYTES;
  if (available < 0) {
    return FAIL(IO, "the file is truncated: it ends after %" PRId64 " bytes, before its header",
                source->size);
  }
  uint64_t claimed = 0;
  TRY(source_read(source, &claimed, 0, LENGTH_BYTES));
  if (claimed > MAX_JSON_BYTES) {
    return FAIL(IO, "it is not a safetensors file: the header claims %" PRIu64 " bytes, and the limit is %d",
                claimed, MAX_JSON_BYTES);
  }
  *length = (int64_t)claimed;
  if (*length <= available) return TYCHO_OK;
  return FAIL(IO, "the file is truncated: its header needs %" PRId64 " bytes, and %" PRId64 " are there",
              *length, available);
}

tycho_status safetensors_read_header(Contents *contents, const Source *source) {
  int64_t length = 0;
  TRY(read_length(&length, source));
  TRY(source_read_json(&contents->header, source, LENGTH_BYTES, length, "the header",
                       JSON_REJECT_DUPLICATES));
  contents->tensors = calloc(json_object_size(contents->header) + 1, sizeof *contents->tensors);
  if (!contents->tensors) return OUT_OF_HOST_MEMORY();
  const char *name = NULL;
  json_t *entry = NULL;
  json_object_foreach(contents->header, name, entry) {
    if (strcmp(name, METADATA_KEY) == 0) {
      TRY(check_metadata(entry));
      continue;
    }
    Stored *tensor = &contents->tensors[contents->count++];
    tensor->name = name;
    TRY(blame_entry(read_tensor(tensor, entry), "tensor", name));
  }
  return place_tensors(contents, LENGTH_BYTES + length, source->size - LENGTH_BYTES - length);
}

// An array or a piece of metadata, to be sorted.
typedef struct Item {
  int dtype_position;
  const char *name;
} Item;

static int compare_items(const void *left, const void *right) {
  const Item *a = left, *b = right;
  int order = a->dtype_position - b->dtype_position;
  return order ? order : strcmp(a->name, b->name);
}

static int position_of(tycho_dtype dtype) {
  int position = 0;
  while (position < DTYPE_COUNT - 1 && DTYPES[position].dtype != dtype) position++;
  return position;
}

// The functions that build JSON return whether there was memory for it.
static bool describe_metadata(json_t *header, const tycho_archive *archive) {
  size_t count = 0;
  while (tycho_archive_key_at(archive, count)) count++;
  if (count == 0) return true;
  json_t *metadata = json_object();
  if (json_object_set_new(header, METADATA_KEY, metadata)) return false;
  Item *items = malloc(count * sizeof *items);
  if (!items) return false;
  for (size_t i = 0; i < count; i++) items[i] = (Item){.name = tycho_archive_key_at(archive, i)};
  qsort(items, count, sizeof *items, compare_items);
  bool built = true;
  for (size_t i = 0; built && i < count; i++) {
    const char *key = items[i].name;
    built = !json_object_set_new(metadata, key, json_string(tycho_archive_find_metadata(archive, key)));
  }
  free(items);
  return built;
}

static json_t *describe_shape(const tycho_shape *shape) {
  json_t *dims = json_array();
  for (int axis = 0; axis < shape->rank; axis++) {
    if (!json_array_append_new(dims, json_integer(shape->dims[axis]))) continue;
    json_decref(dims);
    return NULL;
  }
  return dims;
}

static bool describe_arrays(json_t *header, Outline *outline, const tycho_archive *archive) {
  size_t count = tycho_archive_count(archive);
  outline->arrays = calloc(count + 1, sizeof(void *));
  Item *items = outline->arrays ? calloc(count + 1, sizeof *items) : NULL;
  if (!items) return false;
  for (size_t i = 0; i < count; i++) {
    const char *name = tycho_archive_name_at(archive, i);
    items[i] = (Item){position_of(tycho_array_dtype(tycho_archive_find(archive, name))), name};
  }
  qsort(items, count, sizeof *items, compare_items);
  bool built = true;
  json_int_t end = 0;
  for (size_t i = 0; built && i < count; i++) {
    const tycho_array *array = outline->arrays[i] = tycho_archive_find(archive, items[i].name);
    json_int_t begin = end;
    end += (json_int_t)tycho_array_nbytes(array);
    json_t *entry = json_pack("{s:s, s:o, s:[I, I]}", "dtype", DTYPES[items[i].dtype_position].code, "shape",
                              describe_shape(tycho_array_shape(array)), "data_offsets", begin, end);
    built = !json_object_set_new(header, items[i].name, entry);
  }
  free(items);
  return built;
}

static tycho_status print_header(Outline *outline, const json_t *header) {
  size_t used = json_dumpb(header, NULL, 0, JSON_COMPACT);
  uint64_t length = (used + HEADER_ALIGNMENT - 1) / HEADER_ALIGNMENT * HEADER_ALIGNMENT;
  if (length > MAX_JSON_BYTES) {
    return FAIL(ARGUMENT, "the names and metadata need a header of %" PRIu64 " bytes, and the limit is %d",
                length, MAX_JSON_BYTES);
  }
  outline->header_size = LENGTH_BYTES + length;
  outline->header = used ? malloc(outline->header_size) : NULL;
  if (!outline->header) return OUT_OF_HOST_MEMORY();
  memcpy(outline->header, &length, LENGTH_BYTES);
  char *text = outline->header + LENGTH_BYTES;
  memset(text, ' ', length);
  return json_dumpb(header, text, used, JSON_COMPACT) == used ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

tycho_status safetensors_outline(Outline *outline, const tycho_archive *archive) {
  json_t *header = json_object();
  bool built = header && describe_metadata(header, archive) && describe_arrays(header, outline, archive);
  tycho_status status = built ? print_header(outline, header) : TYCHO_OK;
  json_decref(header);
  if (!built) return OUT_OF_HOST_MEMORY();
  return status;
}

void outline_free(Outline *outline) {
  free(outline->header);
  free(outline->arrays);
}
