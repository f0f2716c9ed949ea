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

static tycho_status find_dtype(Stored *tensor, const char *code) {
  for (int i = 0; i < DTYPE_COUNT; i++) {
    if (strcmp(code, DTYPES[i].code) != 0) continue;
    tensor->dtype = DTYPES[i].dtype;
    return TYCHO_OK;
  }
  return FAIL(IO, "Tycho has no dtype for '%s'", excerpt(code).text);
}

static bool is_list_of_sizes(const Json *list) {
  for (size_t i = 0; i < json_length(list); i++) {
    if (json_natural(json_item(list, i)) < 0) return false;
  }
  return json_is_array(list);
}

static tycho_status copy_shape(Stored *tensor, const Json *dims) {
  size_t rank = json_length(dims);
  if (rank > TYCHO_MAX_RANK) {
    return FAIL(IO, "the shape has %zu dimensions, and an array has at most %d", rank, TYCHO_MAX_RANK);
  }
  tensor->shape.rank = (int)rank;
  for (size_t axis = 0; axis < rank; axis++) tensor->shape.dims[axis] = json_natural(json_item(dims, axis));
  return TYCHO_OK;
}

// Leaves the offset counting from the start of the data.
static tycho_status read_tensor(Stored *tensor, const Json *entry) {
  if (!json_is_object(entry)) return FAIL(IO, "its entry must be a JSON object");
  const char *code = json_text(json_member(entry, "dtype"));
  const Json *dims = json_member(entry, "shape"), *range = json_member(entry, "data_offsets");
  if (!code) return FAIL(IO, "'dtype' must be a string");
  if (!is_list_of_sizes(dims)) return FAIL(IO, "'shape' must be a list of integers of 0 or more");
  if (!is_list_of_sizes(range) || json_length(range) != 2)
    return FAIL(IO, "'data_offsets' must be two integers of 0 or more");
  int64_t begin = json_natural(json_item(range, 0)), end = json_natural(json_item(range, 1));
  if (begin > end) return FAIL(IO, "its offsets [%" PRId64 ", %" PRId64 "] are reversed", begin, end);

  // A valid tensor that no array can hold must not hide the others.
  bool loadable = find_dtype(tensor, code) == TYCHO_OK && copy_shape(tensor, dims) == TYCHO_OK;
  TRY(loadable ? stored_measure(tensor) : stored_set_problem(tensor));
  if (loadable && end - begin != tensor->nbytes) {
    return FAIL(IO, "%s %s needs %" PRId64 " bytes, but its offsets span %" PRId64,
                tycho_dtype_name(tensor->dtype), shape_text(&tensor->shape).text, tensor->nbytes,
                end - begin);
  }
  tensor->offset = begin;
  tensor->nbytes = end - begin;
  return TYCHO_OK;
}

static tycho_status check_metadata(Json *metadata) {
  if (metadata && !json_is_object(metadata)) {
    return FAIL(IO, "'" METADATA_KEY "' must be a JSON object of strings");
  }
  const char *key = NULL;
  Json *value = NULL;
  FOR_EACH_MEMBER(metadata, key, value) {
    if (!json_text(value)) return FAIL(IO, "the metadata '%s' must be a string", excerpt(key).text);
  }
  return TYCHO_OK;
}

// Makes the offsets count from the start of the file.
static tycho_status place_tensors(Contents *contents, int64_t start, int64_t available) {
  contents_sort(contents);
  int64_t end = 0;
  for (Stored *tensor = contents->tensors; tensor < contents->tensors + contents->count; tensor++) {
    if (tensor > contents->tensors) TRY(stored_check_apart(tensor - 1, tensor));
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
  }
  for (size_t i = 0; i < contents->count; i++) contents->tensors[i].offset += start;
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
  TRY(source_read_json(&contents->header, source, LENGTH_BYTES, length, "the header", REFUSE_DUPLICATES));
  contents->tensors = calloc(json_member_count(contents->header) + 1, sizeof *contents->tensors);
  if (!contents->tensors) return OUT_OF_HOST_MEMORY();
  const char *name = NULL;
  Json *entry = NULL;
  FOR_EACH_MEMBER(contents->header, name, entry) {
    if (strcmp(name, METADATA_KEY) == 0) {
      TRY(check_metadata(entry));
      continue;
    }
    Stored *tensor = &contents->tensors[contents->count++];
    tensor->name = strdup(name);
    if (!tensor->name) return OUT_OF_HOST_MEMORY();
    TRY(blame_entry(read_tensor(tensor, entry), "tensor", name));
  }
  return place_tensors(contents, LENGTH_BYTES + length, source->size - LENGTH_BYTES - length);
}

// An array, to be sorted.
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
static bool describe_metadata(Json *header, const tycho_archive *archive) {
  if (!tycho_archive_key_at(archive, 0)) return true;
  Json *metadata = json_object_new_object();
  const char *key = NULL;
  for (size_t i = 0; (key = tycho_archive_key_at(archive, i)); i++) {
    if (json_set(metadata, key, json_object_new_string(tycho_archive_find_metadata(archive, key)))) continue;
    json_release(metadata);
    return false;
  }
  return json_set(header, METADATA_KEY, json_sort_members(metadata));
}

static bool describe_sizes(Json *entry, const char *key, const int64_t *sizes, int count) {
  Json *list = json_object_new_array_ext(count + 1);
  bool built = json_set(entry, key, list);
  for (int i = 0; built && i < count; i++) built = json_append(list, json_object_new_int64(sizes[i]));
  return built;
}

static bool describe_array(Json *header, const Item *item, const tycho_shape *shape, const int64_t *range) {
  Json *entry = json_object_new_object();
  return json_set(header, item->name, entry) &&
         json_set(entry, "dtype", json_object_new_string(DTYPES[item->dtype_position].code)) &&
         describe_sizes(entry, "shape", shape->dims, shape->rank) &&
         describe_sizes(entry, "data_offsets", range, 2);
}

static bool describe_arrays(Json *header, Outline *outline, const tycho_archive *archive) {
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
  int64_t end = 0;
  for (size_t i = 0; built && i < count; i++) {
    const tycho_array *array = outline->arrays[i] = tycho_archive_find(archive, items[i].name);
    int64_t begin = end;
    end += (int64_t)tycho_array_nbytes(array);
    built = describe_array(header, &items[i], tycho_array_shape(array), (int64_t[]){begin, end});
  }
  free(items);
  return built;
}

static tycho_status print_header(Outline *outline, Json *header) {
  const char *printed = json_print(header, false);
  if (!printed) return OUT_OF_HOST_MEMORY();
  size_t used = strlen(printed);
  uint64_t length = (used + HEADER_ALIGNMENT - 1) / HEADER_ALIGNMENT * HEADER_ALIGNMENT;
  if (length > MAX_JSON_BYTES) {
    return FAIL(ARGUMENT, "the names and metadata need a header of %" PRIu64 " bytes, and the limit is %d",
                length, MAX_JSON_BYTES);
  }
  outline->header_size = LENGTH_BYTES + length;
  outline->header = malloc(outline->header_size);
  if (!outline->header) return OUT_OF_HOST_MEMORY();
  memcpy(outline->header, &length, LENGTH_BYTES);
  char *text = outline->header + LENGTH_BYTES;
  memset(mempcpy(text, printed, used), ' ', length - used);
  return TYCHO_OK;
}

tycho_status safetensors_outline(Outline *outline, const tycho_archive *archive) {
  Json *header = json_object_new_object();
  bool built = header && describe_metadata(header, archive) && describe_arrays(header, outline, archive);
  tycho_status status = built ? print_header(outline, header) : TYCHO_OK;
  json_release(header);
  if (!built) return OUT_OF_HOST_MEMORY();
  return status;
}

void outline_free(Outline *outline) {
  free(outline->header);
  free(outline->arrays);
}
