// The weights of a stage as the A fragments of mma and wgmma. A warp has 16 lines, and a thread two of them,
// the *top* one and the one eight further on.
#ifndef TYCHO_BACKEND_CUDA_TILED_WEIGHTS_CUH
#define TYCHO_BACKEND_CUDA_TILED_WEIGHTS_CUH

#include "backend/cuda/gemm/dequantize.cuh"
#include "backend/cuda/gemm/tiled_items.cuh"

constexpr int PANEL_FRAGMENTS = 4;  // of 16 columns

inline __device__ int top_line() {
  return threadIdx.x / WARP * SIDE + own_row(0);
}

// The thread's word of the vector at that byte, for its two lines, and then the same for the next vector.
template <class Tile>
__device__ uint4 load_codes(const char *stage, int byte) {
  int lane = threadIdx.x % WARP, line = threadIdx.x / WARP * SIDE + lane % SIDE;
  constexpr int BOX = Tile::template BOX_BYTES<PLANE_CODES>;
  return load_matrices(shared_address(stage) + Tile::template place_of<PLANE_CODES>(0, byte / BOX * BOX) +
                       swizzled<BOX>(line, byte % BOX + lane / SIDE * VECTOR_BYTES));
}

template <class Tile>
class PlainWeights {
 public:
  __device__ PlainWeights(const char *stage, int) : stage(stage) {}

  __device__ __forceinline__ void expand(uint4 (&fragments)[PANEL_FRAGMENTS], int panel) const {
#pragma unroll
    for (int i = 0; i < PANEL_FRAGMENTS; i++)
      fragments[i] = load_codes<Tile>(stage, panel * TILED_PANEL_BYTES + 2 * i * VECTOR_BYTES);
  }

  __device__ float2 line_factors() const {
    return {1, 1};
  }

 private:
  const char *stage;
};

// A weight is one FMA in T, of an exact level, a scale and an offset. To keep that from cancelling, a level
// counts from the code whose weight is nearest to 0. The scale of a whole row stays in float32, for the sums.
//
// A *slice* is some columns that are sure to share a group. The threads of a quad work out the terms of
// different slices, and pass them round.
template <class Tile>
class QuantizedWeights {
 public:
  __device__ __forceinline__ QuantizedWeights(const char *stage, int step) : stage(stage), step(step) {
    constexpr QuantizedLayout Q = quantized_from_key(KEY);
#pragma unroll
    for (int i = 0; i < OWN_SLICES; i++)
      terms[i] = find_terms((i * QUAD + threadIdx.x % QUAD) % SLICES * SLICE);
#pragma unroll
    for (int block = 0; block < BLOCKS; block += Q.bits == 8 ? 1 : 2) {
      uint4 words = load_codes<Tile>(stage, block * quantized_code_bytes(Q));
      codes[block][0] = {{words.x, words.z}}, codes[block][1] = {{words.y, words.w}};
      if (Q.bits != 8) codes[block + 1][0] = {{words.z}}, codes[block + 1][1] = {{words.w}};
    }
    if constexpr (quantized_high_bytes(Q) > 0) {
#pragma unroll
      for (int i = 0; i < 2 * BLOCKS; i++)
        codes[i / 2][i % 2].high =
            *find<uint32_t, PLANE_HIGH>(i % 2, i / 2 * quantized_high_bytes(Q) + 4 * high_word(Q.bits));
    }
  }

  __device__ __forceinline__ void expand(uint4 (&fragments)[PANEL_FRAGMENTS], int panel) const {
    Terms shared;
#pragma unroll
    for (int i = 0; i < PANEL_FRAGMENTS; i++) {
      int column = (panel * PANEL_FRAGMENTS + i) * SIDE;
      if (i == 0 || column % SLICE == 0) shared = terms_of(column / SLICE);
      uint32_t top[4], bottom[4];
      biased_pairs<T, KEY>(top, codes[column / QUANTIZED_BLOCK][0]);
      biased_pairs<T, KEY>(bottom, codes[column / QUANTIZED_BLOCK][1]);
      fragments[i] = {weigh(top[i % 2 * 2], shared, 0), weigh(bottom[i % 2 * 2], shared, 1),
                      weigh(top[i % 2 * 2 + 1], shared, 0), weigh(bottom[i % 2 * 2 + 1], shared, 1)};
    }
  }

  __device__ float2 line_factors() const {
    return SCALES_SUMS ? float2{load_group(0, 0).scale, load_group(1, 0).scale} : float2{1, 1};
  }

 private:
  using T = typename Tile::T;
  static constexpr uint64_t KEY = Tile::KEY;
  static constexpr int BITS = quantized_from_key(KEY).bits, GROUP = quantized_from_key(KEY).group;
  static constexpr int COLUMNS = Tile::STEP_COLUMNS, BLOCKS = COLUMNS / QUANTIZED_BLOCK;
  static constexpr int SLICE = (GROUP | COLUMNS) & -(GROUP | COLUMNS), SLICES = COLUMNS / SLICE;
  static constexpr int OWN_SLICES = divide_up(SLICES, QUAD);
  static constexpr bool SHIFTS = quantized_from_key(KEY).has_offsets || quantized_from_key(KEY).has_zeros ||
                                 quantized_from_key(KEY).zero >> BITS;
  static constexpr bool SCALES_SUMS = !GROUP && !SHIFTS;

  // Each word has that of the top line in its low half.
  struct Terms {
    uint32_t scales, offsets, shifts;
  };

  template <class Value, int PLANE>
  __device__ const Value *find(int line, int byte) const {
    return reinterpret_cast<const Value *>(stage + Tile::template place_of<PLANE>(top_line(), byte) +
                                           8 * line * Tile::template BOX_BYTES<PLANE>);
  }

  // The column counts from the start of the stage.
  __device__ __forceinline__ QuantizedGroup load_group(int line, int column) const {
    constexpr QuantizedLayout Q = quantized_from_key(KEY);
    constexpr int SIZE = quantized_scale_bytes(Q), ENTRY = quantized_group_bytes(Q);
    constexpr bool STARTS_STAGE = GROUP && SLICE == GROUP && SLICES * ENTRY % VECTOR_BYTES == 0;
    using Half = std::conditional_t<Q.scale_dtype == TYCHO_FLOAT16, __half, __nv_bfloat16>;
    using Number = std::conditional_t<SIZE == 1, int8_t, std::conditional_t<SIZE == 2, Half, float>>;
    int at = STARTS_STAGE ? quantized_group_of(Q, column) * ENTRY
                          : quantized_group_of(Q, step * COLUMNS + column) * ENTRY -
                                Tile::template plane_position<PLANE_GROUPS>(step);
    // An entry of three fields may lie in two vectors, which the swizzle parts.
    auto field = [&](int byte) {
      return ENTRY % 3 ? find<char, PLANE_GROUPS>(line, at) + byte
                       : find<char, PLANE_GROUPS>(line, at + byte);
    };
    auto number = [&](int byte) {
      return static_cast<float>(*reinterpret_cast<const Number *>(field(byte)));
    };
    QuantizedGroup group = {number(0), Q.has_offsets ? number(SIZE) : 0,
                            Q.has_zeros ? static_cast<uint8_t>(*field(ENTRY - SIZE)) : Q.zero};
    if constexpr (quantized_is_nested(Q)) {
      unsigned span = static_cast<unsigned>(step) * COLUMNS / QUANTIZED_SPAN;
      float2 factors =
          span_factors<KEY>(find<char, PLANE_SPANS>(line, span * quantized_span_bytes(Q) % VECTOR_BYTES));
      group.scale *= factors.x, group.offset *= factors.y;
    }
    return group;
  }

  __device__ __forceinline__ Terms find_terms(int column) const {
    constexpr QuantizedLayout Q = quantized_from_key(KEY);
    float scales[2], offsets[2], shifts[2];
#pragma unroll
    for (int line = 0; line < 2; line++) {
      QuantizedGroup group = load_group(line, column);
      auto zero = static_cast<float>(group.zero);
      float origin = Q.has_offsets ? rintf(__fsub_rn(zero, __fdividef(group.offset, group.scale))) : zero;
      origin = fminf(fmaxf(origin, 0), (1 << BITS) - 1);
      scales[line] = group.scale;
      offsets[line] = fmaf(group.scale, origin - zero, group.offset);
      shifts[line] = -pair_bias<T>(Q) - origin;
    }
    return {pair_of<T>(scales[0], scales[1]), pair_of<T>(offsets[0], offsets[1]),
            pair_of<T>(shifts[0], shifts[1])};
  }

  __device__ __forceinline__ Terms terms_of(int slice) const {
    auto pass = [&](uint32_t word) { return SLICES > 1 ? __shfl_sync(~0U, word, slice % QUAD, QUAD) : word; };
    Terms own = terms[slice / QUAD];
    return {pass(own.scales), SHIFTS ? pass(own.offsets) : 0, SHIFTS ? pass(own.shifts) : 0};
  }

  __device__ __forceinline__ static uint32_t weigh(uint32_t biased, Terms terms, int line) {
    constexpr QuantizedLayout Q = quantized_from_key(KEY);
    constexpr uint32_t ONE = constant_pair<T>(1), NO_OFFSET = 0x80008000;
    constexpr uint32_t SHIFT = constant_pair<T>(SHIFTS || Q.float8 ? 0 : -pair_bias<T>(Q) - Q.zero);
    auto twice = [&](uint32_t word) {
      auto both = same_bits<PairOf<T>>(word);
      return same_bits<uint32_t>(line ? PairOf<T>(both.y, both.y) : PairOf<T>(both.x, both.x));
    };
    uint32_t levels =
        SHIFTS || SHIFT ? fma_pairs<T>(biased, ONE, SHIFTS ? twice(terms.shifts) : SHIFT) : biased;
    if (SCALES_SUMS) return levels;
    return fma_pairs<T>(levels, twice(terms.scales), SHIFTS ? twice(terms.offsets) : NO_OFFSET);
  }

  const char *stage;
  int step;
  Terms terms[OWN_SLICES];
  BlockCodes codes[BLOCKS][2];
};

#endif
