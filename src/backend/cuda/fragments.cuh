// Matrices that are spread over the lanes of a warp, and their products with matrices in shared memory.
//
// A matrix has one or more *slabs* of 16 rows. Each row lies in a *quad* of four neighbouring lanes, as
// `multiply_add` leaves it. A lane numbers its own rows by `r`, and its own columns by `i`.
#ifndef TYCHO_BACKEND_CUDA_FRAGMENTS_CUH
#define TYCHO_BACKEND_CUDA_FRAGMENTS_CUH

#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/tensor.cuh"

constexpr int SIDE = 16;                 // of the square that `multiply_add` takes from its left operand
constexpr int CHUNK = VECTOR_BYTES / 2;  // the elements of one copy, and of a row of `load_matrices`

// A row in shared memory. The extra chunk keeps eight neighbouring lines on different banks.
template <class T, int WIDTH>
using Line = T[WIDTH + CHUNK];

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

// What one lane has of a matrix of floats. It starts as zeros.
template <int SLABS, int COLUMNS>
struct Fragment {
  static constexpr int OWN_ROWS = 2 * SLABS, OWN_COLUMNS = COLUMNS / QUAD;

  float pieces[SLABS][COLUMNS / 8][4] = {};

  __device__ float &at(int r, int i) {
    return pieces[r / 2][i / 2][r % 2 * 2 + i % 2];
  }

  // Adds the product of two squares to the square that starts at `column`.
  template <class T>
  __device__ void add(int slab, int column, uint4 left, uint4 right) {
    multiply_add<T>(pieces[slab][column / 8], left, {right.x, right.y});
    multiply_add<T>(pieces[slab][column / 8 + 1], left, {right.z, right.w});
  }
};

// The same in words of T, as the sum of two left operands.
template <class T, int SLABS, int COLUMNS>
struct SplitFragment {
  uint4 high[SLABS][COLUMNS / SIDE], low[SLABS][COLUMNS / SIDE];

  // Two neighbouring pieces of a result lie in the lanes just as a square of a left operand does.
  __device__ explicit SplitFragment(const Fragment<SLABS, COLUMNS> &whole) {
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++) {
#pragma unroll
      for (int square = 0; square < COLUMNS / SIDE; square++) {
        const float *left = whole.pieces[slab][2 * square], *right = whole.pieces[slab][2 * square + 1];
        SplitPair x = split_pair<T>(left[0], left[1]), y = split_pair<T>(left[2], left[3]);
        SplitPair z = split_pair<T>(right[0], right[1]), w = split_pair<T>(right[2], right[3]);
        high[slab][square] = {x.high, y.high, z.high, w.high};
        low[slab][square] = {x.low, y.low, z.low, w.low};
      }
    }
  }
};

// The dot product of each line of `a` with each of the COLUMNS lines of `b`.
template <class T, int WIDTH, int SLABS, int COLUMNS>
__device__ Fragment<SLABS, COLUMNS> multiply_lines(const Line<T, WIDTH> *a, const Line<T, WIDTH> *b) {
  int lane = threadIdx.x % WARP;
  Fragment<SLABS, COLUMNS> product;
#pragma unroll
  for (int d = 0; d < WIDTH; d += SIDE) {
    uint4 left[SLABS];
#pragma unroll
    for (int slab = 0; slab < SLABS; slab++)
      left[slab] = load_matrices<false>(&a[slab * SIDE + lane % 16][d + lane / 16 * 8]);
#pragma unroll
    for (int column = 0; column < COLUMNS; column += SIDE) {
      uint4 right = load_matrices<false>(&b[column + lane / 16 * 8 + lane % 8][d + lane / 8 % 2 * 8]);
#pragma unroll
      for (int slab = 0; slab < SLABS; slab++) product.template add<T>(slab, column, left[slab], right);
    }
  }
  return product;
}

// The product of `a` with COLUMNS columns of `b`, from `first` on.
template <class T, int WIDTH, int COLUMNS, int SLABS, int LINES>
__device__ Fragment<SLABS, COLUMNS> multiply_strip(const SplitFragment<T, SLABS, LINES> &a,
                                                   const Line<T, WIDTH> *b, int first) {
  int lane = threadIdx.x % WARP;
  Fragment<SLABS, COLUMNS> product;
#pragma unroll
  for (int square = 0; square < LINES / SIDE; square++) {
#pragma unroll
    for (int column = 0; column < COLUMNS; column += SIDE) {
      uint4 right = load_matrices<true>(&b[square * SIDE + lane % 16][first + column + lane / 16 * 8]);
#pragma unroll
      for (int slab = 0; slab < SLABS; slab++) {
        product.template add<T>(slab, column, a.high[slab][square], right);
        product.template add<T>(slab, column, a.low[slab][square], right);
      }
    }
  }
  return product;
}

#endif
