// What must hold for loading any file through the public API.
#ifndef TYCHO_SPEC_FUZZ_LOAD_CHECKS_H
#define TYCHO_SPEC_FUZZ_LOAD_CHECKS_H

#include "harness.h"

// A file that loads gives just the arrays that it lists, of `most_bytes` at most, and one that cannot be
// listed does not load. Neither leaves anything behind. Returns the number of arrays, or -1 if it is refused.
int64_t check_loading(const char *path, size_t most_bytes);

#endif
