// FlashAttention's online softmax, on the scores that a warp's tensor cores have left in its registers.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_SOFTMAX_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_SOFTMAX_CUH

#include "backend/cuda/attention/fragments.cuh"
#include "backend/cuda/attention/parts.cuh"
#include "backend/cuda/attention/units.cuh"

#ifndef KNOB_SLACK
#define KNOB_SLACK 0
#endif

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
  static constexpr bool MASKED = !std::is_same_v<Mask, void>;

  // An exponent can take one instruction, `score * rate - shift`, with the largest score times the rate as
  // the shift. That is too coarse for float32, and for masks that hold the lowest float: these subtract
  // first.
  static constexpr bool FUSED = !MASKED && !std::is_same_v<T, float>;

  float shifts[ROWS], totals[ROWS];  // each total is that of this lane's keys

  __device__ Softmax() {
#pragma unroll
    for (int r = 0; r < ROWS; r++) shifts[r] = -INFINITY, totals[r] = 0;
  }

  // Turns the products with the keys from `key` on into weights, and gives the factors by which the earlier
  // weights shrink.
  template <int KEYS>
  __device__ void weigh(Fragment<SLABS, KEYS> &scores, float (&decays)[ROWS], const AttentionPlan &plan,
                        const Unit &unit, int first_line, int key, bool at_edge) {
    if (plan.squeeze != 0) cap(scores, plan.squeeze);
    if constexpr (MASKED) add_mask(scores, plan, unit, first_line, key);
    if (at_edge) hide_unseen(scores, plan, unit, first_line, key);
    float rate = MASKED ? LOG2_E : plan.rate;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      float even = scores.at(r, 0), odd = scores.at(r, 1);
#pragma unroll
      for (int i = 2; i < scores.OWN_COLUMNS; i += 2)
        even = fmaxf(even, scores.at(r, i)), odd = fmaxf(odd, scores.at(r, i + 1));
      float largest = quad_max(fmaxf(even, odd)), before = shifts[r];
      if constexpr (FUSED) largest = __fmul_ru(largest, rate);  // upwards, so that no weight exceeds 1
      shifts[r] =
          FUSED && KNOB_SLACK ? (largest > before + KNOB_SLACK ? largest : before) : fmaxf(before, largest);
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

  // After the first steps the largest scores seldom change.
  template <int WIDTH>
  static __device__ void shrink(Fragment<SLABS, WIDTH> &sums, const float (&decays)[ROWS]) {
    bool changed = false;
    for (float decay : decays) changed |= decay != 1;
#ifdef KNOB_ALWAYS
    sums.scale_rows(decays);
#else
    if (__any_sync(~0U, changed)) sums.scale_rows(decays);
#endif
  }

  // The whole quad calls it.
  __device__ Part part(const AttentionPlan &plan, int r) const {
    return {shifts[r] * (FUSED ? LN_2 : MASKED ? 1 : plan.gain), quad_sum(totals[r])};
  }

  // Whether the shift is so large that its rounding may have spoilt the weights.
  __device__ bool is_too_coarse(int r) const {
    return FUSED && fabsf(score_shift(shifts[r])) > 0x1p22F;
  }

 private:
  template <int KEYS>
  static __device__ void cap(Fragment<SLABS, KEYS> &scores, float squeeze) {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
      for (int i = 0; i < scores.OWN_COLUMNS; i++) scores.at(r, i) = tanh_for<T>(scores.at(r, i) * squeeze);
    }
  }

  template <int KEYS>
  static __device__ void hide_unseen(Fragment<SLABS, KEYS> &scores, const AttentionPlan &plan,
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

  // A lane's two neighbouring entries come in one load where they can.
  template <int KEYS>
  static __device__ void add_mask(Fragment<SLABS, KEYS> &scores, const AttentionPlan &plan, const Unit &unit,
                                  int first_line, int key) {
    using Entry = std::conditional_t<std::is_same_v<Mask, bool>, uint8_t, Mask>;
    using Pair = Vector<Entry, 2>;
    auto add = [&](float &score, Entry entry) {
      float bias = !std::is_same_v<Mask, bool> ? static_cast<float>(entry)
                   : static_cast<float>(entry) ? 0
                                               : -INFINITY;
      score = bias == -INFINITY ? bias : fmaf(score, plan.gain, bias);
    };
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
    if (__all_sync(~0U, stride == 1 && bits % sizeof(Pair) == 0 && key + KEYS <= unit.group.length)) {
#pragma unroll
      for (int r = 0; r < ROWS; r++) {
#pragma unroll
        for (int i = 0; i < scores.OWN_COLUMNS; i += 2) {
          Pair pair = *reinterpret_cast<const Pair *>(rows[r] + i * QUAD);
          add(scores.at(r, i), pair.lanes[0]), add(scores.at(r, i + 1), pair.lanes[1]);
        }
      }
    } else {
      int left = unit.end - key - own_column(0);
#pragma unroll
      for (int r = 0; r < ROWS; r++) {
#pragma unroll
        for (int i = 0; i < scores.OWN_COLUMNS; i++, rows[r] += i % 2 ? stride : 7 * stride)
          add(scores.at(r, i), i / 2 * 8 + i % 2 < left ? *rows[r] : Entry{});
      }
    }
  }
};

#endif
