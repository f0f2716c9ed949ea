// What only the readers do with an archive.
#ifndef TYCHO_IO_ARCHIVE_H
#define TYCHO_IO_ARCHIVE_H

#include "tycho/io.h"

// Retains the array.
tycho_status archive_add_quantized(tycho_archive *archive, const char *name, tycho_quantized *array);

#endif
