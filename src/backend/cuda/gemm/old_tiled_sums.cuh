// The accumulators of a tiled product, and the three ways to add a stage to them: Hopper's wgmma, mma.sync
// on older GPUs, and FMA for float32.
//
// A stage has one or two *panels*. A panel has TILED_COLUMNS lines of weights and then ROWS lines of input,
// each of 128 bytes, in the 128-byte swizzle of wgmma. The weights are the left operand of the MMA, so that
// the rows of input can be any multiple of 16. They pass through registers, in `load_weights`.
#ifndef TYCHO_BACKEND_CUDA_TILED_SUMS_CUH
#define TYCHO_BACKEND_CUDA_TILED_SUMS_CUH

#include "backend/cuda/gemm/old_tiled.h"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/tensor.cuh"

constexpr int LINE_VECTORS = TILED_LINE_BYTES / VECTOR_BYTES;
constexpr int WEIGHT_BYTES = TILED_COLUMNS * TILED_LINE_BYTES;  // of a panel

template <int ROWS>
constexpr int PANEL_BYTES = WEIGHT_BYTES + ROWS *TILED_LINE_BYTES;

inline __device__ uint32_t swizzled(int line, int vector) {
  return line * TILED_LINE_BYTES + (vector ^ line % 8) * VECTOR_BYTES;
}

// The MMA gives a thread two lines that are eight apart. With this order they are neighbouring columns.
inline __device__ int column_of_line(int line) {
  return line / 16 * 16 + line % 8 * 2 + line / 8 % 2;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define HAS_WGMMA 1

// sums[64, N] += a[64, 16] * b[N, 16]^T, by a warpgroup, asynchronously. `b` is a matrix descriptor.
template <class T, int N>
__device__ __forceinline__ void multiply_async(float (*sums)[4], uint4 a, uint64_t b) {
#define SUMS_8(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define SUMS_16(i) SUMS_8(i), SUMS_8(i + 1)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 2)
#define SUMS_64(i) SUMS_32(i), SUMS_32(i + 4)
#define WGMMA(n, type, operands)                                                                            \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " " operands ", 1, 1, 1, 0;" \
               : SUMS_##n(0)                                                                                \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b))
#define WGMMA_OF(n, operands)                \
  if constexpr (std::is_same_v<T, __half>) { \
    WGMMA(n, "f16", operands);               \
  } else {                                   \
    WGMMA(n, "bf16", operands);              \
  }
  if constexpr (N == 16) {
    WGMMA_OF(16, "{%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9, %10, %11}, %12")
  } else if constexpr (N == 32) {
    WGMMA_OF(
        32,
        "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, {%16, %17, %18, %19}, %20")
  } else {
    WGMMA_OF(64,
             "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, "
             "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, %36")
  }
#undef WGMMA_OF
#undef WGMMA
#undef SUMS_64
#undef SUMS_32
#undef SUMS_16
#undef SUMS_8
}

// The descriptor of swizzled lines, with 1,024 bytes from each eight to the next.
inline __device__ uint64_t describe_lines(uint32_t address) {
  constexpr uint64_t SWIZZLE_128 = 1ULL << 62, STRIDE = 64ULL << 32, UNUSED_LEADING = 1 << 16;
  return SWIZZLE_128 | STRIDE | UNUSED_LEADING | (address & 0x3FFFF) / 16;
}
#endif

// A warp has 16 lines of weights, against all the rows.
template <class T, int ROWS>
class TileSums {
 public:
  // Every thread calls it between its copies to a stage and the barrier, since wgmma reads through the async
  // proxy.
  __device__ static void publish() {
#ifdef HAS_WGMMA
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  }

  // Calls `meanwhile` once, at the best time for other work.
  template <int PANELS, class Meanwhile>
  __device__ __forceinline__ void add(uint32_t stage, Meanwhile meanwhile) {
#ifdef HAS_WGMMA
    if constexpr (PANELS == 1 || ROWS <= 64) {
      add_panels<PANELS>(stage, meanwhile);
    } else {  // the registers hold only one panel of weights beside these sums
      add_panels<1>(stage, meanwhile);
      add_panels<1>(stage + PANEL_BYTES<ROWS>, [] {});
    }
#else
    meanwhile();
#pragma unroll 1
    for (int i = 0; i < PANELS; i++) add_panel(stage + i * PANEL_BYTES<ROWS>);
#endif
  }

  __device__ static int first_row() {
    return threadIdx.x % QUAD * 2;
  }

  __device__ static int first_column() {
    return threadIdx.x / QUAD * 2;
  }

  // Calls `use(row, column, left, right)` for each pair of neighbouring columns that this thread has. The row
  // and the column count from its first.
  template <class Use>
  __device__ __forceinline__ void each_pair(Use use) const {
#pragma unroll
    for (int i = 0; i < ROWS / QUAD; i++)
      use(i / 2 * 8 + i % 2, 0, sums[i / 2][i % 2], sums[i / 2][2 + i % 2]);
  }

 private:
  static constexpr int SQUARES = LINE_VECTORS / 2;  // of 16 lines by 16 elements

  __device__ static void load_weights(uint4 (&weights)[SQUARES], uint32_t panel) {
    int lane = threadIdx.x % WARP, line = threadIdx.x / WARP * 16 + lane % 16;
#pragma unroll
    for (int i = 0; i < SQUARES; i++) weights[i] = load_matrices(panel + swizzled(line, 2 * i + lane / 16));
  }

#ifdef HAS_WGMMA
  // Keeps the compiler from moving its own uses of the sums across the fences.
  __device__ __forceinline__ void pin() {
#pragma unroll
    for (int i = 0; i < ROWS / 2; i++) asm volatile("" : "+f"(sums[i / 4][i % 4]) : : "memory");
  }

  template <int PANELS, class Meanwhile>
  __device__ __forceinline__ void add_panels(uint32_t first, Meanwhile meanwhile) {
    uint4 weights[PANELS][SQUARES];
#pragma unroll
    for (int i = 0; i < PANELS; i++) load_weights(weights[i], first + i * PANEL_BYTES<ROWS>);
    pin();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int i = 0; i < PANELS * SQUARES; i++) {
      int offset = i / SQUARES * PANEL_BYTES<ROWS> / VECTOR_BYTES + i % SQUARES * 2;
      multiply_from<0>(weights[i / SQUARES][i % SQUARES], describe_lines(first + WEIGHT_BYTES) + offset);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    meanwhile();
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin();
  }

  template <int ROW>
  __device__ __forceinline__ void multiply_from(uint4 weights, uint64_t inputs) {
    constexpr int N = ROWS - ROW >= 64 ? 64 : ROWS - ROW >= 32 ? 32 : 16;
    multiply_async<T, N>(sums + ROW / 8, weights, inputs + ROW * LINE_VECTORS);
    if constexpr (ROW + N < ROWS) multiply_from<ROW + N>(weights, inputs);
  }
#else
  __device__ __forceinline__ void add_panel(uint32_t panel) {
    uint4 weights[SQUARES];
    load_weights(weights, panel);
    int lane = threadIdx.x % WARP;
#pragma unroll
    for (int i = 0; i < SQUARES; i += 2) {
#pragma unroll
      for (int row = 0; row < ROWS; row += 8) {
        uint4 x = load_matrices(panel + WEIGHT_BYTES + row * TILED_LINE_BYTES +
                                swizzled(lane % 8, 2 * i + lane / 8));
        multiply_add<T>(sums[row / 8], weights[i], {x.x, x.y});
        multiply_add<T>(sums[row / 8], weights[i + 1], {x.z, x.w});
      }
    }
  }
#endif

  float sums[ROWS / 8][4] = {};
};

// A thread has eight columns of every sixteenth row. Neighbouring lanes load the same weights, and lanes that
// are two apart the same input, which halves the cost of each 16-byte load.
template <int ROWS>
class TileSums<float, ROWS> {
 public:
  __device__ static void publish() {}

  template <int PANELS, class Meanwhile>
  __device__ __forceinline__ void add(uint32_t stage, Meanwhile meanwhile) {
    meanwhile();
#pragma unroll 2
    for (int at = 0; at < PANELS * LINE_VECTORS; at++) {
      uint32_t panel = stage + at / LINE_VECTORS * PANEL_BYTES<ROWS>;
      uint32_t weights = panel + swizzled(first_line(), at % LINE_VECTORS);
      uint32_t inputs = panel + WEIGHT_BYTES + swizzled(first_row(), at % LINE_VECTORS);
      float4 x[OWN_ROWS];
#pragma unroll
      for (int r = 0; r < OWN_ROWS; r++) x[r] = load_floats(inputs + 16 * r * TILED_LINE_BYTES);
#pragma unroll
      for (int i = 0; i < 8; i++) {
        float4 w = load_floats(weights + (i / 2 * 32 + i % 2 * 8) * TILED_LINE_BYTES);
#pragma unroll
        for (int r = 0; r < OWN_ROWS; r++) sums[r][i] = add_dot(sums[r][i], w, x[r]);
      }
    }
  }

  __device__ static int first_row() {
    return threadIdx.x / (2 * WARP) * 4 + threadIdx.x / 16 % 2 * 2 + threadIdx.x % 2;
  }

  __device__ static int first_column() {
    return column_of_line(first_line());
  }

  template <class Use>
  __device__ __forceinline__ void each_pair(Use use) const {
#pragma unroll
    for (int i = 0; i < 4 * OWN_ROWS; i++)
      use(i / 4 * 16, i % 4 * 32, sums[i / 4][i % 4 * 2], sums[i / 4][i % 4 * 2 + 1]);
  }

 private:
  static constexpr int OWN_ROWS = ROWS / 16;

  __device__ static int first_line() {
    return threadIdx.x / WARP % 2 * 16 + threadIdx.x / 2 % 8;
  }

  float sums[OWN_ROWS][8] = {};
};

#endif
