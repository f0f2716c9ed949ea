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
#define SUMS_8 "%0, %1, %2, %3"
#define SUMS_16 SUMS_8 ", %4, %5, %6, %7"
#define SUMS_24 SUMS_16 ", %8, %9, %10, %11"
#define SUMS_32 SUMS_24 ", %12, %13, %14, %15"
#define SUMS_40 SUMS_32 ", %16, %17, %18, %19"
#define SUMS_48 SUMS_40 ", %20, %21, %22, %23"
#define SUMS_56 SUMS_48 ", %24, %25, %26, %27"
#define SUMS_64 SUMS_56 ", %28, %29, %30, %31"
#define SUMS_72 SUMS_64 ", %32, %33, %34, %35"
#define SUMS_80 SUMS_72 ", %36, %37, %38, %39"
#define SUMS_88 SUMS_80 ", %40, %41, %42, %43"
#define SUMS_96 SUMS_88 ", %44, %45, %46, %47"
#define SUMS_104 SUMS_96 ", %48, %49, %50, %51"
#define SUMS_112 SUMS_104 ", %52, %53, %54, %55"
#define SUMS_120 SUMS_112 ", %56, %57, %58, %59"
#define SUMS_128 SUMS_120 ", %60, %61, %62, %63"
#define SUMS_136 SUMS_128 ", %64, %65, %66, %67"
#define SUMS_144 SUMS_136 ", %68, %69, %70, %71"
#define SUMS_152 SUMS_144 ", %72, %73, %74, %75"
#define SUMS_160 SUMS_152 ", %76, %77, %78, %79"
#define SUMS_168 SUMS_160 ", %80, %81, %82, %83"
#define SUMS_176 SUMS_168 ", %84, %85, %86, %87"
#define SUMS_184 SUMS_176 ", %88, %89, %90, %91"
#define SUMS_192 SUMS_184 ", %92, %93, %94, %95"
#define SUMS_200 SUMS_192 ", %96, %97, %98, %99"
#define SUMS_208 SUMS_200 ", %100, %101, %102, %103"
#define SUMS_216 SUMS_208 ", %104, %105, %106, %107"
#define SUMS_224 SUMS_216 ", %108, %109, %110, %111"
#define SUMS_232 SUMS_224 ", %112, %113, %114, %115"
#define SUMS_240 SUMS_232 ", %116, %117, %118, %119"
#define SUMS_248 SUMS_240 ", %120, %121, %122, %123"
#define SUMS_256 SUMS_248 ", %124, %125, %126, %127"

#define BIND(piece) "+f"(d[piece][0]), "+f"(d[piece][1]), "+f"(d[piece][2]), "+f"(d[piece][3])
#define BIND_8 BIND(0)
#define BIND_16 BIND_8, BIND(1)
#define BIND_24 BIND_16, BIND(2)
#define BIND_32 BIND_24, BIND(3)
#define BIND_40 BIND_32, BIND(4)
#define BIND_48 BIND_40, BIND(5)
#define BIND_56 BIND_48, BIND(6)
#define BIND_64 BIND_56, BIND(7)
#define BIND_72 BIND_64, BIND(8)
#define BIND_80 BIND_72, BIND(9)
#define BIND_88 BIND_80, BIND(10)
#define BIND_96 BIND_88, BIND(11)
#define BIND_104 BIND_96, BIND(12)
#define BIND_112 BIND_104, BIND(13)
#define BIND_120 BIND_112, BIND(14)
#define BIND_128 BIND_120, BIND(15)
#define BIND_136 BIND_128, BIND(16)
#define BIND_144 BIND_136, BIND(17)
#define BIND_152 BIND_144, BIND(18)
#define BIND_160 BIND_152, BIND(19)
#define BIND_168 BIND_160, BIND(20)
#define BIND_176 BIND_168, BIND(21)
#define BIND_184 BIND_176, BIND(22)
#define BIND_192 BIND_184, BIND(23)
#define BIND_200 BIND_192, BIND(24)
#define BIND_208 BIND_200, BIND(25)
#define BIND_216 BIND_208, BIND(26)
#define BIND_224 BIND_216, BIND(27)
#define BIND_232 BIND_224, BIND(28)
#define BIND_240 BIND_232, BIND(29)
#define BIND_248 BIND_240, BIND(30)
#define BIND_256 BIND_248, BIND(31)

#define FOR_EACH_WGMMA_WIDTH(X) \
  X(8, 4, 5, 6, 7, 8, 9) X(16, 8, 9, 10, 11, 12, 13) \
  X(24, 12, 13, 14, 15, 16, 17) X(32, 16, 17, 18, 19, 20, 21) \
  X(40, 20, 21, 22, 23, 24, 25) X(48, 24, 25, 26, 27, 28, 29) \
  X(56, 28, 29, 30, 31, 32, 33) X(64, 32, 33, 34, 35, 36, 37) \
  X(72, 36, 37, 38, 39, 40, 41) X(80, 40, 41, 42, 43, 44, 45) \
  X(88, 44, 45, 46, 47, 48, 49) X(96, 48, 49, 50, 51, 52, 53) \
  X(104, 52, 53, 54, 55, 56, 57) X(112, 56, 57, 58, 59, 60, 61) \
  X(120, 60, 61, 62, 63, 64, 65) X(128, 64, 65, 66, 67, 68, 69) \
  X(136, 68, 69, 70, 71, 72, 73) X(144, 72, 73, 74, 75, 76, 77) \
  X(152, 76, 77, 78, 79, 80, 81) X(160, 80, 81, 82, 83, 84, 85) \
  X(168, 84, 85, 86, 87, 88, 89) X(176, 88, 89, 90, 91, 92, 93) \
  X(184, 92, 93, 94, 95, 96, 97) X(192, 96, 97, 98, 99, 100, 101) \
  X(200, 100, 101, 102, 103, 104, 105) X(208, 104, 105, 106, 107, 108, 109) \
  X(216, 108, 109, 110, 111, 112, 113) X(224, 112, 113, 114, 115, 116, 117) \
  X(232, 116, 117, 118, 119, 120, 121) X(240, 120, 121, 122, 123, 124, 125) \
  X(248, 124, 125, 126, 127, 128, 129) X(256, 128, 129, 130, 131, 132, 133)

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

// The same with `a` in registers, and if it is TRANSPOSED with `b` as [16, COLUMNS].
template <class T, bool TRANSPOSED = true, int COLUMNS>
__device__ __forceinline__ void start_product(Fragment<1, COLUMNS> &sums, uint4 a, uint32_t b, bool adds) {
  auto &d = sums.pieces[0];
#define FROM_REGISTERS_AS(transposed, N, flag, a0, a1, a2, a3, right)                                   \
  if constexpr (TRANSPOSED == transposed) {                                                             \
    WGMMA_OF_T(N, flag, "{%" #a0 ", %" #a1 ", %" #a2 ", %" #a3 "}, %" #right ", p, 1, 1, " #transposed, \
               "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(whole_descriptor(b)))                        \
  }
#define FROM_REGISTERS(...) FROM_REGISTERS_AS(0, __VA_ARGS__) FROM_REGISTERS_AS(1, __VA_ARGS__)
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
