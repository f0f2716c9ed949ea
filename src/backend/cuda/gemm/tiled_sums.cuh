// The ways to add a stage to the sums of a tile: Hopper's wgmma, mma.sync on older GPUs, and FMA for float32.
//
// The weights are the left operand of the MMA, so that the rows of input can be any multiple of 8. Each way
// adds along k in one order, whatever the shape of the tile.
#ifndef TYCHO_BACKEND_CUDA_TILED_SUMS_CUH
#define TYCHO_BACKEND_CUDA_TILED_SUMS_CUH

#include "backend/cuda/gemm/tiled_weights.cuh"

// Where a thread's sum lies in the tile. `rows` is a constant, and with `row` stays in a block of 16.
struct SumPlace {
  int rows, row, line;
};

template <class Tile, class T = typename Tile::T>
class Multiplier {
 public:
  using Sums = typename Tile::Sums;

  // Calls `meanwhile` once, when it has done with the stage before.
  template <class Meanwhile>
  __device__ __forceinline__ void add(Sums &sums, const char *stage, int step, Meanwhile meanwhile) {
    if constexpr (HAS_WGMMA && !Tile::KEY) {
      start_from_shared(sums, shared_address(stage));
      hopper::await_products<1>();
      meanwhile();
    } else {
      std::conditional_t<Tile::KEY != 0, QuantizedWeights<Tile>, PlainWeights<Tile>> weights(stage, step);
      factors = weights.line_factors();
#pragma unroll
      for (int panel = 0; panel < Tile::PANELS; panel++) {
        uint4 fragments[PANEL_FRAGMENTS];
        weights.expand(fragments, panel);
        add_panel(sums, fragments, shared_address(stage) + panel * Tile::PANEL_BYTES);
        if (panel == 0) meanwhile();
      }
    }
    if constexpr (HAS_WGMMA && !Tile::LAG) hopper::await_products<0>();
  }

  // Completes the sums after their last stage.
  __device__ __forceinline__ void settle(Sums &sums, float alpha) const {
    if constexpr (HAS_WGMMA) hopper::await_products<0>(), hopper::pin(sums);
    sums.scale_rows({alpha * factors.x, alpha * factors.y});
  }

  __device__ static SumPlace place_of(int piece, int i) {
    return {8 * piece, own_column(i % 2), top_line() + i / 2 * 8};
  }

 private:
  // The low word of wgmma's descriptor of a box. In a cluster an address also has the block's rank.
  __device__ static uint32_t describe(uint32_t address) {
    return (address & 0x3FFFF) / VECTOR_BYTES | 1 << 16;
  }

  __device__ __forceinline__ static void start_from_shared(Sums &sums, uint32_t stage) {
    int warpgroup = __shfl_sync(~0U, threadIdx.x / hopper::WARPGROUP, 0);
    uint32_t inputs = describe(stage);
    uint32_t weights =
        inputs + Tile::template place_of<PLANE_CODES>(warpgroup * TILED_WARPGROUP_LINES, 0) / VECTOR_BYTES;
    hopper::pin(sums);
    hopper::open_products();
#pragma unroll
    for (int i = 0; i < Tile::PANELS * PANEL_FRAGMENTS; i++) {
      int panel = i / PANEL_FRAGMENTS, vector = i % PANEL_FRAGMENTS * 2;
      hopper::start_product<T>(sums,
                               weights + panel * Tile::LINES * TILED_PANEL_BYTES / VECTOR_BYTES + vector,
                               inputs + panel * Tile::PANEL_BYTES / VECTOR_BYTES + vector, true);
    }
    hopper::close_products();
  }

  // With wgmma the next panel's weights are expanded while this one's products run.
  __device__ __forceinline__ static void add_panel(Sums &sums, uint4 (&fragments)[PANEL_FRAGMENTS],
                                                   uint32_t inputs) {
    if constexpr (HAS_WGMMA) {
      hopper::pin(fragments), hopper::pin(sums);
      hopper::open_products();
#pragma unroll
      for (int i = 0; i < PANEL_FRAGMENTS; i++)
        hopper::start_product<T, false>(sums, fragments[i], describe(inputs) + 2 * i, true);
      hopper::close_products();
      hopper::await_products<1>();
    } else {
      int lane = threadIdx.x % WARP;
#pragma unroll
      for (int i = 0; i < PANEL_FRAGMENTS; i += 2) {
#pragma unroll
        for (int row = 0; row < Tile::ROWS; row += 8) {
          uint4 x = load_matrices(inputs + row * TILED_PANEL_BYTES +
                                  swizzled<TILED_PANEL_BYTES>(lane % 8, (2 * i + lane / 8) * VECTOR_BYTES));
          multiply_add<T>(sums.pieces[0][row / 8], fragments[i], {x.x, x.y});
          multiply_add<T>(sums.pieces[0][row / 8], fragments[i + 1], {x.z, x.w});
        }
      }
    }
  }

  float2 factors = {1, 1};  // of the sums of its two lines
};

// A thread has eight lines of every sixteenth row. Neighbouring lanes load the same weights, and lanes that
// are two apart the same input, which halves the cost of each 16-byte load.
template <class Tile>
class Multiplier<Tile, float> {
 public:
  using Sums = typename Tile::Sums;

  template <class Meanwhile>
  __device__ __forceinline__ void add(Sums &sums, const char *stage, int, Meanwhile meanwhile) {
    constexpr int VECTORS = TILED_PANEL_BYTES / VECTOR_BYTES;
    SumPlace first = place_of(0, 0);
    meanwhile();
#pragma unroll 2
    for (unsigned at = 0; at < Tile::PANELS * VECTORS; at++) {
      uint32_t weights =
          shared_address(stage) + Tile::template place_of<PLANE_CODES>(first.line, at * VECTOR_BYTES);
      uint32_t inputs = shared_address(stage) + at / VECTORS * Tile::PANEL_BYTES +
                        swizzled<TILED_PANEL_BYTES>(first.row, at % VECTORS * VECTOR_BYTES);
      float4 x[OWN_ROWS];
#pragma unroll
      for (int r = 0; r < OWN_ROWS; r++) x[r] = load_floats(inputs + SIDE * r * TILED_PANEL_BYTES);
#pragma unroll
      for (int i = 0; i < 8; i++) {
        float4 w = load_floats(weights + line_offset(i) * TILED_PANEL_BYTES);
#pragma unroll
        for (int r = 0; r < OWN_ROWS; r++) {
          float &sum = sums.pieces[0][2 * r + i / 4][i % 4];
          sum = add_dot(sum, w, x[r]);
        }
      }
    }
  }

  __device__ __forceinline__ void settle(Sums &sums, float alpha) const {
    sums.scale_rows({alpha, alpha});
  }

  __device__ static SumPlace place_of(int piece, int i) {
    int thread = threadIdx.x;
    return {piece / 2 * SIDE, thread / (2 * WARP) * 4 + thread / 16 % 2 * 2 + thread % 2,
            thread / WARP % 2 * 16 + thread / 2 % 8 + line_offset(piece % 2 * 4 + i)};
  }

 private:
  static_assert(Tile::LINES == TILED_USUAL_LINES && Tile::ROWS % SIDE == 0);
  static constexpr int OWN_ROWS = Tile::ROWS / SIDE;

  __device__ static constexpr int line_offset(int i) {
    return i / 2 * 32 + i % 2 * 8;
  }
};

#endif
