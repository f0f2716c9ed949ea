// What holds a pool's memory.
#ifndef TYCHO_CENSUS_H
#define TYCHO_CENSUS_H

#include "tycho/array.h"
#include "tycho/origin.h"

// The live arrays that were made with one dtype, shape and source. An array counts for as long as a slice or
// a graph holds its memory.
typedef struct tycho_array_group {
  size_t count;
  size_t nbytes;  // of them all, as `in_use` counts them
  tycho_shape shape;
  tycho_dtype dtype;
  char source[TYCHO_SOURCE_SIZE];  // of their origin
} tycho_array_group;

// The groups, with the most bytes first. The caller gives the list to `free`.
TYCHO_API tycho_status tycho_memory_census(tycho_array_group **groups, size_t *count, tycho_device *device,
                                           tycho_space space);

// Adds up the groups of each source in place, with the most bytes first, and returns how many are left. A sum
// of unlike arrays has no dtype. Groups without a source stay as they are.
TYCHO_API size_t tycho_memory_total_by_source(tycho_array_group *groups, size_t count);

// After a pool has refused this thread memory, adds its largest arrays to tycho_error_message(). That takes a
// census, which a caller who frees something and tries again need not pay for.
TYCHO_API void tycho_memory_explain_error(void);

#endif
