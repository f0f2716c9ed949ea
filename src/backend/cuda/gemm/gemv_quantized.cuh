// How the GEMV multiplies quantised weights.
//
// Tensor cores multiply the input by the codes, which a half type holds exactly, and the sums of each group
// are then scaled in float32. Zeros and offsets come in through the sum of the group's input, which one more
// MMA gives. So nothing is rounded to a half type.
//
// With fewer than eight rows, the spare columns of the MMA's right operand hold the input of other blocks: a
// *batch* of blocks shares one such operand. Each block's MMA then has its result in the columns of one
// thread of a quad, and that thread alone needs the block's scales.
#ifndef TYCHO_BACKEND_CUDA_GEMV_QUANTIZED_CUH
#define TYCHO_BACKEND_CUDA_GEMV_QUANTIZED_CUH

#include "backend/cuda/gemm/dequantize.cuh"
#include "backend/cuda/gemm/gemv.cuh"
#include "backend/cuda/gemm/gemv_planes.cuh"

// The compiler would branch around a run of these.
inline __device__ void add_product_if(bool wanted, float &total, float a, float b) {
  asm("{ .reg .pred p; setp.ne.s32 p, %3, 0; @p fma.rn.f32 %0, %1, %2, %0; }"
      : "+f"(total)
      : "f"(a), "f"(b), "r"(int{wanted}));
}

// The right operands of the two MMAs of a block.
template <class T>
struct BlockInput {
  using Half = T;
  uint4 words;

  // The pair of a block that this lane gives the address of, as ldmatrix wants it, and its column of the MMA.
  __device__ static int own_pair() {
    return threadIdx.x % WARP / GEMV_LANES;
  }

  __device__ static int own_column() {
    return threadIdx.x % GEMV_LANES;
  }

  __device__ static uint32_t own_byte(int twist) {
    return (own_pair() ^ twist) * VECTOR_BYTES;
  }

  __device__ void load(uint32_t address) {
    words = load_matrices(address);
  }

  __device__ void multiply(float (&sums)[4], uint4 weights, int step) const {
    multiply_add<T>(sums, weights, step ? uint2{words.z, words.w} : uint2{words.x, words.y});
  }
};

// A float32 is exactly the sum of three bfloat16.
template <>
struct BlockInput<float> {
  using Half = __nv_bfloat16;
  uint32_t terms[3][4];

  __device__ static int own_column() {
    return threadIdx.x % WARP / QUAD;
  }

  __device__ static uint32_t own_byte(int) {
    return threadIdx.x % QUAD * sizeof(float2);
  }

  __device__ void load(uint32_t address) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      float2 rest = static_cast<const float2 *>(__cvta_shared_to_generic(address))[i * QUAD];
      for (auto &term : terms) {
        term[i] = __byte_perm(__float_as_uint(rest.x), __float_as_uint(rest.y), 0x7632);
        float2 taken = floats_of<Half>(term[i]);
        rest = {rest.x - taken.x, rest.y - taken.y};
      }
    }
  }

  __device__ void multiply(float (&sums)[4], uint4 weights, int step) const {
    for (int i = 2; i >= 0; i--)
      multiply_add<Half>(sums, weights, {terms[i][2 * step], terms[i][2 * step + 1]});
  }
};

// For up to ROWS rows of input, in lines of COLUMNS columns. A warp's share of a slot is its lines of the
// weights, and then those of the input, which are padded by one vector. PlainWeights describes the methods.
template <class T, int ROWS, uint64_t KEY, int COLUMNS>
class QuantizedWeights {
 public:
  static constexpr int PACK = VECTOR_BYTES / sizeof(T), LINE = COLUMNS / PACK;
  static constexpr bool IS_COSTLY = true;

  __device__ QuantizedWeights(const FusedProduct &task, const GemvPlan &plan, uint32_t shared, bool normed)
      : task(task),
        plan(plan),
        normed(normed),
        lines(own_share(plan, shared), plan),
        tile{nullptr, static_cast<uint32_t>(task.b.pitch), 0, task.n - 1},
        input_target(kept(own_share(plan, shared) + Lines::BYTES +
                          (own_row() * (LINE + 1) + threadIdx.x % LINE) * VECTOR_BYTES)) {
    int lane = threadIdx.x % WARP, column = Input::own_column(), block = column / WIDTH;
    int row = ROWS == 1 ? 0 : min(column % WIDTH, task.m - 1);  // further sums are dropped
    uint32_t line =
        normed ? shared + (plan.staged + row * plan.staged_pitch + threadIdx.x / WARP * LINE) * VECTOR_BYTES
               : own_share(plan, shared) + Lines::BYTES + row * (LINE + 1) * VECTOR_BYTES;
    input = kept(line + block * BLOCK_BYTES + Input::own_byte(twist(block)));
    codes = kept(lines.codes.place(lane % TILE_ROWS, lane / TILE_ROWS * VECTOR_BYTES));
    high = kept(lines.high.place(lane / QUAD, high_word(BITS) * sizeof(uint32_t)));
    groups = kept(lines.groups.place(lane / QUAD, Lines::offsets_of(own_block() * QUANTIZED_BLOCK).groups));
    spans = kept(lines.spans.place(lane / QUAD, 0));
  }

  __device__ static const uint4 *own_input(Strip strip) {
    return vectors_of<T>(strip, own_row()) + own_vector();
  }

  __device__ void seek(Strip matrix, int first) {
    tile.data = matrix.data, tile.first = first;
  }

  __device__ void fetch(uint32_t slot, int start, bool wanted) const {
    lines.fetch(slot, tile, line_column(start), plan.planes, wanted);
  }

  __device__ void fetch_input(uint32_t slot, const uint4 *source, int start, bool wanted) const {
#pragma unroll
    for (int row = 0; row < ROWS; row += WARP / LINE) {
      copy_if(wanted && row + own_row() < (ROWS == 1 ? 1 : task.m),
              input_target + slot + row * (LINE + 1) * VECTOR_BYTES,
              source + row * task.a.pitch / PACK + start, start + own_vector() < plan.vectors);
    }
  }

  template <class Ring>
  __device__ void multiply(float (&part)[4], Ring &ring, int) const {
    Operands operands;
    ring.pass([&](uint32_t slot, int start) { load(operands, slot, start); },
              [&] { add_lines(part, operands); });
#pragma unroll
    for (int entry = 0; entry < 4; entry += WIDTH == 1 || ROWS == 1 ? 2 : 1) {
      if (WIDTH == 1) part[entry] += part[entry + 1];
      for (int distance = (WIDTH + 1) / 2; distance < QUAD; distance *= 2)
        part[entry] += shuffle_xor(part[entry], distance);
    }
  }

 private:
  using Lines = QuantizedLines<KEY, COLUMNS>;
  using Input = BlockInput<T>;
  using Half = typename Input::Half;

  static constexpr QuantizedLayout Q = quantized_from_key(KEY);
  static constexpr int BITS = Q.bits, BLOCKS = COLUMNS / QUANTIZED_BLOCK,
                       BLOCK_BYTES = QUANTIZED_BLOCK * sizeof(T);
  static constexpr int BATCH = GEMV_MAX_ROWS / ROWS < BLOCKS ? GEMV_MAX_ROWS / ROWS : BLOCKS;
  static constexpr int WIDTH = GEMV_MAX_ROWS / BATCH;  // the columns of the MMA that a block has
  static constexpr int OWNED = WIDTH == 1 ? 2 : 1;     // the blocks of a batch whose results a thread has
  static constexpr int RUNS = Q.group == 16 ? 2 : 1;   // the parts of a block that have scales of their own
  static constexpr int ENTRIES = Q.group && Q.group <= QUANTIZED_BLOCK ? OWNED * RUNS : 1;  // of a thread
  static constexpr int HIGH_BYTES = quantized_high_bytes(Q);
  static constexpr bool IS_NESTED = quantized_is_nested(Q), HAS_OFFSETS = Q.has_offsets;

  // The MMA sees code + BIAS. In bfloat16 the bias of `biased_pairs` is cancelled in the accumulator, which
  // costs five of its 24 bits. The other types would miss those, and subtract a number near the zero first.
  static constexpr bool FOLDS = std::is_same_v<T, __nv_bfloat16>;
  static constexpr int BIAS = FOLDS || Q.float8               ? pair_bias<Half>(Q)
                              : Q.has_zeros || Q.zero >> BITS ? -(1 << (BITS - 1))
                                                              : -Q.zero;
  static constexpr bool IS_SHIFTED = !Q.float8 && (Q.has_zeros || BIAS + Q.zero != 0);

  // What a thread has of a warp's lines. Each pair is for its two rows of weights.
  using Entries = GroupEntries<KEY, ENTRIES>;
  struct Operands {
    BlockCodes blocks[BLOCKS][2];
    float2 factors[2];
    Input inputs[BLOCKS / BATCH];
    Entries entries[BLOCKS / BATCH][2];
  };

  __device__ static uint32_t own_share(const GemvPlan &plan, uint32_t shared) {
    return shared + threadIdx.x / WARP * plan.share * VECTOR_BYTES;
  }

  // The row and the vector of the input that this lane copies.
  __device__ static int own_row() {
    return threadIdx.x % WARP / LINE;
  }

  __device__ static int own_vector() {
    return threadIdx.x / WARP * LINE + threadIdx.x % LINE;
  }

  // The first block of a batch whose results this thread has.
  __device__ static int own_block() {
    return threadIdx.x % QUAD * 2 / WIDTH;
  }

  // The first column of this warp's line of a slice.
  __device__ static unsigned line_column(unsigned start) {
    __builtin_assume(start % (WARPS * LINE) == 0);
    return start * PACK + threadIdx.x / WARP * COLUMNS;
  }

  // The pairs of a block are multiplied in the order of their numbers XOR this, which spreads the input of a
  // batch over the banks.
  __host__ __device__ static constexpr int twist(int block) {
    return sizeof(T) == sizeof(float) ? 0 : block / 2 % (4 / RUNS);
  }

  template <class Value = void>
  __device__ static const Value *pointer_to(uint32_t address) {
    return static_cast<const Value *>(__cvta_shared_to_generic(address));
  }

  __device__ void load_codes(BlockCodes (&blocks)[BLOCKS][2], uint32_t slot) const {
#pragma unroll
    for (int vector = 0; vector < Lines::SIZES.codes; vector += 2) {
      uint4 loaded = load_matrices(slot + (codes ^ vector * VECTOR_BYTES));
      uint32_t words[] = {loaded.x, loaded.y, loaded.z, loaded.w};
      for (int i = 0; i < 4; i++) {
        int at = vector + i / 2;
        (BITS == 8 ? blocks[at / 2][i % 2].low[at % 2] : blocks[at % BLOCKS][i % 2].low[0]) = words[i];
      }
    }
#pragma unroll
    for (int i = 0; HIGH_BYTES && i < 2 * BLOCKS; i++) {
      int byte = i / 2 * HIGH_BYTES;
      uint32_t vector = slot + (high ^ (byte & -VECTOR_BYTES)) + i % 2 * lines.high.BYTES / 2;
      blocks[i / 2][i % 2].high = *pointer_to<uint32_t>(vector + byte % VECTOR_BYTES);
    }
  }

  __device__ static void make_pairs(uint32_t (&pairs)[4], BlockCodes block) {
    constexpr uint32_t SHIFT = constant_pair<Half>(BIAS - pair_bias<Half>(quantized_from_key(KEY)));
    SHIFT ? level_pairs<Half, KEY>(pairs, block, SHIFT) : biased_pairs<Half, KEY>(pairs, block);
  }

  // What turns the entries of an MMA's accumulator into terms of the result.
  struct Scaling {
    float start[4], scale[4];
  };

  // For one run of each of this thread's blocks. It adds their offsets to the totals at once.
  __device__ static Scaling prepare(float (&totals)[4], const Input &x, int run, const Entries (&entries)[2],
                                    const float2 (&factors)[2]) {
    constexpr uint32_t ONES = constant_pair<Half>(1);
    float sums[4] = {};
    for (int step = run; (IS_SHIFTED || HAS_OFFSETS) && step < 2; step += RUNS)
      x.multiply(sums, {ONES, ONES, ONES, ONES}, step);
    Scaling scaling;
#pragma unroll
    for (int i = 0; i < 4; i++) {
      QuantizedGroup group = entries[i / 2][(i % OWNED * RUNS + run) % ENTRIES];
      scaling.start[i] = IS_SHIFTED ? static_cast<float>(-BIAS - group.zero) * sums[i] : 0;
      scaling.scale[i] = group.scale * factors[i / 2].x;
      if (HAS_OFFSETS) totals[i] = fmaf(group.offset * factors[i / 2].y, sums[i], totals[i]);
    }
    return scaling;
  }

  // Adds block `number` of a batch.
  __device__ static void add_block(float (&totals)[4], const BlockCodes (&block)[2], int number,
                                   const Input &x, const Scaling (&scalings)[RUNS]) {
    uint32_t upper[4], lower[4];
    make_pairs(upper, block[0]);
    make_pairs(lower, block[1]);
    bool is_own = own_block() == number / OWNED * OWNED;
#pragma unroll
    for (int run = 0; run < RUNS; run++) {
      Scaling sums = scalings[run];
#pragma unroll
      for (int step = run; step < 2; step += RUNS) {
        int first = 2 * step ^ twist(number), second = first ^ 1;
        x.multiply(sums.start, {upper[first], lower[first], upper[second], lower[second]}, step);
      }
#pragma unroll
      for (int i = number % OWNED; i < 4; i += OWNED)
        add_product_if(is_own, totals[i], sums.scale[i], sums.start[i]);
    }
  }

  __device__ void load(Operands &operands, uint32_t slot, int start) const {
    auto at = Lines::offsets_of(line_column(start));
#pragma unroll
    for (int batch = 0; batch < BLOCKS / BATCH; batch++) {
      operands.inputs[batch].load(input + (normed ? start * VECTOR_BYTES : slot) +
                                  batch * BATCH * BLOCK_BYTES);
      uint32_t own =
          groups + at.groups % VECTOR_BYTES + Lines::offsets_of(batch * BATCH * QUANTIZED_BLOCK).groups;
      for (int i = 0; i < 2; i++)
        operands.entries[batch][i] = Entries(pointer_to(slot + own + i * lines.groups.BYTES / 2));
    }
    load_codes(operands.blocks, slot);
    for (int i = 0; i < 2; i++) {
      const void *entry = pointer_to(slot + spans + at.spans % VECTOR_BYTES + i * lines.spans.BYTES / 2);
      operands.factors[i] = IS_NESTED ? span_factors<KEY>(entry) : float2{1, 1};
    }
  }

  __device__ static void add_lines(float (&totals)[4], const Operands &operands) {
#pragma unroll
    for (int batch = 0; batch < BLOCKS / BATCH; batch++) {
      const Input &x = operands.inputs[batch];
      Scaling scalings[RUNS];
#pragma unroll
      for (int run = 0; run < RUNS; run++)
        scalings[run] = prepare(totals, x, run, operands.entries[batch], operands.factors);
#pragma unroll
      for (int i = 0; i < BATCH; i++) add_block(totals, operands.blocks[batch * BATCH + i], i, x, scalings);
    }
  }

  const FusedProduct &task;
  const GemvPlan &plan;
  bool normed;
  Lines lines;
  TileRows tile;
  uint32_t input_target;
  uint32_t input, codes, high, groups, spans;  // the addresses that this lane reads in the first slot
};

#endif
