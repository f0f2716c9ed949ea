// Hopper's asynchronous products (wgmma), which a *warpgroup* of four warps issues together. They need
// sm_90a.
//
// In shared memory a matrix is cut into *panels* of 64 columns. A panel's rows have 128 bytes and follow each
// other, with the 128-byte swizzle of TMA: chunk c of row r lies in place c ^ (r % 8).
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_WGMMA_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_WGMMA_CUH

#include "backend/cuda/attention/fragments.cuh"

namespace hopper {

constexpr int WARPGROUP = 4 * WARP, WARPGROUP_ROWS = 4 * SIDE;
constexpr int PANEL_COLUMNS = 64, PANEL_PITCH = 128;

template <int ROWS, int WIDTH>
struct alignas(8 * PANEL_PITCH) Panels {
  static constexpr int COUNT = (WIDTH + PANEL_COLUMNS - 1) / PANEL_COLUMNS, PANEL_BYTES = ROWS * PANEL_PITCH;

  uint4 chunks[COUNT][ROWS][8];

  __device__ uint4 &chunk(int row, int number) {
    return chunks[number / 8][row][(number ^ row) % 8];
  }

  // The low word of a matrix descriptor: the address, then the distance between panels, in units of 16 bytes.
  __device__ uint32_t descriptor() const {
    return (shared_address(this) >> 4) + (PANEL_BYTES >> 4 << 16);
  }

  // What to add to that for the 16 columns, or the 16 rows, from this one on.
  static __device__ constexpr uint32_t at_column(int column) {
    return (column / PANEL_COLUMNS * PANEL_BYTES + column % PANEL_COLUMNS * 2) >> 4;
  }

  static __device__ constexpr uint32_t at_row(int row) {
    return row * PANEL_PITCH >> 4;
  }
};

// The high word: eight rows take 1,024 bytes, and the swizzle has 128.
inline __device__ uint64_t whole_descriptor(uint32_t low) {
  return uint64_t{0x40000040} << 32 | low;
}

// An instruction names each register of its sums, and its other operands take the numbers after those.
// clang-format off
#define SUMS_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define SUMS_32 SUMS_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define SUMS_48 SUMS_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define SUMS_64 SUMS_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define SUMS_80 SUMS_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define SUMS_96 SUMS_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define SUMS_112 SUMS_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define SUMS_128 SUMS_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define SUMS_144 SUMS_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define SUMS_160 SUMS_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define SUMS_176 SUMS_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define SUMS_192 SUMS_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define SUMS_208 SUMS_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define SUMS_224 SUMS_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define SUMS_240 SUMS_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define SUMS_256 SUMS_240 ", %120, %121, %122, %123, %124, %125, %126, %127"

#define BIND(piece) "+f"(d[piece][0]), "+f"(d[piece][1]), "+f"(d[piece][2]), "+f"(d[piece][3])
#define BIND_16 BIND(0), BIND(1)
#define BIND_32 BIND_16, BIND(2), BIND(3)
#define BIND_48 BIND_32, BIND(4), BIND(5)
#define BIND_64 BIND_48, BIND(6), BIND(7)
#define BIND_80 BIND_64, BIND(8), BIND(9)
#define BIND_96 BIND_80, BIND(10), BIND(11)
#define BIND_112 BIND_96, BIND(12), BIND(13)
#define BIND_128 BIND_112, BIND(14), BIND(15)
#define BIND_144 BIND_128, BIND(16), BIND(17)
#define BIND_160 BIND_144, BIND(18), BIND(19)
#define BIND_176 BIND_160, BIND(20), BIND(21)
#define BIND_192 BIND_176, BIND(22), BIND(23)
#define BIND_208 BIND_192, BIND(24), BIND(25)
#define BIND_224 BIND_208, BIND(26), BIND(27)
#define BIND_240 BIND_224, BIND(28), BIND(29)
#define BIND_256 BIND_240, BIND(30), BIND(31)

#define FOR_EACH_WGMMA_WIDTH(X) \
  X(16, 8, 9, 10, 11, 12, 13) X(32, 16, 17, 18, 19, 20, 21) \
  X(48, 24, 25, 26, 27, 28, 29) X(64, 32, 33, 34, 35, 36, 37) \
  X(80, 40, 41, 42, 43, 44, 45) X(96, 48, 49, 50, 51, 52, 53) \
  X(112, 56, 57, 58, 59, 60, 61) X(128, 64, 65, 66, 67, 68, 69) \
  X(144, 72, 73, 74, 75, 76, 77) X(160, 80, 81, 82, 83, 84, 85) \
  X(176, 88, 89, 90, 91, 92, 93) X(192, 96, 97, 98, 99, 100, 101) \
  X(208, 104, 105, 106, 107, 108, 109) X(224, 112, 113, 114, 115, 116, 117) \
  X(240, 120, 121, 122, 123, 124, 125) X(256, 128, 129, 130, 131, 132, 133)

#define WGMMA(N, type, flag, operands, ...)                                                      \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %" #flag ", 0; wgmma.mma_async.sync.aligned.m64n" \
               #N "k16.f32." type "." type " {" SUMS_##N "}, " operands "; }"                    \
               : BIND_##N : "r"(int{adds}), __VA_ARGS__)

#define WGMMA_OF_T(N, ...)                                                          \
  if constexpr (COLUMNS == N && std::is_same_v<T, __half>) WGMMA(N, "f16", __VA_ARGS__); \
  if constexpr (COLUMNS == N && !std::is_same_v<T, __half>) WGMMA(N, "bf16", __VA_ARGS__);
// clang-format on

// Starts sums[64, COLUMNS] = a[64, 16] * b[COLUMNS, 16]^T, or adds that. Both are descriptors.
template <class T, int COLUMNS>
__device__ __forceinline__ void start_product(Fragment<1, COLUMNS> &sums, uint32_t a, uint32_t b, bool adds) {
  auto &d = sums.pieces[0];
#define FROM_SHARED(N, flag, left, right, ...)                                            \
  WGMMA_OF_T(N, flag, "%" #left ", %" #right ", p, 1, 1, 0, 0", "l"(whole_descriptor(a)), \
             "l"(whole_descriptor(b)))
  FOR_EACH_WGMMA_WIDTH(FROM_SHARED)
}

// The same with `a` in registers, and `b` as [16, COLUMNS].
template <class T, int COLUMNS>
__device__ __forceinline__ void start_product(Fragment<1, COLUMNS> &sums, uint4 a, uint32_t b, bool adds) {
  auto &d = sums.pieces[0];
#define FROM_REGISTERS(N, flag, a0, a1, a2, a3, right)                                               \
  WGMMA_OF_T(N, flag, "{%" #a0 ", %" #a1 ", %" #a2 ", %" #a3 "}, %" #right ", p, 1, 1, 1", "r"(a.x), \
             "r"(a.y), "r"(a.z), "r"(a.w), "l"(whole_descriptor(b)))
  FOR_EACH_WGMMA_WIDTH(FROM_REGISTERS)
}

// Keeps the compiler from moving a use of these registers across the neighbouring fence or wait.
template <int COLUMNS>
__device__ __forceinline__ void pin(Fragment<1, COLUMNS> &fragment) {
#pragma unroll
  for (int i = 0; i < COLUMNS / 2; i++)
    asm volatile("" : "+f"(fragment.pieces[0][i / 4][i % 4]) : : "memory");
}

template <int COUNT>
__device__ __forceinline__ void pin(uint4 (&operands)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT; i++) {
    uint4 &a = operands[i];
    asm volatile("" : "+r"(a.x), "+r"(a.y), "+r"(a.z), "+r"(a.w) : : "memory");
  }
}

// A batch of products lies between these two.
inline __device__ void open_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

inline __device__ void close_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all batches but the LATEST.
template <int LATEST>
__device__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(LATEST) : "memory");
}

}  // namespace hopper

#endif
