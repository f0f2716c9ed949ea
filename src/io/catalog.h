// What a file of any format holds, by its checked headers, and the way to its data.
#ifndef TYCHO_IO_CATALOG_H
#define TYCHO_IO_CATALOG_H

#include "io/format.h"
#include "io/npy/npz_read.h"
#include "io/safetensors/shards.h"

typedef struct Catalog {
  Format format;
  Source source;
  Contents contents;  // unless it has shards
  Shards shards;
  Npz *npz;
} Catalog;

// A stored array, and the position of its part.
typedef struct Location {
  size_t part;
  Stored *stored;
} Location;

// Fills a zeroed `catalog`, also when it fails. The catalog must not move afterwards.
tycho_status catalog_open(Catalog *catalog, const char *path);
void catalog_close(Catalog *catalog);

// Frees the metadata, which only a load of the whole file needs.
void catalog_drop_metadata(Catalog *catalog);

// The contents of each shard, or of the file itself. NULL past the end.
Contents *catalog_part(Catalog *catalog, size_t position);

// Lists every stored array, in the order of the data. The caller frees the list.
tycho_status catalog_locate_all(Catalog *catalog, Location **locations, size_t *count);

// Queues the copy of those stored arrays, which is quickest if they are in the order of their data.
tycho_status catalog_upload(Catalog *catalog, const Destination *destination, const Location *locations,
                            size_t count);

#endif
