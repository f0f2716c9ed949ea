// The vectorised parts of the reductions. Each writes the state of every row of a tile, whose lines have
// LINE_CAPACITY elements at most.
#ifndef TYCHO_BACKEND_CPU_REDUCE_H
#define TYCHO_BACKEND_CPU_REDUCE_H

#include "backend/cpu/ops/tiles.h"
#include "backend/cpu/simd/dispatch.h"

// The most lines of a tile across rows. Their numbers fit a byte.
enum { MOST_LINES_ACROSS = 256 };

// The first element with the highest key.
typedef struct Extreme {
  uint64_t key;
  int64_t position;  // for argmax and argmin
  uint64_t bits;     // of the result, for max and min
} Extreme;

typedef union ReduceState {
  Partial partial;       // for the reductions of fold.h
  IntegerTotal integer;  // a count, or a sum or product of integers
  Extreme extreme;
} ReduceState;

typedef void TileReducer(ReduceState *states, const Tile *tile, Reduction reduction, double parameter);

// Runs the whole task now, on the elements that an expression computes for `x`.
struct Evaluator;
void reduce_evaluated(const ReduceTask *task, void *workspace, const struct Evaluator *evaluator);

SIMD_DECLARE(void, fold_tile,
             (ReduceState * states, const Tile *tile, Reduction reduction, double parameter));

// For what works on the bits of elements.
SIMD_DECLARE(void, reduce_words,
             (ReduceState * states, const Tile *tile, Reduction reduction, double parameter));

#endif
