// Applying attention's mask, and each row's range of keys, to the scores in a warp's registers.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_MASK_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_MASK_CUH

#include "backend/cuda/attention/fragments.cuh"
#include "backend/cuda/attention/units.cuh"

// Which of the keys from `key` on lie in the range of each of a lane's rows. At first all do.
template <int SLABS, int KEYS>
struct SeenKeys {
  static constexpr int ROWS = 2 * SLABS, OWN_COLUMNS = KEYS / QUAD;
  static_assert(OWN_COLUMNS <= 32);

  unsigned seen[ROWS] = {};  // a bit for each of the lane's columns
  unsigned hidden = 0;       // those that some row of the warp does not see

  __device__ __forceinline__ void find(const AttentionPlan &plan, const Unit &unit, int first_line, int key) {
    auto before = [&](int limit) {
      int columns = max(limit - key - own_column(0), 0),
          count = min(columns, KEYS) / 8 * 2 + min(columns % 8, 2);
      return __funnelshift_lc(~0U, 0, count);
    };
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      int2 keys = unit.keys_of(plan, first_line + own_row(r));
      seen[r] = before(keys.y) & ~before(keys.x);
      hidden |= ~seen[r];
    }
    hidden = __reduce_or_sync(~0U, hidden);
  }

  // A sequence often ends shortly before a step does, so the first columns are skipped if they can be.
  __device__ __forceinline__ void apply(Fragment<SLABS, KEYS> &scores) const {
    constexpr int FIRST = OWN_COLUMNS * 3 / 4;
    if (!hidden) return;
    hide<FIRST, OWN_COLUMNS>(scores);
    if (hidden & ((1U << FIRST) - 1)) hide<0, FIRST>(scores);
  }

 private:
  template <int BEGIN, int END>
  __device__ __forceinline__ void hide(Fragment<SLABS, KEYS> &scores) const {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
      for (int i = BEGIN; i < END; i++) scores.at(r, i) = seen[r] & 1U << i ? scores.at(r, i) : -INFINITY;
    }
  }
};

// A lane's entries of the mask, for the keys from `key` on. They are loaded ahead of the scores, two
// neighbours at a time where they can be. The warp's rows start at the tile's line `first_line`.
template <class Mask, int SLABS, int KEYS>
struct MaskEntries {
  static constexpr int ROWS = 2 * SLABS, PAIRS = KEYS / 8;
  using Entry = std::conditional_t<sizeof(Mask) == 1, uint8_t,
                                   std::conditional_t<sizeof(Mask) == 2, uint16_t, uint32_t>>;
  using Pair = std::conditional_t<sizeof(Mask) == 1, uint16_t,
                                  std::conditional_t<sizeof(Mask) == 2, uint32_t, uint64_t>>;

  using Held = std::conditional_t<sizeof(Mask) == 4, uint64_t, uint32_t>;

  Held pairs[ROWS][PAIRS];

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

  // The same from 128-byte rows in shared memory, with TMA's swizzle. Later columns lie `panel_bytes` further
  // on.
  __device__ __forceinline__ void load_boxed(const char *box, int panel_bytes, const MaskBoxes &boxes,
                                             int first_row) {
    constexpr int PITCH = 128;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      int line = ((first_row + own_row(r)) & boxes.line_bits) >> boxes.line_shift;
      int own = line * PITCH + (own_column(0) * sizeof(Entry) ^ line % 8 * VECTOR_BYTES);
#pragma unroll
      for (int i = 0; i < PAIRS; i++) {
        int byte = 8 * i * sizeof(Entry);
        pairs[r][i] =
            *reinterpret_cast<const Pair *>(box + byte / PITCH * panel_bytes + (own ^ byte % PITCH));
      }
    }
  }

  static __device__ float bias_in(Held pair, bool second) {
    if constexpr (std::is_same_v<Mask, __nv_bfloat16>)
      return __uint_as_float(second ? pair & 0xFFFF0000 : pair << 16);
    auto bits = static_cast<Entry>(pair >> second * 8 * sizeof(Entry));
    return static_cast<float>(reinterpret_cast<const Mask &>(bits));
  }

  // Floats make the products into whole scores. A bool leaves the gain to the softmax.
  __device__ __forceinline__ void apply(Fragment<SLABS, KEYS> &scores, float gain) const {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
      for (int i = 0; i < scores.OWN_COLUMNS; i++) {
        float &score = scores.at(r, i);
        if constexpr (std::is_same_v<Mask, bool>) {
          score = pairs[r][i / 2] & 0xFF << i % 2 * 8 ? score : -INFINITY;
        } else {
          // A bias of -inf stays, whatever the product. In C++ this takes twice as many instructions.
          float bias = bias_in(pairs[r][i / 2], i % 2);
          asm("{ .reg .pred p; setp.neu.f32 p, %0, 0fFF800000; @p fma.rn.f32 %0, %1, %2, %0; }"
              : "+f"(bias)
              : "f"(score), "f"(gain));
          score = bias;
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

#endif
