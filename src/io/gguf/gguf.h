// The tensors of a GGUF file, or of all the files into which it has been split.
#ifndef TYCHO_IO_GGUF_H
#define TYCHO_IO_GGUF_H

#include "io/safetensors/shards.h"

// Checks that the tensors lie in the file, aligned and apart. Fills a zeroed `contents`, also when it fails.
tycho_status gguf_read_contents(Contents *contents, const Source *source);

// If the file at `path` is the first of several, moves its `contents` into zeroed `shards` and adds the
// others, also when it fails.
tycho_status gguf_read_shards(Shards *shards, Contents *contents, const Source *source, const char *path);

// Adds the metadata that is no list, as text.
tycho_status gguf_add_metadata(tycho_archive *archive, const GgufHeader *header);

#endif
