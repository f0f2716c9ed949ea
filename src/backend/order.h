// Sorting, searching, and finding the elements that are nonzero or distinct.
//
// All of these compare unsigned keys, which are made from an element's bits without a branch on its dtype. An
// element and its key lie in the high bits of a word, so one wide word serves every narrower dtype.
#ifndef TYCHO_BACKEND_ORDER_H
#define TYCHO_BACKEND_ORDER_H

#include <math.h>

#include "backend/reduce.h"
#include "base/element.h"

// The most elements that one row of a sort may have.
#define LONGEST_SORT INT32_MAX

// A stable sort of each row. The rows of the results may be shorter than those of `x`, as in topk, and then
// take the first elements. A result that is not wanted has no data. A NaN that is stored has no payload.
typedef struct SortTask {
  Rows values, indices, x;
  bool descending;
  bool may_drop_signs;  // of zeros; only in an ascending sort
} SortTask;

// The three layouts have one shape, and `starts` gives the sorted row in which each value is sought.
typedef struct SearchTask {
  Layout out, values, starts;
  int64_t length, stride;  // of the sorted rows, in elements; the length may be 0
  bool right;              // a value goes after its equals
} SearchTask;

// Stream compaction takes two tasks, between which the host sizes the results. The first counts the selected
// elements in each part of a flat array, and the second writes them in their order.
enum { MOST_PARTS = 2048, PART_GRANULE = 2048 };

typedef struct Compaction {
  Layout x;             // has one axis
  int64_t span, parts;  // the length of every part but the last, and the number of parts
  int64_t *counts;      // of the selected elements in each part
} Compaction;

typedef struct CountTask {
  Compaction compaction;
  int64_t *host_counts;  // a second copy, in pinned memory
  bool run_starts;       // in a sort's contiguous result, select the first of each run, not what is nonzero
} CountTask;

typedef struct NonzeroTask {
  Compaction compaction;
  tycho_shape shape;  // of the array before it was flattened
  int64_t *out;       // row-major coordinates
} NonzeroTask;

// `compaction.x` is sorted, and `order` says where its elements came from. The results are contiguous.
// `order` and the last three are all NULL if only the values are wanted. A zero is stored without its sign.
typedef struct UniqueTask {
  Compaction compaction;
  const int64_t *order;
  char *values;
  int64_t *indices, *inverse, *counts;
} UniqueTask;

PORTABLE uint64_t high_bits_load(const char *element, int64_t size) {
  if (size == 4) return (uint64_t) * (const uint32_t *)element << 32;
  if (size == 8) return *(const uint64_t *)element;
  if (size == 2) return (uint64_t) * (const uint16_t *)element << 48;
  return (uint64_t) * (const uint8_t *)element << 56;
}

PORTABLE void high_bits_store(char *element, int64_t size, uint64_t bits) {
  if (size == 4) {
    *(uint32_t *)element = (uint32_t)(bits >> 32);
  } else if (size == 8) {
    *(uint64_t *)element = bits;
  } else if (size == 2) {
    *(uint16_t *)element = (uint16_t)(bits >> 48);
  } else {
    *(uint8_t *)element = (uint8_t)(bits >> 56);
  }
}

// The constants that turn the elements of one dtype into keys.
typedef struct Ordering {
  uint64_t flip;               // the bits that reverse the order
  uint64_t sign;               // a float's sign bit
  uint64_t zero;               // the key of both zeros
  uint64_t largest;            // larger magnitudes are special, and share one key: NaN, or true
  uint64_t special_key;        // that key
  uint64_t special_canonical;  // the bits with which a special element is stored
} Ordering;

// The bits of a word that lie below an element.
PORTABLE int spare_bits(tycho_dtype dtype) {
  return (int)(64 - 8 * dtype_size(dtype)) % 64;
}

static inline uint64_t high_bits_of(tycho_dtype dtype, double value) {
  uint64_t element = 0, bits = 0;
  (void)tycho_scalar_store(&element, dtype, scalar_float(value));
  memcpy(&bits, &element, sizeof bits);
  return bits << spare_bits(dtype);
}

// Keys rise with the values, and NaN is the largest value. With `reversed` they fall.
static inline Ordering ordering_of(tycho_dtype dtype, bool reversed) {
  uint64_t top = (uint64_t)1 << 63, one = (uint64_t)1 << spare_bits(dtype), all = 0 - one;
  Ordering ordering = {0, 0, 0, all, reversed ? 0 : all, 0};
  if (dtype_is_float(dtype)) {
    ordering.flip = reversed ? top : 0;
    ordering.sign = ordering.zero = top;
    ordering.largest = high_bits_of(dtype, INFINITY);
    ordering.special_canonical = high_bits_of(dtype, NAN);
  } else if (dtype == TYCHO_BOOL) {
    ordering.largest = 0;
    ordering.zero = ordering.special_canonical = one;
  } else {
    ordering.flip = reversed ? all : 0;
    ordering.zero = is_signed_integer(dtype) ? top : 0;
  }
  return ordering;
}

#endif
