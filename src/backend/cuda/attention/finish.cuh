// Storing a warp's rows of a tile, once they have met all their keys.
//
// A product cannot leave out a key for some rows only, and 0 times a value that is not finite is NaN. So a
// NaN in a result is not trusted, and its row is computed again without tensor cores.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_FINISH_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_FINISH_CUH

#include "backend/cuda/attention/softmax.cuh"

// The whole warp takes one row, with just the keys that the row sees.
template <class T, int WIDTH>
__device__ __forceinline__ void redo_row(const AttentionPlan &plan, const Unit &unit, int line) {
  constexpr int COLUMNS = (WIDTH + WARP - 1) / WARP;
  const AttentionTask &task = plan.task;
  int lane = threadIdx.x % WARP;
  RowPlace place = unit.place_of(plan, line);
  int2 keys = unit.keys_of(plan, line);
  if (unit.resumes) keys.x = query_keys(&task, unit.group, unit.query_of(plan, line)).begin;
  auto *query = reinterpret_cast<const T *>(row_address(&task.q, place));
  int64_t mask_start = mask_row(&task, unit.group, place);
  Part row;
  float sums[COLUMNS] = {};
  if (unit.has_sink) row.add_sink(row_sink(&task, place.head));
#pragma unroll 1
  for (int start = keys.x; start < keys.y; start += WARP) {
    int key = min(start + lane, keys.y - 1);
    KeyPlace key_at = key_place(&task, unit.group, key, nullptr);
    auto *k = reinterpret_cast<const T *>(key_address(&task.k, unit.group, key_at));
    auto *own_v = reinterpret_cast<const T *>(key_address(&task.v, unit.group, key_at));
    float product = 0, bias = start + lane == key ? mask_bias(&task, mask_start, key) : -INFINITY;
#pragma unroll 4
    for (int d = 0; d < plan.size; d++) product += static_cast<float>(query[d]) * static_cast<float>(k[d]);
    float score = attention_score(&task, product, bias);
    float decay = row.admit(across_warp(score, [](float a, float b) { return fmaxf(a, b); }));
    for (float &sum : sums) sum *= decay;
#pragma unroll 1
    for (unsigned seen = __ballot_sync(~0U, bias != -INFINITY); seen; seen &= seen - 1) {
      int owner = __ffs(seen) - 1;
      auto *v = reinterpret_cast<const T *>(__shfl_sync(~0U, reinterpret_cast<uintptr_t>(own_v), owner));
      float weight = row.add({__shfl_sync(~0U, score, owner), 1});
#pragma unroll
      for (int c = 0; c < COLUMNS; c++)
        sums[c] += weight * static_cast<float>(v[min(c * WARP + lane, plan.size - 1)]);
    }
  }
  float factor = weighted_mean(1, row.total);
  auto *out = reinterpret_cast<T *>(row_address(&task.out, place));
#pragma unroll
  for (int c = 0; c < COLUMNS; c++) {
    int d = c * WARP + lane;
    if (d < plan.size && plan.parts)
      Part{row.largest, row.total, sums[c]}.store(part_of(plan, place, unit.split), d);
    if (d < plan.size && !plan.parts) out[d] = from_float<T>(sums[c] * factor);
  }
}

// Stores the first `size` columns of a row, times a factor. The whole warp calls it.
template <class To, int SLABS, int WIDTH>
__device__ __forceinline__ void store_row(To *target, Fragment<SLABS, WIDTH> &sums, int r, float factor,
                                          int size) {
  if constexpr (std::is_same_v<To, float>) {
#pragma unroll
    for (int i = 0; i < sums.OWN_COLUMNS; i += 2) {
      if (own_column(i) < size)
        *reinterpret_cast<float2 *>(target + own_column(i)) = {from_float<float>(sums.at(r, i) * factor),
                                                               from_float<float>(sums.at(r, i + 1) * factor)};
    }
  } else {
    auto word = [&](int i) {
      return i < sums.OWN_COLUMNS ? pack_pair<To>(sums.at(r, i) * factor, sums.at(r, i + 1) * factor) : 0;
    };
#pragma unroll
    for (int i = 0; i < sums.OWN_COLUMNS; i += 2 * QUAD) {
      uint4 chunk = quad_transpose({word(i), word(i + 2), word(i + 4), word(i + 6)});
      int d = i * QUAD + threadIdx.x % QUAD * CHUNK<To>;
      if (d < size) *reinterpret_cast<uint4 *>(target + d) = chunk;
    }
  }
}

// Merges a segment with those before it. Only this warp uses their place, which has room for its rows.
template <int SLABS, int WIDTH>
__device__ __forceinline__ void carry(Part (&parts)[2 * SLABS], Fragment<SLABS, WIDTH> &sums, float *place,
                                      const Unit &unit) {
  // A lane's values lie WARP vectors apart, so that its warp's accesses are contiguous.
  float4 *own = reinterpret_cast<float4 *>(place) + threadIdx.x % WARP;
  static_assert(SLABS == 1);
  if (unit.resumes) {
    float4 weights = __ldcg(own);
    Part earlier[] = {{weights.x, weights.y}, {weights.z, weights.w}};
    Merger upper(earlier[0], parts[0]), lower(earlier[1], parts[1]);
    parts[0] = earlier[0], parts[1] = earlier[1];
#pragma unroll
    for (int i = 0; i < WIDTH / 8; i++) {
      float4 old = __ldcg(own + (1 + i) * WARP);
      float(&piece)[4] = sums.pieces[0][i];
      piece[0] = upper(old.x, piece[0]), piece[1] = upper(old.y, piece[1]);
      piece[2] = lower(old.z, piece[2]), piece[3] = lower(old.w, piece[3]);
    }
  }
  if (!unit.continues) return;
  *own = {parts[0].largest, parts[0].total, parts[1].largest, parts[1].total};
#pragma unroll
  for (int i = 0; i < WIDTH / 8; i++) {
    float(&piece)[4] = sums.pieces[0][i];
    own[(1 + i) * WARP] = {piece[0], piece[1], piece[2], piece[3]};
  }
}

template <bool CARRIES = false, class T, class Mask, int SLABS, int WIDTH>
__device__ __forceinline__ void finish_rows(const AttentionPlan &plan, const Unit &unit, int first_line,
                                            const Softmax<T, Mask, SLABS> &softmax,
                                            Fragment<SLABS, WIDTH> &sums) {
  if (first_line >= unit.rows) return;
  constexpr int ROWS = 2 * SLABS;
  Part parts[ROWS];
#pragma unroll
  for (int r = 0; r < ROWS; r++) parts[r] = softmax.part(plan, r);
  if constexpr (CARRIES) {
    carry(parts, sums, plan.carried + (blockIdx.x * plan.tile_rows + first_line) * carried_floats(WIDTH),
          unit);
    if (unit.continues) return;
  }
  RowPlace places[ROWS];
  float factors[ROWS];
  int sizes[ROWS];        // 0 past the last row
  unsigned doubtful = 0;  // a bit for each of the warp's rows
#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    places[r] = unit.place_of(plan, first_line + own_row(r));
    factors[r] = 1;
    sizes[r] = first_line + own_row(r) < unit.rows ? plan.size : 0;
    float even = 0, odd = 0;
#pragma unroll
    for (int i = 0; i < sums.OWN_COLUMNS; i += 2) even += sums.at(r, i), odd += sums.at(r, i + 1);
    // A NaN in the total comes from a key that the row does see.
    bool in_doubt = (isnan(even + odd) & !isnan(parts[r].total)) | softmax.is_too_coarse(parts[r]);
    doubtful |= (in_doubt & (sizes[r] > 0)) << own_row(r);
  }
  if (plan.task.sinks.data && unit.has_sink) {
#pragma unroll
    for (int r = 0; r < ROWS; r++) factors[r] = parts[r].add_sink(row_sink(&plan.task, places[r].head));
  }
  if (plan.parts != nullptr) {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      float *target = part_of(plan, places[r], unit.split);
      if (sizes[r] && threadIdx.x % QUAD == 0) parts[r].store_weight(target);
      store_row(target + SUMS, sums, r, factors[r], sizes[r]);
    }
  } else {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      float factor = parts[r].factor_to_mean(factors[r]);
      store_row(reinterpret_cast<T *>(row_address(&plan.task.out, places[r])), sums, r, factor, sizes[r]);
    }
  }
  doubtful = __reduce_or_sync(~0U, doubtful);
  __syncwarp();
#pragma unroll 1
  for (; doubtful; doubtful &= doubtful - 1) redo_row<T, WIDTH>(plan, unit, first_line + __ffs(doubtful) - 1);
}

#endif
