// The header of a .safetensors file: a length, then JSON that gives each tensor its range of the data.
#ifndef TYCHO_IO_SAFETENSORS_H
#define TYCHO_IO_SAFETENSORS_H

#include "files/source.h"
#include "io/stored.h"
#include "tycho/io.h"

#define METADATA_KEY "__metadata__"

// Checks that the tensors fill the data exactly. Fills a zeroed `contents`, also when it fails.
tycho_status safetensors_read_header(Contents *contents, const Source *source);

// What a file starts with, and the arrays in the order in which their data follows.
typedef struct Outline {
  char *header;
  size_t header_size;
  const tycho_array **arrays;
} Outline;

// Orders and pads as the reference writer does. Fills a zeroed `outline`, also when it fails.
tycho_status safetensors_outline(Outline *outline, const tycho_archive *archive);
void outline_free(Outline *outline);

#endif
