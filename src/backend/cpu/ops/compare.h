// The vectorised part of a comparison.
#ifndef TYCHO_BACKEND_CPU_COMPARE_H
#define TYCHO_BACKEND_CPU_COMPARE_H

#include "backend/compare.h"
#include "backend/cpu/ops/tiles.h"
#include "backend/cpu/simd/dispatch.h"

// Tallies up to LINE_CAPACITY pairs, whose positions start at `position`. False if one of them needs the care
// of tally_add: it is not finite, its square is far from the middle of float64's range, or float64 rounds it.
SIMD_DECLARE(bool, tally_ordinary,
             (Tally * tally, const tycho_compare_options *options, int64_t position, Run a, Run b));

#endif
