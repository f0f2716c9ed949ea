// The header of a .npy file: a magic, a version, a length, and a Python dict literal.
#ifndef TYCHO_IO_NPY_H
#define TYCHO_IO_NPY_H

#include "files/source.h"
#include "io/stored.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_HAS_NO_NAMES "it is a .npy file, which holds one array and no names"

// Also checks that the file holds all the data. Like NumPy, it ignores what follows.
tycho_status npy_read_header(Stored *stored, const Source *source);

typedef struct NpyHeader {
  char bytes[384];
  size_t size;
} NpyHeader;

// The bytes that NumPy writes for a row-major array.
tycho_status npy_format_header(NpyHeader *header, const tycho_shape *shape, tycho_dtype dtype);

#endif
