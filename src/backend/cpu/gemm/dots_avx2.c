// Dot products in AVX2.
#include "backend/cpu/gemm/dots.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx2,fma,f16c")))
typedef __m256 Vector;
enum { TILE_ROWS = 3 };

TARGET PORTABLE Vector load_float16(const void *data) {
  return _mm256_cvtph_ps(_mm_loadu_si128(data));
}

TARGET PORTABLE Vector load_bfloat16(const void *data) {
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(data)), 16));
}

TARGET PORTABLE Vector multiply_add(Vector x, Vector y, Vector sum) {
  return _mm256_fmadd_ps(x, y, sum);
}

TARGET PORTABLE float total(Vector x) {
  __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1),
         two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

#include "backend/cpu/gemm/dots_loops.h"

// Every processor with these two also has F16C, which not every compiler can ask about.
static bool is_supported(void) {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

const DotsKernel dots_avx2 = {
    .name = "dots, AVX2", .few_rows = 64, .is_supported = is_supported, .run_panels = run_panels};
#endif
