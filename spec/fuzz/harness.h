// What the fuzz targets share: libFuzzer's entry points, assertions, and an input as a file.
#ifndef TYCHO_SPEC_FUZZ_HARNESS_H
#define TYCHO_SPEC_FUZZ_HARNESS_H

#include <stdlib.h>
#include <string.h>

#include "files/json.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

#define HOLDS(condition) ((condition) ? (void)0 : report_broken(__FILE__, __LINE__, #condition))
#define OK(call) HOLDS((call) == TYCHO_OK)

_Noreturn void report_broken(const char *file, int line, const char *condition);

// Whether a call succeeded. A failure must be of that kind or `unsupported`, and its message one line of
// UTF-8.
bool accepted(tycho_status status, tycho_status kind);

bool holds_utf8(const void *bytes, size_t size);

// What Tycho's reader makes of a text, or NULL.
Json *parse_json(const uint8_t *text, size_t size, Duplicates duplicates);

// A file that starts with `bytes` and goes on with zeros.
typedef struct Image {
  const uint8_t *bytes;
  size_t count;
  int64_t file_size;
} Image;

// Reading outside it is a finding.
Source source_of(Image *image);

// The path of a file in memory with this content, until the next call.
const char *memory_file(const void *bytes, size_t size);

void write_file(const char *path, const void *bytes, size_t size);

// Changes a value or two of a JSON text, or else some bytes, which seldom leave valid JSON. Returns the size.
size_t mutate_json(uint8_t *text, size_t size, size_t capacity, unsigned seed);

#endif
