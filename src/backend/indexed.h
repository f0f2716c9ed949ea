// Copies through indices, and concatenation.
#ifndef TYCHO_BACKEND_INDEXED_H
#define TYCHO_BACKEND_INDEXED_H

#include "backend/fault.h"
#include "backend/reduce.h"
#include "base/element.h"

// This many entries can travel in the task itself, which spares an upload, and the kernel a load.
#define SHORT_INDEX 32

// How the pairs find their rows on one side.
typedef struct Lookup {
  const char *entries;  // NULL if they are in `list`
  tycho_dtype dtype;
  bool wraps;          // a negative entry counts from the end
  int64_t entry_step;  // in bytes; 1 for the list, and 0 on a side without an index
  int64_t length;      // of the indexed axis; 1 on a side without an index
  int64_t row_step;    // in bytes
  int32_t list[SHORT_INDEX];
} Lookup;

// Entry i of the two indices makes pair i, which copies one row: all that lies at one position of the indexed
// axis.
//
// The three layouts have one shape. Along the axes that count the pairs, a side with an index stands still,
// and its lookup moves it. The written rows overlap neither the source's rows nor an index.
//
// A pair with an entry out of range is skipped, and reported if there is a fault to report to.
typedef struct IndexedTask {
  Layout dst, src;
  Layout pairs;  // has no data: an element's offset is the number of its pair
  int64_t pair_count;
  Lookup to, from;
  bool may_collide;   // several pairs may have one target, which the last that is not skipped must get
  bool zero_skipped;  // only where dst has no index
} IndexedTask;

typedef enum AlongMode { ALONG_TAKE, ALONG_PUT, ALONG_ADD } AlongMode;

// Gathers or scatters single elements: entry j of a row of `index` picks the element of that row of `x` which
// is copied to or from entry j of `values`. An entry that is out of range is reported, and takes a zero or
// writes nothing. What is written overlaps nothing else, and its strides give the order of the axes.
typedef struct AlongTask {
  Rows x, values;
  Rows index;  // int32, int64 or uint64
  AlongMode mode;
  bool may_collide;   // ALONG_PUT: several entries may have one target, which the last must get
  bool wraps;         // as in a Lookup; only for the long indexed copies that the GPU runs as this task
  uint64_t constant;  // holds the one element of `values`, if that has no data
} AlongTask;

// As many as fit the parameters of one kernel.
#define CONCAT_PIECES 112

// Rows of contiguous bytes, under 2 GiB in all.
typedef struct ConcatPiece {
  char *dst;
  const char *src;
  int64_t src_pitch, row_bytes;
} ConcatPiece;

typedef struct ConcatTask {
  int64_t rows, dst_pitch;  // of every piece
  int count;
  ConcatPiece pieces[CONCAT_PIECES];
} ConcatTask;

// A negative entry comes back as a huge one, so one comparison checks the range.
PORTABLE uint64_t lookup_entry(const Lookup *lookup, int64_t pair) {
  if (!lookup->entries) return (uint64_t)lookup->list[pair * lookup->entry_step];
  const char *entry = lookup->entries + pair * lookup->entry_step;
  tycho_dtype dtype = lookup->dtype;
  if (dtype == TYCHO_INT64 || dtype == TYCHO_UINT64) return element_load(entry, TYCHO_UINT64).as.u;
  if (dtype == TYCHO_INT32) return element_load(entry, TYCHO_INT32).as.u;
  if (dtype == TYCHO_UINT32) return element_load(entry, TYCHO_UINT32).as.u;
  if (dtype == TYCHO_INT16) return element_load(entry, TYCHO_INT16).as.u;
  if (dtype == TYCHO_UINT16) return element_load(entry, TYCHO_UINT16).as.u;
  if (dtype == TYCHO_INT8) return element_load(entry, TYCHO_INT8).as.u;
  return element_load(entry, TYCHO_UINT8).as.u;
}

// Adds `wrap`, which is the axis's length or 0, to a negative entry. One that is out of range stays as it is.
PORTABLE uint64_t wrap_entry(uint64_t entry, uint64_t wrap) {
  return entry + wrap < wrap ? entry + wrap : entry;
}

PORTABLE uint64_t lookup_wrap(const Lookup *lookup) {
  return lookup->wraps ? (uint64_t)lookup->length : 0;
}

PORTABLE uint64_t lookup_position(const Lookup *lookup, int64_t pair) {
  return wrap_entry(lookup_entry(lookup, pair), lookup_wrap(lookup));
}

PORTABLE bool lookup_allows(const Lookup *lookup, uint64_t entry) {
  return entry < (uint64_t)lookup->length;
}

PORTABLE void lookup_report(IndexFault *fault, const Lookup *lookup, uint64_t entry) {
  fault_report(fault, FAULT_OF_INDEX, lookup->dtype, entry, lookup->length);
}

// An entry of the index of an AlongTask, widened in the same way.
PORTABLE uint64_t along_entry(const char *entry, tycho_dtype dtype) {
  return dtype == TYCHO_INT32 ? (uint64_t) * (const int32_t *)entry : *(const uint64_t *)entry;
}

// Duplicate targets are found in a hash table with linear probing. This many slots keep it half empty.
PORTABLE uint64_t target_slots(int64_t targets) {
  uint64_t slots = 2;
  while (slots < 2 * (uint64_t)targets) slots *= 2;
  return slots;
}

// Two rounds, because one multiplication alone crowds evenly spaced targets together for some spacings.
PORTABLE uint64_t target_hash(uint64_t target) {
  for (int round = 0; round < 2; round++) {
    target *= 0x9E3779B97F4A7C15U;
    target ^= target >> 32;
  }
  return target;
}

#endif
