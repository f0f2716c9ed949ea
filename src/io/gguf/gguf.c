// From the entries of a header to stored arrays.
#include "io/gguf/gguf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/printing.h"
#include "files/text.h"
#include "io/gguf/blocks.h"

enum { USUAL_ALIGNMENT = 32, MAX_ALIGNMENT = 1 << 30, MAX_SHARDS = 65535 };

#define SHARD_ENDING "-%05" PRId64 "-of-%05" PRId64 ".gguf"

static tycho_status describe(Stored *tensor, const GgufTensor *entry, int64_t alignment, int64_t start,
                             int64_t file_size) {
  tensor->shape.rank = (int)entry->rank;
  for (uint32_t axis = 0; axis < entry->rank; axis++) {
    uint64_t size = entry->sizes[entry->rank - 1 - axis];
    if (size > INT64_MAX) return FAIL(IO, "it has an axis of size %" PRIu64, size);
    tensor->shape.dims[axis] = (int64_t)size;
  }
  TRY(blocks_set_type(tensor, entry->type));
  if (entry->offset % (uint64_t)alignment) {
    return FAIL(IO, "its offset %" PRIu64 " is no multiple of the alignment %" PRId64, entry->offset,
                alignment);
  }
  uint64_t available = start < file_size ? (uint64_t)(file_size - start) : 0;
  if (entry->offset > available || (uint64_t)tensor->nbytes > available - entry->offset) {
    return FAIL(IO,
                "the file is truncated: the tensor has %" PRId64 " bytes from byte %" PRIu64
                " of the data, which has only %" PRIu64,
                tensor->nbytes, entry->offset, available);
  }
  tensor->offset = start + (int64_t)entry->offset;
  return TYCHO_OK;
}

static int compare_names(const void *left, const void *right) {
  return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static tycho_status check_names(const Contents *contents, const Shards *shards) {
  size_t count = contents->count, used = 0;
  for (size_t i = 0; i < shards->count; i++) count += shards->items[i].contents.count;
  const char **names = (const char **)calloc(count + 1, sizeof *names);
  if (!names) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i <= shards->count; i++) {
    const Contents *part = i < shards->count ? &shards->items[i].contents : contents;
    for (size_t j = 0; j < part->count; j++) names[used++] = part->tensors[j].name;
  }
  qsort((void *)names, count, sizeof *names, compare_names);
  tycho_status status = TYCHO_OK;
  for (size_t i = 0; i < count && !status; i++) {
    if (strcmp(names[i], METADATA_KEY) == 0) status = FAIL(IO, "no tensor can be named '" METADATA_KEY "'");
    if (i && strcmp(names[i - 1], names[i]) == 0)
      status = FAIL(IO, "two tensors are named '%s'", excerpt(names[i]).text);
  }
  free((void *)names);
  return status;
}

static int64_t padded(int64_t size, int64_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

// Leaves `*alignment` as it is if the header has none.
static tycho_status read_alignment(int64_t *alignment, const GgufHeader *header) {
  TRY(gguf_integer(alignment, header, "general.alignment", MAX_ALIGNMENT));
  if (*alignment && !(*alignment & (*alignment - 1))) return TYCHO_OK;
  return FAIL(IO, "'general.alignment' must be a power of two, got %" PRId64, *alignment);
}

static tycho_status read_contents(Contents *contents, const Source *source, int64_t alignment) {
  const GgufHeader *header = &contents->gguf;
  TRY(gguf_header_read(&contents->gguf, source));
  TRY(read_alignment(&alignment, header));
  int64_t start = padded((int64_t)header->size, alignment);
  contents->tensors = calloc(header->tensor_count + 1, sizeof *contents->tensors);
  if (!contents->tensors) return OUT_OF_HOST_MEMORY();
  for (size_t position = header->tensors_position; contents->count < header->tensor_count;) {
    GgufTensor entry = gguf_next_tensor(header, &position);
    Stored *tensor = &contents->tensors[contents->count++];
    tensor->name = strndup(entry.name.bytes, entry.name.length);
    if (!tensor->name) return OUT_OF_HOST_MEMORY();
    TRY(blame_entry(describe(tensor, &entry, alignment, start, source->size), "tensor", tensor->name));
  }
  TRY(check_names(contents, &(Shards){0}));
  contents_sort(contents);
  for (const Stored *tensor = contents->tensors + 1; tensor < contents->tensors + contents->count; tensor++)
    TRY(stored_check_apart(tensor - 1, tensor));
  return TYCHO_OK;
}

tycho_status gguf_read_contents(Contents *contents, const Source *source) {
  return read_contents(contents, source, USUAL_ALIGNMENT);
}

typedef struct Split {
  int64_t number, count;  // the number counts from 0
} Split;

static tycho_status read_split(Split *split, const GgufHeader *header) {
  *split = (Split){0};
  TRY(gguf_integer(&split->number, header, "split.no", MAX_SHARDS));
  return gguf_integer(&split->count, header, "split.count", MAX_SHARDS);
}

// The path of a shard, from the first `stem` bytes of another's.
static tycho_status name_shard(Shard *shard, const char *path, size_t stem, Split split) {
  if (asprintf(&shard->path, "%.*s" SHARD_ENDING, (int)stem, path, split.number + 1, split.count) < 0) {
    shard->path = NULL;
    return OUT_OF_HOST_MEMORY();
  }
  const char *slash = strrchr(shard->path, '/');
  shard->name = slash ? slash + 1 : shard->path;
  return TYCHO_OK;
}

// Only the first shard names its alignment. Python's writer gives the others that one too, and other
// tools the usual one. All pad the last tensor, so the size of the file tells which it is.
static tycho_status read_later_contents(Contents *contents, const Source *source, int64_t first_alignment) {
  if (first_alignment != USUAL_ALIGNMENT && read_contents(contents, source, first_alignment) == TYCHO_OK) {
    const Stored *last = contents->count ? &contents->tensors[contents->count - 1] : NULL;
    if (!last || padded(last->offset + last->nbytes, first_alignment) == source->size) return TYCHO_OK;
  }
  contents_free(contents);
  *contents = (Contents){0};
  return gguf_read_contents(contents, source);
}

static tycho_status read_later_shard(Shard *shard, Split expected, int64_t first_alignment) {
  TRY(source_open(&shard->source, shard->path));
  tycho_status status = read_later_contents(&shard->contents, &shard->source, first_alignment);
  source_close(&shard->source);
  TRY(status);
  Split split;
  TRY(read_split(&split, &shard->contents.gguf));
  gguf_header_free(&shard->contents.gguf);
  if (split.number == expected.number && split.count == expected.count) return TYCHO_OK;
  return FAIL(IO, "its header says that it is shard %" PRId64 " of %" PRId64, split.number + 1, split.count);
}

static tycho_status check_total(const Shards *shards) {
  int64_t found = 0;
  for (size_t i = 0; i < shards->count; i++) found += (int64_t)shards->items[i].contents.count;
  int64_t expected = found;
  TRY(gguf_integer(&expected, &shards->items[0].contents.gguf, "split.tensors.count", INT32_MAX));
  if (found == expected) return check_names(&(Contents){0}, shards);
  return FAIL(IO, "its shards have %" PRId64 " tensors, not %" PRId64 "; are they of different models?",
              found, expected);
}

tycho_status gguf_read_shards(Shards *shards, Contents *contents, const Source *source, const char *path) {
  Split split;
  TRY(read_split(&split, &contents->gguf));
  if (split.count < 2) return TYCHO_OK;
  char ending[48];
  size_t length = (size_t)snprintf(ending, sizeof ending, SHARD_ENDING, (int64_t)1, split.count);
  if (split.number || strlen(path) < length || strcmp(path + strlen(path) - length, ending) != 0) {
    return FAIL(IO, "it is shard %" PRId64 " of %" PRId64 "; load the first, whose name must end in '%s'",
                split.number + 1, split.count, ending);
  }
  int64_t alignment = USUAL_ALIGNMENT;
  TRY(read_alignment(&alignment, &contents->gguf));
  shards->items = calloc((size_t)split.count, sizeof *shards->items);
  if (!shards->items) return OUT_OF_HOST_MEMORY();
  shards->items[0] = (Shard){.source = *source, .contents = *contents};
  shards->items[0].source.open = false;
  *contents = (Contents){0};
  for (; split.number < split.count; split.number++) {
    Shard *shard = &shards->items[shards->count++];
    TRY(name_shard(shard, path, strlen(path) - length, split));
    if (split.number) TRY(blame_entry(read_later_shard(shard, split, alignment), "shard", shard->name));
  }
  return check_total(shards);
}

static tycho_status add_text(tycho_archive *archive, const char *key, GgufValue value) {
  if (value.kind == GGUF_STRING) {
    char *text = strndup(value.bytes, value.length);
    if (!text) return OUT_OF_HOST_MEMORY();
    tycho_status status = tycho_archive_add_metadata(archive, key, text);
    free(text);
    return status;
  }
  if (value.kind == GGUF_BOOL)
    return tycho_archive_add_metadata(archive, key, value.number != 0 ? "true" : "false");
  char text[32];
  format_text(text, sizeof text, value.kind == GGUF_INTEGER ? "%.0f" : "%.17g", value.number);
  return tycho_archive_add_metadata(archive, key, text);
}

tycho_status gguf_add_metadata(tycho_archive *archive, const GgufHeader *header) {
  const char *key = NULL;
  Json *position = NULL;
  FOR_EACH_MEMBER(header->keys, key, position) {
    GgufValue value = gguf_find(header, key);
    if (value.kind != GGUF_LIST && (value.kind != GGUF_STRING || gguf_is_text(value)))
      TRY(add_text(archive, key, value));
  }
  return TYCHO_OK;
}
