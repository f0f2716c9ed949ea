// Finding the processor's vector instructions.
#include "backend/cpu/simd/dispatch.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static SimdLevel supported_level(void) {
#ifdef __x86_64__
  // Every processor with these two also has F16C, which not every compiler can ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return SIMD_BASELINE;
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512vl")
             ? SIMD_AVX512
             : SIMD_AVX2;
#else
  return SIMD_BASELINE;
#endif
}

static SimdLevel allowed_level(void) {
  const char *name = getenv("TYCHO_CPU_SIMD");
  if (name && strcmp(name, "baseline") == 0) return SIMD_BASELINE;
  return name && strcmp(name, "avx2") == 0 ? SIMD_AVX2 : SIMD_AVX512;
}

SimdLevel simd_level(void) {
  static atomic_int known = -1;
  int level = atomic_load_explicit(&known, memory_order_relaxed);
  if (level < 0) {
    SimdLevel supported = supported_level(), allowed = allowed_level();
    level = (int)(supported < allowed ? supported : allowed);
    atomic_store_explicit(&known, level, memory_order_relaxed);
  }
  return (SimdLevel)level;
}

bool simd_has(SimdFeature feature) {
#ifdef __x86_64__
  if (simd_level() < SIMD_AVX512) return false;
  if (feature == SIMD_VNNI) return __builtin_cpu_supports("avx512vnni");
  return __builtin_cpu_supports("avx512bf16") && (feature == SIMD_BF16 || __builtin_cpu_is("amd"));
#else
  return false;
#endif
}
