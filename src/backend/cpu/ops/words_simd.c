// The reductions that work on the bits of elements: extremes, counts, and sums and products of integers.
#include "backend/cpu/ops/reduce.h"
#include "backend/cpu/simd/vectors.h"

// How the words of one dtype are read. The masks are cut to the width of a word.
typedef struct Reading {
  DtypeKind kind;
  uint64_t top;       // the highest bit
  uint64_t infinity;  // of a float; larger magnitudes are NaN
  uint64_t nan;       // as it is stored
  uint64_t bias;      // `top` for signed integers, which it makes unsigned
  uint64_t reversal;  // all ones if the smallest element is sought
  bool gives_position;
} Reading;

static Reading reading_of(tycho_dtype dtype, Reduction reduction) {
  Reading reading = {dtype_traits(dtype).kind, (uint64_t)1 << ((8 * dtype_size(dtype) - 1) & 63),
                     .gives_position = reduction_gives_position(reduction)};
  if (reading.kind == DTYPE_KIND_FLOAT && reduction_chooses(reduction)) {
    element_store(&reading.infinity, dtype, scalar_float(INFINITY));
    element_store(&reading.nan, dtype, scalar_float(NAN));
  }
  if (reading.kind == DTYPE_KIND_SIGNED) reading.bias = reading.top;
  if (reduction_seeks_smallest(reduction)) reading.reversal = UINT64_MAX;
  return reading;
}

#define Word uint8_t
#define Signed int8_t
#define Count uint16_t
#define Sum uint32_t
#define SIZED(name) name##_8
#include "backend/cpu/ops/words_loops.h"

#define Word uint16_t
#define Signed int16_t
#define Count uint16_t
#define Sum uint32_t
#define SIZED(name) name##_16
#include "backend/cpu/ops/words_loops.h"

#define Word uint32_t
#define Signed int32_t
#define Count uint32_t
#define Sum uint64_t
#define SIZED(name) name##_32
#include "backend/cpu/ops/words_loops.h"

#define Word uint64_t
#define Signed int64_t
#define Count uint64_t
#define Sum uint64_t
#define SIZED(name) name##_64
#include "backend/cpu/ops/words_loops.h"

void SIMD(reduce_words)(ReduceState *states, const Tile *tile, Reduction reduction, double parameter) {
  Reading reading = reading_of(tile->line.dtype, reduction);
  switch (dtype_size(tile->line.dtype)) {
    case 1: reduce_8(states, tile, reduction, reading); break;
    case 2: reduce_16(states, tile, reduction, reading); break;
    case 4: reduce_32(states, tile, reduction, reading); break;
    default: reduce_64(states, tile, reduction, reading); break;
  }
}
