// Specialising a loop for the size of an element.
#ifndef TYCHO_BACKEND_CPU_SIZES_H
#define TYCHO_BACKEND_CPU_SIZES_H

#include <stdbool.h>
#include <stdint.h>

// Whether WITH_SIZE takes this size.
static inline bool is_word_size(int64_t size) {
  return size == 1 || size == 2 || size == 4 || size == 8;
}

// Calls an inlined `function(size, ...)` with the size of an element as a constant.
#define WITH_SIZE(size, function, ...)        \
  ((size) == 4   ? (function)(4, __VA_ARGS__) \
   : (size) == 8 ? (function)(8, __VA_ARGS__) \
   : (size) == 2 ? (function)(2, __VA_ARGS__) \
                 : (function)(1, __VA_ARGS__))

#endif
