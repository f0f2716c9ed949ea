// Vectors as wide as the instruction set that a *_simd.c file is being compiled for. See dispatch.h.
//
// They are GCC's vector types: arithmetic takes a vector or a scalar on either side, `x[i]` is a lane, and a
// comparison gives a mask with all bits of a lane set or clear. Every function here exists as floats_* for
// Floats and as doubles_* for Doubles, unless it is written out. No lane's result depends on another lane,
// so the end of an array is computed in a padded vector, never by scalar code that would round differently.
#ifndef TYCHO_BACKEND_CPU_SIMD_VECTORS_H
#define TYCHO_BACKEND_CPU_SIMD_VECTORS_H

#include <math.h>

#include "backend/cpu/halves.h"
#include "backend/cpu/simd/dispatch.h"
#include "base/dtype.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(TYCHO_SIMD_AVX512)
#define SIMD(name) name##_avx512
#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
#elif defined(TYCHO_SIMD_AVX2)
#define SIMD(name) name##_avx2
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
#else
#define SIMD(name) name##_baseline
#define VECTOR_BYTES 16
#endif

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef __typeof__((Floats){0} < (Floats){0}) FloatsMask;  // also a vector of int32
typedef __typeof__((Doubles){0} < (Doubles){0}) DoublesMask;
typedef uint32_t FloatsBits __attribute__((vector_size(VECTOR_BYTES)));

enum { FLOATS_LANES = VECTOR_BYTES / sizeof(float), DOUBLES_LANES = VECTOR_BYTES / sizeof(double) };

// An array of vectors stays in registers only if the loops over it are gone.
#define UNROLLED _Pragma("GCC unroll 16")
#define ROLLED _Pragma("GCC unroll 1")

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parts of names

// The body of a function that computes `lane`, an expression of `i`, for each lane in turn.
#define RETURN_BY_LANES(Vector, lane)                                             \
  Vector result = {0};                                                            \
  for (size_t i = 0; i < sizeof result / sizeof result[0]; i++) result[i] = lane; \
  return result

// What one instruction does, where there is one. `ps` and `f32` name the type for x86 and NEON, `f` for libm.
#if defined(TYCHO_SIMD_AVX512)
#define RETURN_ROUNDED(Vector, ps, f32, mode, neon, libm) \
  return X86(roundscale_##ps)(x, (mode) | _MM_FROUND_NO_EXC)
#define HAS_ANY(mask) (_mm512_test_epi32_mask((__m512i)(mask), (__m512i)(mask)) != 0)
#elif defined(TYCHO_SIMD_AVX2)
#define RETURN_ROUNDED(Vector, ps, f32, mode, neon, libm) \
  return X86(round_##ps)(x, (mode) | _MM_FROUND_NO_EXC)
#define HAS_ANY(mask) (_mm256_movemask_ps((__m256)(mask)) != 0)
#else
#ifdef __aarch64__
#define RETURN_ROUNDED(Vector, ps, f32, mode, neon, libm) return neon##_##f32(x)
#else
#define RETURN_ROUNDED(Vector, ps, f32, mode, neon, libm) RETURN_BY_LANES(Vector, libm(x[i]))
#endif
#define HAS_ANY(mask) ((((DoublesMask)(mask))[0] | ((DoublesMask)(mask))[1]) != 0)
#endif

#if defined(X86)
#define HAS_FUSED_MULTIPLY_ADD 1
#define MULTIPLY_ADD(ps, f32) X86(fmadd_##ps)(x, y, z)
#define RETURN_SQRT(Vector, ps, f) return X86(sqrt_##ps)(x)
#elif defined(__aarch64__)
#define HAS_FUSED_MULTIPLY_ADD 1
#define MULTIPLY_ADD(ps, f32) vfmaq_##f32(z, x, y)
#else
#define HAS_FUSED_MULTIPLY_ADD 0
#define MULTIPLY_ADD(ps, f32) (x * y + z)
#endif
#ifndef RETURN_SQRT
#define RETURN_SQRT(Vector, ps, f) RETURN_BY_LANES(Vector, sqrt##f(x[i]))
#endif

// Moves the first `count` lanes between `x` and `data`. A masked move touches no memory under the others.
#if defined(TYCHO_SIMD_AVX512)
#define FIRST_WORDS ((__mmask16)((1U << (size_t)count * sizeof x[0] / 4) - 1))
#define LOAD_SOME(Vector) x = (Vector)_mm512_mask_loadu_ps((__m512)x, FIRST_WORDS, data)
#define STORE_SOME _mm512_mask_storeu_ps(data, FIRST_WORDS, (__m512)x)
#elif defined(TYCHO_SIMD_AVX2)
#define FIRST_WORDS ((Floats){0, 4, 8, 12, 16, 20, 24, 28} < (float)(count * (int64_t)sizeof x[0]))
#define LOAD_SOME(Vector) \
  x = (Vector)_mm256_blendv_ps((__m256)x, _mm256_maskload_ps(data, (__m256i)FIRST_WORDS), (__m256)FIRST_WORDS)
#define STORE_SOME memcpy(data, &x, (size_t)count * sizeof x[0])  // AMD's masked store is slower
#else
#define LOAD_SOME(Vector) memcpy(&x, data, (size_t)count * sizeof x[0])
#define STORE_SOME memcpy(data, &x, (size_t)count * sizeof x[0])
#endif

#define DEFINE_VECTOR_FUNCTIONS(prefix, Vector, Scalar, ps, f32, f)                     \
  PORTABLE Vector prefix##_splat(Scalar value) {                                        \
    return value - (Vector){0};                                                         \
  }                                                                                     \
  PORTABLE Vector prefix##_load(const void *data) {                                     \
    Vector x;                                                                           \
    memcpy(&x, data, sizeof x);                                                         \
    return x;                                                                           \
  }                                                                                     \
  PORTABLE void prefix##_store(void *data, Vector x) {                                  \
    memcpy(data, &x, sizeof x);                                                         \
  }                                                                                     \
  /* These two move fewer elements than a vector has lanes. */                          \
  PORTABLE Vector prefix##_load_some(const void *data, int64_t count, Scalar padding) { \
    Vector x = prefix##_splat(padding);                                                 \
    LOAD_SOME(Vector);                                                                  \
    return x;                                                                           \
  }                                                                                     \
  PORTABLE void prefix##_store_some(void *data, Vector x, int64_t count) {              \
    STORE_SOME;                                                                         \
  }                                                                                     \
  PORTABLE Vector prefix##_select(Vector##Mask mask, Vector yes, Vector no) {           \
    return (Vector)(((Vector##Mask)yes & mask) | ((Vector##Mask)no & ~mask));           \
  }                                                                                     \
  PORTABLE bool prefix##_any(Vector##Mask mask) {                                       \
    return HAS_ANY(mask);                                                               \
  }                                                                                     \
  PORTABLE Vector prefix##_copysign(Vector x, Vector sign) {                            \
    return prefix##_select((Vector##Mask)prefix##_splat((Scalar)-0.0), sign, x);        \
  }                                                                                     \
  PORTABLE Vector prefix##_fabs(Vector x) {                                             \
    return prefix##_copysign(x, (Vector){0});                                           \
  }                                                                                     \
  /* x * y + z, rounded once if HAS_FUSED_MULTIPLY_ADD. */                              \
  PORTABLE Vector prefix##_multiply_add(Vector x, Vector y, Vector z) {                 \
    return MULTIPLY_ADD(ps, f32);                                                       \
  }                                                                                     \
  PORTABLE Vector prefix##_sqrt(Vector x) {                                             \
    RETURN_SQRT(Vector, ps, f);                                                         \
  }                                                                                     \
  PORTABLE Vector prefix##_floor(Vector x) {                                            \
    RETURN_ROUNDED(Vector, ps, f32, _MM_FROUND_TO_NEG_INF, vrndmq, floor##f);           \
  }                                                                                     \
  PORTABLE Vector prefix##_ceil(Vector x) {                                             \
    RETURN_ROUNDED(Vector, ps, f32, _MM_FROUND_TO_POS_INF, vrndpq, ceil##f);            \
  }                                                                                     \
  PORTABLE Vector prefix##_trunc(Vector x) {                                            \
    RETURN_ROUNDED(Vector, ps, f32, _MM_FROUND_TO_ZERO, vrndq, trunc##f);               \
  }                                                                                     \
  PORTABLE Vector prefix##_rint(Vector x) {                                             \
    RETURN_ROUNDED(Vector, ps, f32, _MM_FROUND_TO_NEAREST_INT, vrndnq, rint##f);        \
  }                                                                                     \
  /* For results. LuaJIT takes a NaN with some payloads for a pointer. */               \
  PORTABLE Vector prefix##_without_payload(Vector x) {                                  \
    return prefix##_select(x == x, x, prefix##_splat(NAN));                             \
  }

// Without optimisation, GCC's own macros for AVX-512 would set off this warning.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
DEFINE_VECTOR_FUNCTIONS(floats, Floats, float, ps, f32, f)
DEFINE_VECTOR_FUNCTIONS(doubles, Doubles, double, pd, f64, )
// NOLINTEND(bugprone-macro-parentheses)

typedef uint16_t Halves __attribute__((vector_size(VECTOR_BYTES / 2)));

// Compilers turn the generic conversions into several shuffles.
PORTABLE FloatsBits halves_extend(Halves codes) {
#if defined(TYCHO_SIMD_AVX512)
  return (FloatsBits)_mm512_cvtepu16_epi32((__m256i)codes);
#elif defined(TYCHO_SIMD_AVX2)
  return (FloatsBits)_mm256_cvtepu16_epi32((__m128i)codes);
#else
  return __builtin_convertvector(codes, FloatsBits);
#endif
}

PORTABLE Halves halves_truncate(FloatsBits codes) {
#ifdef TYCHO_SIMD_AVX2
  return (Halves)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)codes),
                                  _mm256_extracti128_si256((__m256i)codes, 1));
#else
  return __builtin_convertvector(codes, Halves);
#endif
}

// Loads FLOATS_LANES elements of float32, float16 or bfloat16. A NaN may keep its payload.
PORTABLE Floats floats_load_as(const void *data, tycho_dtype dtype) {
  if (dtype == TYCHO_FLOAT32) return floats_load(data);
  Halves codes;
  memcpy(&codes, data, sizeof codes);
  if (dtype == TYCHO_BFLOAT16) return (Floats)(halves_extend(codes) << 16);
#if defined(TYCHO_SIMD_AVX512)
  return _mm512_cvtph_ps((__m256i)codes);
#elif defined(TYCHO_SIMD_AVX2)
  return _mm256_cvtph_ps((__m128i)codes);
#elif defined(__aarch64__)
  return vcvt_f32_f16(vreinterpret_f16_u16(codes));
#else
  FloatsBits bits = halves_extend(codes);
  FloatsMask magnitude = (FloatsMask)bits & HALF_MAGNITUDE;
  FloatsMask large = (magnitude << FLOAT16_DROPPED_BITS) + FLOAT16_REBIAS;
  large |= (magnitude >= FLOAT16_INFINITY) & FLOAT_INFINITY_BITS;
  Floats small = __builtin_convertvector(magnitude, Floats) * 0x1p-24F;
  return floats_copysign(floats_select(magnitude < FLOAT16_SMALLEST_NORMAL, small, (Floats)large),
                         (Floats)(bits << 16));
#endif
}

// The same for fewer elements than lanes, which zeros follow.
__attribute__((noinline, unused)) static Floats floats_load_some_as(const void *data, tycho_dtype dtype,
                                                                    int64_t count) {
  char padded[VECTOR_BYTES] = {0};
  memcpy(padded, data, (size_t)(count * dtype_size(dtype)));
  return floats_load_as(padded, dtype);
}

// The sum of the lanes, in a fixed order.
PORTABLE float floats_total(Floats x) {
#if defined(TYCHO_SIMD_AVX512)
  return _mm512_reduce_add_ps(x);
#elif defined(TYCHO_SIMD_AVX2)
  __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
#elif defined(__aarch64__)
  return vaddvq_f32(x);
#else
  return (x[0] + x[2]) + (x[1] + x[3]);
#endif
}

// The upper half of each lane is `x` as bfloat16.
PORTABLE FloatsBits floats_round_to_bfloat16(Floats x) {
  FloatsMask is_number = x == x;  // NOLINT(misc-redundant-expression): a NaN differs from itself
  FloatsBits bits = (FloatsBits)x, rounded = bits + 0x7FFF + (bits >> 16 & 1);
  return (FloatsBits)floats_select(is_number, (Floats)rounded,
                                   floats_splat(float_from_bits(FLOAT_MAGNITUDE)));
}

// A whole vector of bfloat16 widens without a shuffle into its even elements and its odd ones.
PORTABLE Floats floats_load_alternate(const void *data, bool odd) {
  FloatsBits codes = (FloatsBits)floats_load(data);
  return (Floats)(odd ? codes & 0xFFFF0000 : codes << 16);
}

PORTABLE void floats_store_alternate(void *data, Floats even, Floats odd) {
  floats_store(data,
               (Floats)(floats_round_to_bfloat16(even) >> 16 | (floats_round_to_bfloat16(odd) & 0xFFFF0000)));
}

PORTABLE Halves halves_from_floats(Floats x, tycho_dtype dtype) {
  if (dtype == TYCHO_BFLOAT16) return halves_truncate(floats_round_to_bfloat16(x) >> 16);
  FloatsMask is_number = x == x;  // NOLINT(misc-redundant-expression): a NaN differs from itself
  x = floats_select(is_number, x, floats_splat(float_from_bits(FLOAT_MAGNITUDE)));
#if defined(X86)
  return (Halves)X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__aarch64__)
  return vreinterpret_u16_f16(vcvt_f16_f32(x));
#else
  RETURN_BY_LANES(Halves, float16_narrow(x[i]));
#endif
}

#pragma GCC diagnostic pop

// Calls a PORTABLE function with one of those three dtypes as a constant first argument.
#define WITH_FLOAT_DTYPE(dtype, function, ...)                         \
  ((dtype) == TYCHO_FLOAT16    ? function(TYCHO_FLOAT16, __VA_ARGS__)  \
   : (dtype) == TYCHO_BFLOAT16 ? function(TYCHO_BFLOAT16, __VA_ARGS__) \
                               : function(TYCHO_FLOAT32, __VA_ARGS__))

// Stores FLOATS_LANES elements of those dtypes, rounded as by `cast`. A NaN loses its payload.
PORTABLE void floats_store_as(void *data, tycho_dtype dtype, Floats x) {
  if (dtype == TYCHO_FLOAT32) {
    floats_store(data, floats_without_payload(x));
  } else {
    Halves codes = halves_from_floats(x, dtype);
    memcpy(data, &codes, sizeof codes);
  }
}

#endif
