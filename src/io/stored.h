// The arrays of a file, as its headers describe them.
#ifndef TYCHO_IO_STORED_H
#define TYCHO_IO_STORED_H

#include "files/gguf_header.h"
#include "tycho/array.h"

typedef struct Blocks Blocks;

typedef struct Stored {
  char *name;  // NULL in a .npy file
  tycho_shape shape;
  tycho_dtype dtype;
  const Blocks *blocks;  // of a quantised tensor, whose dtype is then that of its bytes
  int64_t offset, nbytes;
  bool big_endian, fortran_order;
  char *problem;  // why this array cannot be loaded, though the others can; then it has no dtype and no shape
  tycho_array *array;  // where it goes; borrowed
} Stored;

// Sets `nbytes` from the dtype and the shape, if an array can have them.
tycho_status stored_measure(Stored *stored);

// Keeps the thread's message as the array's `problem`.
tycho_status stored_set_problem(Stored *stored);

// Frees the name and the problem.
void stored_free(Stored *stored);

typedef struct Contents {
  Stored *tensors;  // in the order of their data
  size_t count;
  Json *header;  // of a safetensors file
  GgufHeader gguf;
} Contents;

// Puts the tensors in the order of their data.
void contents_sort(Contents *contents);

// For neighbours in that order.
tycho_status stored_check_apart(const Stored *first, const Stored *second);

void contents_free(Contents *contents);

#endif
