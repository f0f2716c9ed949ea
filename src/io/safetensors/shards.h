// A shard index, which says in which .safetensors file beside it each tensor lies.
#ifndef TYCHO_IO_SHARDS_H
#define TYCHO_IO_SHARDS_H

#include "io/safetensors/safetensors.h"

typedef struct Shard {
  const char *name;  // as the index gives it; the end of the path
  char *path;
  Source source;      // closed, since there can be more shards than descriptors
  Contents contents;  // only the tensors that the index assigns to it
} Shard;

typedef struct Shards {
  Shard *items;  // sorted by name
  size_t count;
  Json *index;  // NULL for those of a GGUF file
} Shards;

// Reads the index and checks it against every shard's header. Fills a zeroed `shards`, also when it fails.
tycho_status shards_read_index(Shards *shards, const Source *source, const char *path);
void shards_free(Shards *shards);

#endif
