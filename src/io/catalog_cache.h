// The catalogs of the files from which arrays were last loaded by name, so that a loop over the names of a
// file does not parse its headers for each. No file stays open.
#ifndef TYCHO_IO_CATALOG_CACHE_H
#define TYCHO_IO_CATALOG_CACHE_H

#include "io/catalog.h"

// Finds `count` arrays in the file as it is now. The caller alone has the catalog, until it gives it back.
tycho_status catalog_cache_find(Catalog **catalog, Location *locations, const char *path,
                                const char *const *names, size_t count);
void catalog_cache_give_back(Catalog *catalog);

#endif
