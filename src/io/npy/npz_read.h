// Reading a .npz file: a zip archive with a member NAME.npy for each array.
#ifndef TYCHO_IO_NPZ_READ_H
#define TYCHO_IO_NPZ_READ_H

#include "io/upload.h"

typedef struct Npz Npz;

// Reads the header of every array, or of the one named `only`. Fills a NULL `*npz` and a zeroed `contents`,
// also when it fails. The names and problems belong to `npz`.
tycho_status npz_open(Npz **npz, Contents *contents, const Source *file, const char *only);

// Uploads those contents, and verifies their checksums. `upload` must have been opened as sequential.
tycho_status npz_upload(Npz *npz, Upload *upload, const Contents *contents);

void npz_close(Npz *npz);  // accepts NULL

#endif
