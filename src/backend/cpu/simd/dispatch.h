// Choosing among the versions of a function that were compiled for different instruction sets.
//
// The build compiles each file named *_simd.c once for every instruction set. Such a file includes vectors.h
// and defines its external functions as SIMD(name). A header declares them with SIMD_DECLARE, and any other
// file calls SIMD_CHOOSE(name)(arguments).
#ifndef TYCHO_BACKEND_CPU_SIMD_DISPATCH_H
#define TYCHO_BACKEND_CPU_SIMD_DISPATCH_H

#include <stdbool.h>

// The baseline is SSE2 on x86-64, and NEON on 64-bit ARM.
typedef enum SimdLevel { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 } SimdLevel;

// The best that the processor has, or a lower one if TYCHO_CPU_SIMD names it. It never changes.
SimdLevel simd_level(void);

// Extensions of AVX-512 that single loops use. None counts at a lower level.
typedef enum SimdFeature {
  SIMD_VNNI,
  SIMD_BF16,
  SIMD_FAST_BF16,  // its dot product is faster than multiplying floats, as on AMD's processors but not
                   // Intel's
} SimdFeature;

bool simd_has(SimdFeature feature);

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists
#ifdef __x86_64__
#define SIMD_DECLARE(Result, name, parameters) \
  Result name##_baseline parameters;           \
  Result name##_avx2 parameters;               \
  Result name##_avx512 parameters
#define SIMD_AT(name, level) \
  ((level) == SIMD_AVX512 ? name##_avx512 : (level) == SIMD_AVX2 ? name##_avx2 : name##_baseline)
#else
#define SIMD_DECLARE(Result, name, parameters) Result name##_baseline parameters
#define SIMD_AT(name, level) name##_baseline
#endif
#define SIMD_CHOOSE(name) SIMD_AT(name, simd_level())
// NOLINTEND(bugprone-macro-parentheses)

#endif
