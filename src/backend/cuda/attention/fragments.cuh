// Matrices that are spread over the lanes of a warp, and their products with matrices in shared memory.
//
// A matrix has one or more *slabs* of 16 rows. Each row lies in a *quad* of four neighbouring lanes, as both
// mma and wgmma leave it. A lane numbers its own rows by `r`, and its own columns by `i`.
//
// float32 runs as 3xTF32: each factor is the sum of a high and a low TF32 number, and three of the four
// products count.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_FRAGMENTS_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_FRAGMENTS_CUH

#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/tensor.cuh"

constexpr int SIDE = 16;  // the rows of a slab, and the columns of a half type in one product

// The elements of one copy, and of a row of `load_matrices`.
template <class T>
constexpr int CHUNK = VECTOR_BYTES / sizeof(T);

// A row in shared memory. The extra chunk keeps eight neighbouring lines on different banks.
template <class T, int WIDTH>
using Line = T[WIDTH + CHUNK<T>];

// A lane has one row of every eight.
inline __device__ int own_row(int r) {
  return 8 * r + threadIdx.x % WARP / QUAD;
}

// And two neighbouring columns of every eight.
inline __device__ int own_column(int i) {
  return i / 2 * 8 + threadIdx.x % QUAD * 2 + i % 2;
}

inline __device__ float quad_max(float value) {
  value = fmaxf(value, shuffle_xor(value, 1));
  return fmaxf(value, shuffle_xor(value, 2));
}

inline __device__ float quad_sum(float value) {
  value += shuffle_xor(value, 1);
  return value + shuffle_xor(value, 2);
}

// Lane j's word i changes places with lane i's word j.
inline __device__ uint4 quad_transpose(uint4 words) {
  auto trade = [](uint32_t &low, uint32_t &high, int distance) {
    bool upper = threadIdx.x & distance;
    uint32_t received = shuffle_xor(upper ? low : high, distance);
    low = upper ? received : low;
    high = upper ? high : received;
  };
  trade(words.x, words.y, 1), trade(words.z, words.w, 1);
  trade(words.x, words.z, 2), trade(words.y, words.w, 2);
  return words;
}

template <class T>
__device__ uint32_t pack_pair(float first, float second) {
  auto word = [](auto pair) { return *reinterpret_cast<uint32_t *>(&pair); };
  return std::is_same_v<T, __half> ? word(__floats2half2_rn(first, second))
                                   : word(__floats2bfloat162_rn(first, second));
}

// A sum of products with high halves, and what the low halves add. An infinity has no low half.
inline __device__ float high_plus_low(float high, float low) {
  return isinf(high) ? high : high + low;
}

// What one lane has of a matrix of floats. It starts as zeros.
template <int SLABS, int COLUMNS>
struct Fragment {
  static constexpr int OWN_ROWS = 2 * SLABS, OWN_COLUMNS = COLUMNS / QUAD;

  float pieces[SLABS][COLUMNS / 8][4];

  // An initialiser would be a loop, which can leave the whole matrix in local memory.
  __device__ __forceinline__ Fragment() {
#pragma unroll
    for (int i = 0; i < OWN_ROWS * OWN_COLUMNS; i++) at(i / OWN_COLUMNS, i % OWN_COLUMNS) = 0;
  }

  __device__ float &at(int r, int i) {
    return pieces[r / 2][i / 2][r % 2 * 2 + i % 2];
  }

  __device__ __forceinline__ void scale_rows(const float (&factors)[OWN_ROWS]) {
#pragma unroll
    for (int r = 0; r < OWN_ROWS; r++) {
#pragma unroll
      for (int i = 0; i < OWN_COLUMNS; i++) at(r, i) = __fmul_rn(at(r, i), factors[r]);
    }
  }

  // The 16 columns from `column` on as a left operand, which lies in the lanes just as two pieces do.
  template <class T>
  __device__ uint4 operand(int slab, int column) const {
    const float *left = pieces[slab][column / 8], *right = pieces[slab][column / 8 + 1];
    return {pack_pair<T>(left[0], left[1]), pack_pair<T>(left[2], left[3]), pack_pair<T>(right[0], right[1]),
            pack_pair<T>(right[2], right[3])};
  }
};

// As `multiply_add`, over 8 terms. It ignores the last 13 bits of each.
inline __device__ void multiply_add_tf32(float (&sums)[4], uint4 a, uint2 b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
}

// Tensor cores round their sums towards zero, so the small products are summed apart from the large ones. The
// left factor is rounded and the right one cut, which leaves the dropped product without a bias.
inline __device__ void multiply_add_float32(float (&high)[4], float (&low)[4], uint4 a, uint2 b) {
  constexpr uint32_t KEPT = 0xFFFFE000, HALF_UNIT = 0x1000;
  auto rounded = [](uint32_t x) { return (x + HALF_UNIT) & KEPT; };
  auto minus = [](uint32_t x, uint32_t y) {
    return __float_as_uint(__uint_as_float(x) - __uint_as_float(y));
  };
  uint4 top = {rounded(a.x), rounded(a.y), rounded(a.z), rounded(a.w)};
  multiply_add_tf32(low, {minus(a.x, top.x), minus(a.y, top.y), minus(a.z, top.z), minus(a.w, top.w)}, b);
  multiply_add_tf32(high, top, b);
  multiply_add_tf32(low, top, {minus(b.x, b.x & KEPT), minus(b.y, b.y & KEPT)});
}

// The dot product of each row on the left with each of the COLUMNS lines. `left(slab, d)` gives the operand
// of two chunks from the element `d` on.
template <class T, int WIDTH, int SLABS, int COLUMNS, class Left>
__device__ __forceinline__ Fragment<SLABS, COLUMNS> multiply_lines(Left left, const Line<T, WIDTH> *lines) {
  int lane = threadIdx.x % WARP;
  Fragment<SLABS, COLUMNS> product, low;
#pragma unroll
  for (int d = 0; d < WIDTH; d += 2 * CHUNK<T>) {
    uint4 a[SLABS];
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) a[slab] = left(slab, d);
#pragma unroll
    for (int column = 0; column < COLUMNS; column += SIDE) {
      uint4 words =
          load_matrices<false>(&lines[column + lane / 16 * 8 + lane % 8][d + lane / 8 % 2 * CHUNK<T>]);
#pragma unroll
      for (int i = 0; i < 2 * SLABS; i++) {
        int slab = i / 2, piece = column / 8 + i % 2;
        uint2 b = i % 2 ? uint2{words.z, words.w} : uint2{words.x, words.y};
        if constexpr (std::is_same_v<T, float>) {
          multiply_add_float32(product.pieces[slab][piece], low.pieces[slab][piece], a[slab], b);
        } else {
          multiply_add<T>(product.pieces[slab][piece], a[slab], b);
        }
      }
    }
  }
  if constexpr (std::is_same_v<T, float>) {
#pragma unroll
    for (int r = 0; r < product.OWN_ROWS; r++) {
#pragma unroll
      for (int i = 0; i < product.OWN_COLUMNS; i++)
        product.at(r, i) = high_plus_low(product.at(r, i), low.at(r, i));
    }
  }
  return product;
}

// Adds the product of `weights` with the lines.
template <class T, int WIDTH, int SLABS, int LINES>
__device__ __forceinline__ void add_weighted_lines(Fragment<SLABS, WIDTH> &sums,
                                                   const Fragment<SLABS, LINES> &weights,
                                                   const Line<T, WIDTH> *lines) {
  int lane = threadIdx.x % WARP;
  if constexpr (std::is_same_v<T, float>) {
    // The terms may come in any order, and in this one a lane has its weights already.
#pragma unroll
    for (int piece = 0; piece < WIDTH / 8; piece++) {
      float high[SLABS][4] = {}, low[SLABS][4] = {};
#pragma unroll
      for (int line = 0; line < LINES; line += 8) {
        auto term = [&](int i) {
          return __float_as_uint(lines[line + own_column(i)][8 * piece + own_row(0)]);
        };
        uint2 b = {term(0), term(1)};
#pragma unroll
        for (int slab = 0; slab < SLABS; slab++) {
          auto weight = [&](int i) { return __float_as_uint(weights.pieces[slab][line / 8][i]); };
          multiply_add_float32(high[slab], low[slab], {weight(0), weight(2), weight(1), weight(3)}, b);
        }
      }
#pragma unroll
      for (int i = 0; i < 4 * SLABS; i++)
        sums.pieces[i / 4][piece][i % 4] += high_plus_low(high[i / 4][i % 4], low[i / 4][i % 4]);
    }
  } else {
#pragma unroll
    for (int line = 0; line < LINES; line += SIDE) {
#pragma unroll
      for (int d = 0; d < WIDTH; d += SIDE) {
        uint4 words = load_matrices<true>(&lines[line + lane % 16][d + lane / 16 * 8]);
#pragma unroll
        for (int slab = 0; slab < SLABS; slab++) {
          uint4 a = weights.template operand<T>(slab, line);
          multiply_add<T>(sums.pieces[slab][d / 8], a, {words.x, words.y});
          multiply_add<T>(sums.pieces[slab][d / 8 + 1], a, {words.z, words.w});
        }
      }
    }
  }
}

// One instruction for the half types, whose weights are rounded far more coarsely.
template <class T>
__device__ float tanh_for(float x) {
  if constexpr (std::is_same_v<T, float>) return tanhf(x);
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

#endif
