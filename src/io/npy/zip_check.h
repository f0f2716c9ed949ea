// The checks of a zip archive that Python's zipfile makes and libzip does not.
#ifndef TYCHO_IO_ZIP_CHECK_H
#define TYCHO_IO_ZIP_CHECK_H

#include "files/source.h"

// Compares the central directory, in which libzip found `count` entries, with the members' local headers.
// Sets each of `damages` to NULL, or to a constant text that says what is wrong with that member.
tycho_status zip_check_members(const char **damages, size_t count, const Source *file);

#endif
