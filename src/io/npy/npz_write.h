// Writing a .npz file: a zip archive with a member NAME.npy for each array.
#ifndef TYCHO_IO_NPZ_WRITE_H
#define TYCHO_IO_NPZ_WRITE_H

#include "tycho/io.h"

// The members are sorted by name and bear a fixed date, so equal values give equal bytes.
tycho_status npz_write(tycho_stream *stream, const char *path, const tycho_archive *archive, bool compress);

#endif
