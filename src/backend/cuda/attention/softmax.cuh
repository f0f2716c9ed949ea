// FlashAttention's online softmax, on the scores that a warp's tensor cores have left in its registers.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_SOFTMAX_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_SOFTMAX_CUH

#include "backend/cuda/attention/fragments.cuh"
#include "backend/cuda/attention/parts.cuh"
#include "backend/cuda/attention/units.cuh"

constexpr float LOG2_E = 1.44269504F, LN_2 = 0.693147181F;

// One instruction. `exp2f` takes three more, for the sake of subnormal results.
inline __device__ float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// A lane's entries of the mask, for the keys from `key` on. They are loaded ahead of the scores, two
// neighbours at a time where they can be. The warp's rows start at the tile's line `first_line`.
template <class Mask, int SLABS, int KEYS>
struct MaskEntries {
  static constexpr int ROWS = 2 * SLABS, PAIRS = KEYS / 8;
  using Entry = std::conditional_t<sizeof(Mask) == 1, uint8_t,
                                   std::conditional_t<sizeof(Mask) == 2, uint16_t, uint32_t>>;
  using Pair = std::conditional_t<sizeof(Mask) == 1, uint16_t,
                                  std::conditional_t<sizeof(Mask) == 2, uint32_t, uint64_t>>;

  std::conditional_t<sizeof(Mask) == 4, uint64_t, uint32_t> pairs[ROWS][PAIRS];

  __device__ __forceinline__ void load(const AttentionPlan &plan, const Unit &unit, int first_line, int key) {
    const Layout &mask = plan.task.mask;
    int64_t stride = mask.strides[mask.shape.rank - 1];
    const Entry *rows[ROWS];
    uintptr_t bits = 0;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      int64_t start = mask_row(&plan.task, unit.group, unit.place_of(plan, first_line + own_row(r)));
      rows[r] = reinterpret_cast<const Entry *>(mask.data) + start + (key + own_column(0)) * stride;
      bits |= reinterpret_cast<uintptr_t>(rows[r]);
    }
    auto load_pairs = [&](auto load_pair) {
#pragma unroll
      for (int i = 0; i < ROWS * PAIRS; i++)
        pairs[i / PAIRS][i % PAIRS] = load_pair(rows[i / PAIRS], 8 * (i % PAIRS));
    };
    if (__all_sync(~0U, stride == 1 && bits % sizeof(Pair) == 0 && key + KEYS <= unit.group.length))
      return load_pairs(
          [](const Entry *row, int column) { return __ldg(reinterpret_cast<const Pair *>(row + column)); });
    int left = unit.end - key - own_column(0);
    load_pairs([&](const Entry *&row, int column) {
      Pair first = column < left ? __ldg(row) : 0, second = column + 1 < left ? __ldg(row + stride) : 0;
      row += 8 * stride;
      return first | second << 8 * sizeof(Entry);
    });
  }

  // Floats make the products into whole scores. A bool leaves the gain to the softmax.
  __device__ __forceinline__ void apply(Fragment<SLABS, KEYS> &scores, float gain) const {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
      for (int i = 0; i < scores.OWN_COLUMNS; i++) {
        auto bits = static_cast<Entry>(pairs[r][i / 2] >> i % 2 * 8 * sizeof(Entry));
        float &score = scores.at(r, i);
        if constexpr (std::is_same_v<Mask, bool>) {
          score = bits ? score : -INFINITY;
        } else {
          auto bias = static_cast<float>(reinterpret_cast<const Mask &>(bits));
          score = bias == -INFINITY ? bias : fmaf(score, gain, bias);
        }
      }
    }
  }
};

template <int SLABS, int KEYS>
struct MaskEntries<void, SLABS, KEYS> {
  __device__ __forceinline__ void load(const AttentionPlan &, const Unit &, int, int) {}
  __device__ __forceinline__ void apply(Fragment<SLABS, KEYS> &, float) const {}
};

// Of the warp's rows, which start at the tile's line `first_line`. `Mask` is the type of the mask's elements,
// or void.
template <class T, class Mask, int SLABS>
struct Softmax {
  static constexpr int ROWS = 2 * SLABS;
  static constexpr bool BIASED = !std::is_same_v<Mask, void> && !std::is_same_v<Mask, bool>;

  // An exponent can take one instruction, `score * rate - shift`, with the largest score times the rate as
  // the shift. That is too coarse for float32, and for masks that hold the lowest float: these subtract
  // first.
  static constexpr bool FUSED = !BIASED && !std::is_same_v<T, float>;

  // As in FlashAttention-4, a shift stays until a weight would pass 2^SLACK, so that the sums are seldom
  // rescaled.
  static constexpr float SLACK = 8;

  float shifts[ROWS], totals[ROWS];  // each total is that of this lane's keys

  __device__ Softmax() {
#pragma unroll
    for (int r = 0; r < ROWS; r++) shifts[r] = -INFINITY, totals[r] = 0;
  }

  // Turns the products with the keys from `key` on into weights, and gives the factors by which the earlier
  // weights shrink.
  template <int KEYS>
  __device__ __forceinline__ void weigh(Fragment<SLABS, KEYS> &scores, float (&decays)[ROWS],
                                        const MaskEntries<Mask, SLABS, KEYS> &mask, float squeeze,
                                        const AttentionPlan &plan, const Unit &unit, int first_line, int key,
                                        bool at_edge) {
    if (squeeze != 0) cap(scores, squeeze);
    mask.apply(scores, plan.gain);
    if (at_edge) hide_unseen(scores, plan, unit, first_line, key);
    float rate = BIASED ? LOG2_E : plan.rate;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      float even = scores.at(r, 0), odd = scores.at(r, 1);
#pragma unroll
      for (int i = 2; i < scores.OWN_COLUMNS; i += 2)
        even = fmaxf(even, scores.at(r, i)), odd = fmaxf(odd, scores.at(r, i + 1));
      float largest = quad_max(fmaxf(even, odd)), before = shifts[r];
      if constexpr (FUSED) largest = __fmul_ru(largest, rate);  // upwards, or a huge score could overflow
      shifts[r] = largest > before + SLACK * (FUSED ? 1 : BIASED ? LN_2 : 0) ? largest : before;
      float shift = score_shift(shifts[r]);
      decays[r] = quick_exp2(FUSED ? before - shift : (before - shift) * rate);
      totals[r] *= decays[r];
#pragma unroll
      for (int i = 0; i < scores.OWN_COLUMNS; i++) {
        float &score = scores.at(r, i);
        totals[r] += score = quick_exp2(FUSED ? fmaf(score, rate, -shift) : (score - shift) * rate);
      }
    }
  }

  template <int WIDTH>
  static __device__ __forceinline__ void shrink(Fragment<SLABS, WIDTH> &sums, const float (&decays)[ROWS]) {
    bool changed = false;
    for (float decay : decays) changed |= decay != 1;
    if (__any_sync(~0U, changed)) sums.scale_rows(decays);
  }

  // The whole quad calls it.
  __device__ Part part(const AttentionPlan &plan, int r) const {
    return {shifts[r] * (FUSED ? LN_2 : BIASED ? 1 : plan.gain), quad_sum(totals[r])};
  }

  // Whether the shift is so large that its rounding may have spoilt the weights.
  __device__ bool is_too_coarse(int r) const {
    return FUSED && fabsf(score_shift(shifts[r])) > 0x1p22F;
  }

 private:
  template <int KEYS>
  static __device__ __forceinline__ void cap(Fragment<SLABS, KEYS> &scores, float squeeze) {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
      for (int i = 0; i < scores.OWN_COLUMNS; i++) scores.at(r, i) = tanh_for<T>(scores.at(r, i) * squeeze);
    }
  }

  template <int KEYS>
  static __device__ __forceinline__ void hide_unseen(Fragment<SLABS, KEYS> &scores, const AttentionPlan &plan,
                                                     const Unit &unit, int first_line, int key) {
    int first = key + own_column(0);
    int2 seen[ROWS];
    auto hide = [&](auto is_unseen) {
#pragma unroll
      for (int r = 0; r < ROWS; r++) {
#pragma unroll
        for (int i = 0; i < scores.OWN_COLUMNS; i++) {
          if (is_unseen(seen[r], i / 2 * 8 + i % 2)) scores.at(r, i) = -INFINITY;
        }
      }
    };
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      int2 keys = unit.keys_of(plan, first_line + own_row(r));
      seen[r] = {keys.x - first, keys.y - first};
    }
    hide([](int2 range, int column) { return column >= range.y; });
    if (key < unit.inner_begin) hide([](int2 range, int column) { return column < range.x; });
  }
};

#endif
