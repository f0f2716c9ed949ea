// The arrays of a file, as its headers describe them.
#ifndef TYCHO_IO_STORED_H
#define TYCHO_IO_STORED_H

#include "files/json.h"
#include "tycho/array.h"

typedef struct Stored {
  const char *name;  // NULL in a .npy file
  tycho_shape shape;
  tycho_dtype dtype;
  int64_t offset, nbytes;
  bool big_endian, fortran_order;
  const char *problem;  // why a member of a .npz file cannot be loaded; then only its name is known
  tycho_array *array;   // where it goes; borrowed
} Stored;

// Sets `nbytes` from the dtype and the shape, if an array can have them.
tycho_status stored_measure(Stored *stored);

typedef struct Contents {
  Stored *tensors;  // in the order of their data
  size_t count;
  Json *header;  // of a safetensors file; it holds the names
} Contents;

void contents_free(Contents *contents);

#endif
