// Dot products in AVX-512.
#include "backend/cpu/gemm/dots.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TARGET __attribute__((target("avx512f")))
typedef __m512 Vector;
enum { TILE_ROWS = 6 };

TARGET PORTABLE Vector load_float16(const void *data) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(data));
}

TARGET PORTABLE Vector load_bfloat16(const void *data) {
  return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256(data)), 16));
}

TARGET PORTABLE Vector multiply_add(Vector x, Vector y, Vector sum) {
  return _mm512_fmadd_ps(x, y, sum);
}

TARGET PORTABLE float total(Vector x) {
  return _mm512_reduce_add_ps(x);
}

#include "backend/cpu/gemm/dots_loops.h"

static bool is_supported(void) {
  return __builtin_cpu_supports("avx512f");
}

const DotsKernel dots_avx512 = {
    .name = "dots, AVX-512", .few_rows = 128, .is_supported = is_supported, .run_panels = run_panels};
#endif
