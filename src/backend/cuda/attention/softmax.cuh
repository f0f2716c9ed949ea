// FlashAttention's online softmax, on the scores that a warp's tensor cores have left in its registers.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_SOFTMAX_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_SOFTMAX_CUH

#include "backend/cuda/attention/mask.cuh"
#include "backend/cuda/attention/parts.cuh"

constexpr float LOG2_E = 1.44269504F, LN_2 = 0.693147181F;

// One instruction. `exp2f` takes three more, for the sake of subnormal results.
inline __device__ float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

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

  // Caps and masks the products with the keys from `key` on, and raises the shifts to cover them. Gives the
  // factors by which the earlier weights shrink.
  template <int KEYS>
  __device__ __forceinline__ void admit(Fragment<SLABS, KEYS> &scores, float (&decays)[ROWS],
                                        const MaskEntries<Mask, SLABS, KEYS> &mask,
                                        const SeenKeys<SLABS, KEYS> &seen, float squeeze, float gain,
                                        const AttentionPlan &plan) {
    if (squeeze != 0) cap(scores, squeeze);
    mask.apply(scores, gain);
    seen.apply(scores);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      float even = scores.at(r, 0), odd = scores.at(r, 1);
#pragma unroll
      for (int i = 2; i < scores.OWN_COLUMNS; i += 2)
        even = fmaxf(even, scores.at(r, i)), odd = fmaxf(odd, scores.at(r, i + 1));
      float largest = quad_max(fmaxf(even, odd)), before = shifts[r];
      if constexpr (FUSED)
        largest = __fmul_ru(largest, rate(plan));  // upwards, or a huge score could overflow
      shifts[r] = largest > before + SLACK * (FUSED ? 1 : BIASED ? LN_2 : 0) ? largest : before;
      decays[r] = quick_exp2((before - score_shift(shifts[r])) * (FUSED ? 1 : rate(plan)));
      totals[r] = __fmul_rn(totals[r], decays[r]);
    }
  }

  // Then turns them into weights, in the first `rows` rows.
  template <int KEYS>
  __device__ __forceinline__ void weigh(Fragment<SLABS, KEYS> &scores, const AttentionPlan &plan,
                                        int rows = ROWS) {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      if (r >= rows) break;
      float shift = score_shift(shifts[r]);
#pragma unroll
      for (int i = 0; i < scores.OWN_COLUMNS; i++) {
        float &score = scores.at(r, i);
        totals[r] += score =
            quick_exp2(FUSED ? fmaf(score, rate(plan), -shift) : (score - shift) * rate(plan));
      }
    }
  }

  template <int WIDTH>
  static __device__ __forceinline__ void shrink(Fragment<SLABS, WIDTH> &sums, const float (&decays)[ROWS]) {
    bool changed = false;
#pragma unroll
    for (int r = 0; r < ROWS; r++) changed |= decays[r] != 1;
    if (__any_sync(~0U, changed)) sums.scale_rows(decays);
  }

  // The whole quad calls it.
  __device__ Part part(const AttentionPlan &plan, int r) const {
    return {__fmul_rn(shifts[r], FUSED ? LN_2 : BIASED ? 1 : plan.gain), quad_sum(totals[r])};
  }

  // Whether the shift is so large that its rounding may have spoilt the weights.
  static __device__ bool is_too_coarse(Part part) {
    return FUSED && fabsf(score_shift(part.largest)) > 0x1p22F * LN_2;
  }

 private:
  static __device__ float rate(const AttentionPlan &plan) {
    return BIASED ? LOG2_E : plan.rate;
  }

  template <int KEYS>
  static __device__ __forceinline__ void cap(Fragment<SLABS, KEYS> &scores, float squeeze) {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
      for (int i = 0; i < scores.OWN_COLUMNS; i++) scores.at(r, i) = tanh_for<T>(scores.at(r, i) * squeeze);
    }
  }
};

#endif
