// What NVRTC reads before the user's source.
//
// It supplies what nvcc would take from the C library. And it lets the host learn a kernel's parameters with
// no GPU: the mangled name of `__tycho_report<...>` spells out a code for each. That holds its dtype in four
// bits, a bit for a pointer, one for const elements, and then its size or, for a pointer, the elements'
// alignment.
#ifndef TYCHO_BACKEND_CUDA_PRELUDE_H
#define TYCHO_BACKEND_CUDA_PRELUDE_H

#include "tycho/dtype.h"

#define PRELUDE_NAME "tycho-prelude"
#define PRELUDE_REPORT "__tycho_report<decltype(__tycho_describe(%s))>"

_Static_assert(TYCHO_FLOAT64 == 1 && TYCHO_INT8 == 7 && TYCHO_UINT8 == 11 && TYCHO_BOOL == 15,
               "the prelude has the numbers of the dtypes");

// The integer types are those of libcu++, which declares them again. Every name of our own is a reserved one,
// since the user's -D applies here too.
// clang-format off
#define PRELUDE                                                                                                \
  "typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;\n"       \
  "typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;\n"               \
  "typedef unsigned long long uint64_t, uintptr_t; typedef int64_t intptr_t; typedef long ssize_t;\n"          \
  "constexpr float INFINITY = __builtin_bit_cast(float, 0x7f800000);\n"                                        \
  "constexpr float NAN = __builtin_bit_cast(float, 0x7fc00000);\n"                                             \
  "struct __half; struct __nv_bfloat16; struct __nv_fp8_e4m3; struct __nv_fp8_e5m2;\n"                         \
                                                                                                               \
  "template <class> constexpr int __tycho_type = 0;\n"                                                         \
  "template <class _T> constexpr int __tycho_type<const _T> = __tycho_type<_T> | 32;\n"                        \
  "template <class _T> constexpr int __tycho_type<volatile _T> = __tycho_type<_T>;\n"                          \
  "template <class _T> constexpr int __tycho_type<const volatile _T> = __tycho_type<const _T>;\n"              \
  "#define __TYCHO(_T, _N) template <> constexpr int __tycho_type<_T> = _N;\n"                                 \
  "__TYCHO(double, 1) __TYCHO(float, 2) __TYCHO(__half, 3) __TYCHO(__nv_bfloat16, 4)\n"                        \
  "__TYCHO(__nv_fp8_e4m3, 5) __TYCHO(__nv_fp8_e5m2, 6) __TYCHO(char, 7) __TYCHO(int8_t, 7)\n"                  \
  "__TYCHO(int16_t, 8) __TYCHO(int32_t, 9) __TYCHO(long, 10) __TYCHO(int64_t, 10) __TYCHO(uint8_t, 11)\n"      \
  "__TYCHO(uint16_t, 12) __TYCHO(uint32_t, 13) __TYCHO(unsigned long, 14) __TYCHO(uint64_t, 14)\n"             \
  "__TYCHO(bool, 15)\n"                                                                                        \
                                                                                                               \
  "template <class, class = void> constexpr int __tycho_align = 1;\n"                                          \
  "template <class _T> constexpr int __tycho_align<_T, decltype(void(sizeof(_T)))> = alignof(_T);\n"           \
  "template <class _T> constexpr int __tycho_code = __tycho_type<_T> | sizeof(_T) << 6;\n"                     \
  "template <class _T> constexpr int __tycho_code<_T *> = __tycho_type<_T> | 16 | __tycho_align<_T> << 6;\n"   \
  "template <int...> struct __tycho_codes {};\n"                                                               \
  "template <class... _T> __device__ __tycho_codes<__tycho_code<_T>...> __tycho_describe(void (*)(_T...));\n"  \
  "template <class> __global__ void __tycho_report() {}\n"

// X(name, text): the C library's headers that source written for nvcc tends to include. NVRTC has their
// functions already.
#define FOR_EACH_STAND_IN(X)                                                                                   \
  X("assert.h", "") X("stddef.h", "") X("stdio.h", "")                                                         \
  X("stdint.h", "#include <cuda/std/cstdint>\n")                                                               \
  X("limits.h", "#include <cuda/std/climits>\n")                                                               \
  X("float.h", "#ifndef FLT_MAX\n#define FLT_MAX 0x1.fffffep127f\n#define FLT_MIN 0x1p-126f\n"                 \
               "#define FLT_EPSILON 0x1p-23f\n#define DBL_MAX 0x1.fffffffffffffp1023\n"                        \
               "#define DBL_MIN 0x1p-1022\n#define DBL_EPSILON 0x1p-52\n#endif\n")                             \
  X("math.h", "#ifndef M_PI\n#define M_PI 3.141592653589793\n#define M_E 2.718281828459045\n"                  \
              "#define M_LN2 0.6931471805599453\n#define M_LOG2E 1.4426950408889634\n"                         \
              "#define M_SQRT2 1.4142135623730951\n#define M_SQRT1_2 0.7071067811865476\n"                     \
              "#define M_2_SQRTPI 1.1283791670955126\n#endif\n")
// clang-format on

#endif
