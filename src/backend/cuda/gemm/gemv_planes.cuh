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

// A warp's lines of one plane, with VECTORS for each row of a tile. For codes, an XOR swizzle keeps the same
// vector of eight rows in different banks. The other lines are so short that several warps share a sector.
template <int VECTORS, bool HOLDS_CODES>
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
      stream_if<!HOLDS_CODES>(wanted, to, bytes + uint64_t{row} * tile.pitch, from < end);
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
    return HOLDS_CODES ? row * LANES * VECTOR_BYTES / CACHE_LINE % LANES * VECTOR_BYTES : 0;
  }

  uint32_t start, target = 0, swizzle = 0;
  int rows[COPIES ? COPIES : 1];  // that this lane copies, counted from a tile's first
};

// A warp's lines of all planes, one after the other. A line has COLUMNS columns. Where their entries are less
// than a vector, it has the vector that holds them.
template <uint64_t KEY, int COLUMNS>
struct QuantizedLines {
  static constexpr GemvLines SIZES = gemv_lines(quantized_from_key(KEY), COLUMNS);

  PlaneLines<SIZES.codes, true> codes;
  PlaneLines<SIZES.high, true> high;
  PlaneLines<SIZES.groups, false> groups;
  PlaneLines<SIZES.spans, false> spans;

  static constexpr int BYTES =
      TILE_ROWS * (SIZES.codes + SIZES.high + SIZES.groups + SIZES.spans) * VECTOR_BYTES;

  // Where each plane's bytes for a column lie, from the start of that plane.
  struct Offsets {
    unsigned codes, high, groups, spans;
  };

  __device__ static Offsets offsets_of(unsigned column) {
    constexpr QuantizedLayout Q = quantized_from_key(KEY);
    unsigned block = column / QUANTIZED_BLOCK;
    return {block * quantized_code_bytes(Q), block * quantized_high_bytes(Q),
            static_cast<unsigned>(quantized_group_of(Q, column) * quantized_group_bytes(Q)),
            column / QUANTIZED_SPAN * quantized_span_bytes(Q)};
  }

  __device__ QuantizedLines(uint32_t start, const GemvPlan &plan)
      : codes(start, plan),
        high(start + codes.BYTES, plan),
        groups(start + codes.BYTES + high.BYTES, plan),
        spans(start + BYTES - spans.BYTES, plan) {}

  __device__ void fetch(uint32_t slot, TileRows tile, unsigned column, const QuantizedPlanes &planes,
                        bool wanted) const {
    Offsets at = offsets_of(column);
    codes.fetch(slot, tile, at.codes, planes.high, wanted);
    high.fetch(slot, tile, planes.high + at.high, planes.groups, wanted);
    groups.fetch(slot, tile, planes.groups + (at.groups & ~(VECTOR_BYTES - 1U)), planes.spans, wanted);
    spans.fetch(slot, tile, planes.spans + (at.spans & ~(VECTOR_BYTES - 1U)), planes.row_bytes, wanted);
  }
};

#endif
