// The header of a GGUF file: typed metadata by key, and an entry for each tensor. Reading it checks its
// structure, so the functions that walk it afterwards cannot fail.
#ifndef TYCHO_FILES_GGUF_HEADER_H
#define TYCHO_FILES_GGUF_HEADER_H

#include "files/json.h"

#define GGUF_MAGIC "GGUF"

enum {
  GGUF_MAX_BYTES = MAX_JSON_BYTES,
  GGUF_MAX_KEYS = 1 << 16,
  GGUF_MAX_TENSORS = 1 << 20,
  GGUF_MAX_ITEMS = 1 << 24,  // of all lists together
  GGUF_MAX_DEPTH = 8,
  GGUF_MAX_NAME = 65535,  // the bytes of a key or of a tensor's name
  GGUF_MAX_RANK = 4,
};

typedef enum GgufKind { GGUF_ABSENT, GGUF_INTEGER, GGUF_FLOAT, GGUF_BOOL, GGUF_STRING, GGUF_LIST } GgufKind;

// It borrows from the header.
typedef struct GgufValue {
  GgufKind kind;
  double number;      // also of a bool. An integer past 2^53 is rounded
  const char *bytes;  // of a string, which has no terminator and may hold anything; or of a list's next item
  size_t length;      // a string's bytes, or the items that a list has left
  uint32_t type;      // the file's code for a number's type, or for that of a list's items
} GgufValue;

typedef struct GgufHeader {
  char *bytes;
  size_t size;
  Json *keys;  // an object, in the file's order, of the position of each key's type
  size_t tensor_count, tensors_position;
} GgufHeader;

// Whether the file can be read, and starts with the magic.
bool is_gguf_file(const char *path);

// Fills a zeroed `header`, also when it fails.
tycho_status gguf_header_read(GgufHeader *header, const Source *source);
tycho_status gguf_header_read_file(GgufHeader *header, const char *path);
void gguf_header_free(GgufHeader *header);  // may be repeated

GgufValue gguf_find(const GgufHeader *header, const char *key);

// Takes the first item off a list. GGUF_ABSENT at its end.
GgufValue gguf_next(GgufValue *list);

// Leaves `*number` as it is if the key is absent.
tycho_status gguf_integer(int64_t *number, const GgufHeader *header, const char *key, int64_t most);

// Whether a string is UTF-8. `gguf_is_text` also rules out zero bytes.
bool gguf_is_utf8(GgufValue string);
bool gguf_is_text(GgufValue string);

typedef struct GgufTensor {
  GgufValue name;  // text
  uint32_t rank, type;
  uint64_t sizes[GGUF_MAX_RANK];  // the fastest axis first
  uint64_t offset;                // from the start of the data
} GgufTensor;

// `*position` starts as the header's `tensors_position`.
GgufTensor gguf_next_tensor(const GgufHeader *header, size_t *position);

#endif
