// The tile of dot products whose vectors lie along k.
#ifndef TYCHO_BACKEND_CPU_DOTS_LOOPS_H
#define TYCHO_BACKEND_CPU_DOTS_LOOPS_H

#include "backend/cpu/simd/vectors.h"

// How many rows of a the registers can hold against four rows of b.
#if defined(TYCHO_SIMD_AVX512)
enum { DOTS_ROWS = 6 };
#elif defined(__aarch64__)
enum { DOTS_ROWS = 5 };
#else
enum { DOTS_ROWS = 3 };
#endif

#endif
