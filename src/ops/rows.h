// Describing arrays to the kernels that work along an axis.
#ifndef TYCHO_OPS_ROWS_H
#define TYCHO_OPS_ROWS_H

#include "backend/reduce.h"

// Describes non-empty layouts whose shapes differ at most along `axis`, and uses them up. The rows are
// numbered as those of the first lie in memory.
void rows_describe(Rows *const *rows, Layout *layouts, int count, int axis);

#endif
