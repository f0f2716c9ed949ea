// Turning quantised codes into the A fragments of mma and wgmma, and reading their scales.
//
// Thread t of a quad has four *pairs* of each block of a row. Pair i is the columns 8i + 2t and 8i + 2t + 1,
// as one word of float16 or bfloat16. An integer code becomes a float when it is put into the mantissa of a
// power of two. Every function here is exact, but for `weight_pair`.
#ifndef TYCHO_BACKEND_CUDA_DEQUANTIZE_CUH
#define TYCHO_BACKEND_CUDA_DEQUANTIZE_CUH

#include "backend/cuda/tensor.cuh"
#include "backend/quantized.h"

// What a thread has of a block of one row.
struct BlockCodes {
  uint32_t low[2];  // word t of each 16 bytes of the codes. Only 8-bit codes have a second one
  uint32_t high;    // the word `high_word(bits)` of the block's high bits, if it has any
};

inline __device__ int high_word(int bits) {
  return bits == 6 ? threadIdx.x % QUAD / 2 : 0;
}

template <class T>
using PairOf = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

template <class To, class From>
__device__ __forceinline__ To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Rounds to nearest.
template <class T>
__device__ __forceinline__ uint32_t pair_of(float first, float second) {
  if constexpr (std::is_same_v<T, __half>) {
    return same_bits<uint32_t>(__floats2half2_rn(first, second));
  } else {
    return same_bits<uint32_t>(__floats2bfloat162_rn(first, second));
  }
}

template <class T>
__device__ __forceinline__ float2 floats_of(uint32_t pair) {
  if constexpr (std::is_same_v<T, __half>) return __half22float2(same_bits<__half2>(pair));
  return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
}

template <class T>
__device__ __forceinline__ uint32_t fma_pairs(uint32_t a, uint32_t b, uint32_t c) {
  using Pair = PairOf<T>;
  return same_bits<uint32_t>(__hfma2(same_bits<Pair>(a), same_bits<Pair>(b), same_bits<Pair>(c)));
}

// A pair that holds a small whole number twice. Unlike a conversion, this folds into a constant.
template <class T>
__host__ __device__ constexpr uint32_t constant_pair(int value) {
  constexpr int MANTISSA = std::is_same_v<T, __half> ? 10 : 7, ONE = (1 << (14 - MANTISSA)) - 1;
  int size = value < 0 ? -value : value, exponent = 0;
  while (size >> (exponent + 1)) exponent++;
  int bits = ((ONE + exponent - 1) << MANTISSA) + (size << MANTISSA >> exponent);
  return value ? 0x10001U * (value < 0 ? 0x8000 | bits : bits) : 0;
}

// The bits of `set` where the mask has a one, and else those of `clear`, in one instruction.
inline __device__ uint32_t select_bits(uint32_t mask, uint32_t set, uint32_t clear) {
  uint32_t bits;
  asm("lop3.b32 %0, %1, %2, %3, 0xca;" : "=r"(bits) : "r"(mask), "r"(set), "r"(clear));
  return bits;
}

// The two E4M3 numbers in the low half of a word.
template <class T>
__device__ __forceinline__ uint32_t float8_pair(uint32_t bytes) {
  uint32_t halves;
#if __CUDA_ARCH__ >= 890
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(static_cast<uint16_t>(bytes)));
#else
  uint32_t spread = __byte_perm(bytes, 0, 0x1404), sizes = spread >> 1 & 0x3f803f80;
  uint32_t nans = (sizes + 0x00800080) & 0x40004000;
  halves = fma_pairs<__half>(spread & 0x80008000 | sizes | nans, constant_pair<__half>(256), 0x80008000);
#endif
  if constexpr (std::is_same_v<T, __half>) return halves;
  float2 values = floats_of<__half>(halves);
  return __byte_perm(__float_as_uint(values.x), __float_as_uint(values.y), 0x7632);
}

// The power of two whose last bit of mantissa is worth 1.
template <class T>
constexpr int UNIT_POWER = std::is_same_v<T, __half> ? 1024 : 128;

// What `biased_pairs` adds to the codes.
template <class T>
__host__ __device__ constexpr int pair_bias(QuantizedLayout q) {
  return q.float8 ? 0 : q.bits == 8 && UNIT_POWER<T> == 128 ? -128 : UNIT_POWER<T>;
}

// Two bytes of a word, each as the low byte of UNIT_POWER.
template <class T, int FIRST, int SECOND>
__device__ __forceinline__ uint32_t byte_pair(uint32_t bytes) {
  constexpr uint32_t POWER = constant_pair<T>(UNIT_POWER<T>);
  return __byte_perm(bytes, POWER, 0x5050 | SECOND << 8 | FIRST);
}

// The top bit of a byte spills into the exponent of a bfloat16, and doubles the steps from 256 on. With
// h = (pair - 256) / 4, the byte less 128 is 4h below that and 2h above, or 3h - |h| in both cases.
inline __device__ uint32_t straighten(uint32_t pair) {
  using T = __nv_bfloat16;
  constexpr uint32_t QUARTER = 0x3e803e80, SHIFT = constant_pair<T>(-64), THREE = constant_pair<T>(3);
  uint32_t h = fma_pairs<T>(pair, QUARTER, SHIFT);
  return fma_pairs<T>(h, THREE, h | 0x80008000);
}

// The four pairs of a block, as code + pair_bias. That is the cheapest form to make.
template <class T, uint64_t KEY>
__device__ __forceinline__ void biased_pairs(uint32_t (&pairs)[4], BlockCodes codes) {
  constexpr QuantizedLayout Q = quantized_from_key(KEY);
  if constexpr (Q.float8) {
    for (int i = 0; i < 4; i++) pairs[i] = float8_pair<T>(codes.low[i / 2] >> i % 2 * 16);
  } else if constexpr (Q.bits == 8) {
    for (int i = 0; i < 4; i++) {
      pairs[i] = i % 2 ? byte_pair<T, 2, 3>(codes.low[i / 2]) : byte_pair<T, 0, 1>(codes.low[i / 2]);
      if constexpr (pair_bias<T>(Q) < 0) pairs[i] = straighten(pairs[i]);
    }
  } else if constexpr (Q.bits == 4) {
    constexpr uint32_t POWER = constant_pair<T>(UNIT_POWER<T>);
    for (int i = 0; i < 4; i++) pairs[i] = select_bits(0x000f000f, codes.low[0] >> 4 * i, POWER);
  } else {
    uint32_t high = Q.bits == 5 ? codes.high >> threadIdx.x % QUAD & 0x11111111
                                : codes.high >> threadIdx.x % 2 * 2 & 0x33333333;
    uint32_t even = select_bits(0x0f0f0f0f, codes.low[0], high << 4);
    uint32_t odd = select_bits(0x0f0f0f0f, codes.low[0] >> 4, high);
    for (int i = 0; i < 4; i++)
      pairs[i] = i / 2 ? byte_pair<T, 1, 3>(i % 2 ? odd : even) : byte_pair<T, 0, 2>(i % 2 ? odd : even);
  }
}

// The four pairs as code - zero, for a zero below 2^bits. The default is for the layout's constant zero.
template <class T, uint64_t KEY>
__device__ __forceinline__ void level_pairs(uint32_t (&pairs)[4], BlockCodes codes, uint32_t shift) {
  constexpr uint32_t ONE = constant_pair<T>(1);
  biased_pairs<T, KEY>(pairs, codes);
  for (uint32_t &pair : pairs) pair = fma_pairs<T>(pair, ONE, shift);
}

template <class T, uint64_t KEY>
__device__ __forceinline__ void level_pairs(uint32_t (&pairs)[4], BlockCodes codes) {
  constexpr QuantizedLayout Q = quantized_from_key(KEY);
  constexpr uint32_t SHIFT = constant_pair<T>(Q.float8 ? 0 : -pair_bias<T>(Q) - Q.zero);
  SHIFT ? level_pairs<T, KEY>(pairs, codes, SHIFT) : biased_pairs<T, KEY>(pairs, codes);
}

// The weights of a pair of levels, computed in float32 and rounded once, as `dequantize` gives them.
template <class T>
__device__ __forceinline__ uint32_t weight_pair(uint32_t levels, QuantizedGroup group) {
  float2 values = floats_of<T>(levels);
  return pair_of<T>(fmaf(group.scale, values.x, group.offset), fmaf(group.scale, values.y, group.offset));
}

// N neighbouring entries of the plane of groups, which one aligned load brings into registers.
template <uint64_t KEY, int N>
class GroupEntries {
 public:
  GroupEntries() = default;

  __device__ explicit GroupEntries(const void *entries) {
    if constexpr (BYTES < sizeof(uint32_t)) {
      words.lanes[0] = *static_cast<const std::conditional_t<BYTES == 1, uint8_t, uint16_t> *>(entries);
    } else {
      words = *static_cast<const Words *>(entries);
    }
  }

  // Nested scales and offsets come without the factors of their span. The index must be a constant.
  __device__ __forceinline__ QuantizedGroup operator[](int index) const {
    constexpr QuantizedLayout Q = quantized_from_key(KEY);
    int at = index * ENTRY;
    return {number(at), Q.has_offsets ? number(at + SIZE) : -0.0F,
            Q.has_zeros ? static_cast<uint8_t>(bits(at + ENTRY - SIZE)) : Q.zero};
  }

 private:
  static constexpr int SIZE = quantized_scale_bytes(quantized_from_key(KEY));
  static constexpr int ENTRY = quantized_group_bytes(quantized_from_key(KEY)), BYTES = N * ENTRY;
  static_assert((BYTES & (BYTES - 1)) == 0);
  using Words = Vector<uint32_t, (BYTES + 3) / 4>;

  __device__ __forceinline__ uint32_t bits(int at) const {
    return words.lanes[at / 4] >> at % 4 * 8;
  }

  __device__ __forceinline__ float number(int at) const {
    constexpr tycho_dtype DTYPE = quantized_from_key(KEY).scale_dtype;
    if constexpr (DTYPE == TYCHO_INT8) {
      float value;  // the conversion picks the byte itself
      asm("cvt.rn.f32.s8 %0, %1;" : "=f"(value) : "r"(__byte_perm(words.lanes[at / 4], 0, 0x7770 + at % 4)));
      return value;
    }
    if constexpr (DTYPE == TYCHO_FLOAT32) return __uint_as_float(bits(at));
    float2 both =
        floats_of<std::conditional_t<DTYPE == TYCHO_FLOAT16, __half, __nv_bfloat16>>(words.lanes[at / 4]);
    return at % 4 ? both.y : both.x;
  }

  Words words;
};

// The factors of a span's scales and of its offsets.
template <uint64_t KEY>
__device__ __forceinline__ float2 span_factors(const void *entry) {
  if constexpr (quantized_from_key(KEY).has_offsets)
    return __half22float2(*static_cast<const __half2 *>(entry));
  return {__half2float(*static_cast<const __half *>(entry)), 0};
}

#endif
