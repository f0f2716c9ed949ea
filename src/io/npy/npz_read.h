// Reading a .npz file: a zip archive with a member NAME.npy for each array.
#ifndef TYCHO_IO_NPZ_READ_H
#define TYCHO_IO_NPZ_READ_H

#include "io/upload.h"

typedef struct Npz Npz;

// Reads the header of every array. Fills a NULL `*result` and a zeroed `contents`, also when it fails. `file`
// and `contents` must outlive `npz`, but the file may be closed between calls.
tycho_status npz_open(Npz **result, Contents *contents, const Source *file);

// Uploads a run of those contents, and verifies its checksums. `upload` must have been opened as sequential.
tycho_status npz_upload(Npz *npz, Upload *upload, const Stored *first, size_t count);

void npz_close(Npz *npz);  // accepts NULL

#endif
