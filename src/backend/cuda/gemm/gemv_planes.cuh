// Copying the planes of quantised rows into the GEMV's ring buffer.
#ifndef TYCHO_BACKEND_CUDA_GEMV_PLANES_CUH
#define TYCHO_BACKEND_CUDA_GEMV_PLANES_CUH

#include "backend/cuda/gemm/gemv_ring.cuh"

// As stream_async, but only if it is `wanted`, and with no branch for that. What several warps copy goes
// through L1.
template <bool THROUGH_L1>
__device__ void stream_if(bool wanted, uint32_t shared, const void *global, bool present) {
  uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
#define STREAM_IF(level)                                                                                  \
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %4, 0; @p cp.async." level                                 \
               ".shared.global.L2::cache_hint [%0], [%1], 16, %2, %3; }"                                  \
               :                                                                                          \
               : "r"(shared), "l"(global), "r"(present ? VECTOR_BYTES : 0), "l"(policy), "r"(int{wanted}) \
               : "memory")
  if constexpr (THROUGH_L1) {
    STREAM_IF("ca");
  } else {
    STREAM_IF("cg");
  }
#undef STREAM_IF
}

// The same for copy_async.
inline __device__ void copy_if(bool wanted, uint32_t shared, const void *global, bool present) {
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %3, 0; @p cp.async.cg.shared.global [%0], [%1], 16, %2; }"
               :
               : "r"(shared), "l"(global), "r"(present ? VECTOR_BYTES : 0), "r"(int{wanted})
               : "memory");
}

// Where a tile starts in its matrix. Rows past the end are clamped to the last one.
struct TileRows {
  const char *data;
  uint32_t pitch;
  int first, last;
};

// A warp's lines of one plane, with VECTORS for each row of a tile. An XOR swizzle keeps the same vector of
// eight rows in different banks.
template <int VECTORS, bool SWIZZLED, bool CACHED = false>
class PlaneLines {
 public:
  static constexpr int BYTES = TILE_ROWS * VECTORS * VECTOR_BYTES;

  // `start` is their address in the first slot, a multiple of a cache line.
  __device__ PlaneLines(uint32_t start, const GemvPlan &plan) : start(start) {
    if constexpr (VECTORS > 0) {
      uint32_t own = place(own_row(), own_byte());
      target = kept(own & ~(CACHE_LINE - 1U)), swizzle = kept(own % CACHE_LINE);
      for (int i = 0; i < COPIES; i++) rows[i] = kept(column_of(0, own_row() + i * AT_ONCE, plan));
    }
  }

  // Where a byte of a line lies in the first slot.
  __device__ uint32_t place(int row, int byte) const {
    return start + row * VECTORS * VECTOR_BYTES + (byte ^ swizzle_of(row));
  }

  // Copies from byte `from` of each row on, and gives zeros from `end` on. The swizzle follows the slot, as
  // stream_async needs.
  __device__ void fetch(uint32_t slot, TileRows tile, unsigned from, unsigned end, bool wanted) const {
    from += own_byte();
    wanted &= AT_ONCE <= TILE_ROWS || own_row() < TILE_ROWS;
    const char *bytes = tile.data + from;
    asm("" : "+l"(bytes));  // so that each address takes one multiply-add
#pragma unroll
    for (int i = 0; i < COPIES; i++) {
      uint32_t to = ((target + slot) ^ swizzle ^ swizzle_of(i * AT_ONCE)) + i * WARP * VECTOR_BYTES;
      uint32_t row = min(tile.first + rows[i], tile.last);
      stream_if<CACHED>(wanted, to, bytes + uint64_t{row} * tile.pitch, from < end);
    }
  }

 private:
  static constexpr int LANES = VECTORS ? VECTORS : 1, AT_ONCE = WARP / LANES;  // rows that a warp copies
  static constexpr int COPIES = (TILE_ROWS * VECTORS + WARP - 1) / WARP;

  __device__ static unsigned own_row() {
    return threadIdx.x % WARP / LANES;
  }

  __device__ static unsigned own_byte() {
    return threadIdx.x % LANES * VECTOR_BYTES;
  }

  __device__ static unsigned swizzle_of(unsigned row) {
    return SWIZZLED ? row * LANES * VECTOR_BYTES / CACHE_LINE % LANES * VECTOR_BYTES : 0;
  }

  uint32_t start, target = 0, swizzle = 0;
  int rows[COPIES ? COPIES : 1];  // that this lane copies, counted from a tile's first
};

// Copies with cp.async, each warp its own lines of COLUMNS columns. Where their entries are less than a
// vector, it copies the vector that holds them. Its share of a slot is those lines, plane by plane, and then
// the input.
template <uint64_t KEY, int COLUMNS>
class QuantizedLines {
 public:
  static constexpr bool HAS_PRODUCER = false;

  // The bytes from one row of a plane to the next, in a slot.
  __host__ __device__ static constexpr int pitch(int plane) {
    return gemv_vectors(quantized_from_key(KEY), plane, COLUMNS) * VECTOR_BYTES;
  }

  __device__ QuantizedLines(const FusedProduct &task, const GemvPlan &plan, uint32_t shared)
      : plan(plan),
        share(shared + threadIdx.x / WARP * plan.share * VECTOR_BYTES),
        tile{nullptr, static_cast<uint32_t>(task.b.pitch), 0, task.n - 1},
        codes(share, plan),
        high(share + codes.BYTES, plan),
        groups(share + codes.BYTES + high.BYTES, plan),
        spans(input_lines() - spans.BYTES, plan) {}

  // Where a byte of this warp's line of a row lies in the first slot. Entries lie `entry_byte` further.
  __device__ uint32_t place(int plane, int row, int byte) const {
    if (plane < GEMV_GROUPS) return plane == GEMV_CODES ? codes.place(row, byte) : high.place(row, byte);
    return plane == GEMV_GROUPS ? groups.place(row, byte) : spans.place(row, byte);
  }

  // The place of codes that many vectors further along a line.
  __device__ static uint32_t moved(uint32_t place, int vectors) {
    return place ^ vectors * VECTOR_BYTES;
  }

  // For the line that starts with that column.
  __device__ static unsigned entry_byte(int plane, unsigned column) {
    return gemv_offset(quantized_from_key(KEY), plane, column) % VECTOR_BYTES;
  }

  // Where this warp keeps its input in the first slot.
  __device__ uint32_t input_lines() const {
    return share + codes.BYTES + high.BYTES + groups.BYTES + spans.BYTES;
  }

  __device__ void seek(Strip matrix, int first) {
    tile.data = matrix.data, tile.first = first;
  }

  // These two enclose the reads of a slot.
  __device__ void acquire(uint32_t) const {}
  __device__ void release(uint32_t) const {}

  // Asks for the slice that starts with that column, in a slot that this warp has read.
  __device__ void fetch(uint32_t slot, unsigned column, bool wanted) const {
    auto copy = [&](auto &lines, int plane) {
      unsigned from = gemv_offset(quantized_from_key(KEY), plane, column + threadIdx.x / WARP * COLUMNS);
      lines.fetch(slot, tile, (plane ? plan.planes[plane] : 0) + (from & ~(VECTOR_BYTES - 1U)),
                  plan.planes[plane + 1], wanted);
    };
    copy(codes, GEMV_CODES), copy(high, GEMV_HIGH), copy(groups, GEMV_GROUPS), copy(spans, GEMV_SPANS);
  }

 private:
  template <int PLANE>
  using Lines = PlaneLines<gemv_vectors(quantized_from_key(KEY), PLANE, COLUMNS), (PLANE < GEMV_GROUPS),
                           (PLANE >= GEMV_GROUPS)>;

  const GemvPlan &plan;
  uint32_t share;
  TileRows tile;
  Lines<GEMV_CODES> codes;
  Lines<GEMV_HIGH> high;
  Lines<GEMV_GROUPS> groups;
  Lines<GEMV_SPANS> spans;
};

#endif
