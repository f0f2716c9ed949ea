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
  auto *query = reinterpret_cast<const T *>(row_address(&task.q, place));
  int64_t mask_start = mask_row(&task, unit.group, place);
  Part row;
  float sums[COLUMNS] = {};
  if (unit.split == 0) row.add_sink(row_sink(&task, place.head));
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

template <class T, class Mask, int SLABS, int WIDTH>
__device__ __forceinline__ void finish_rows(const AttentionPlan &plan, const Unit &unit, int first_line,
                                            const Softmax<T, Mask, SLABS> &softmax,
                                            Fragment<SLABS, WIDTH> &sums) {
  if (first_line >= unit.rows) return;
  constexpr int ROWS = 2 * SLABS;
  RowPlace places[ROWS];
  Part parts[ROWS];
  float factors[ROWS];
  int sizes[ROWS];        // 0 past the last row
  unsigned doubtful = 0;  // a bit for each of the warp's rows
#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    places[r] = unit.place_of(plan, first_line + own_row(r));
    parts[r] = softmax.part(plan, r), factors[r] = 1;
    sizes[r] = first_line + own_row(r) < unit.rows ? plan.size : 0;
    float even = 0, odd = 0;
#pragma unroll
    for (int i = 0; i < sums.OWN_COLUMNS; i += 2) even += sums.at(r, i), odd += sums.at(r, i + 1);
    // A NaN in the total comes from a key that the row does see.
    bool in_doubt = (isnan(even + odd) & !isnan(parts[r].total)) | softmax.is_too_coarse(r);
    doubtful |= (in_doubt & (sizes[r] > 0)) << own_row(r);
  }
  if (plan.task.sinks.data && unit.split == 0) {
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
      float factor = parts[r].total == 0 ? 0 : __fdividef(factors[r], parts[r].total);
      store_row(reinterpret_cast<T *>(row_address(&plan.task.out, places[r])), sums, r, factor, sizes[r]);
    }
  }
  doubtful = __reduce_or_sync(~0U, doubtful);
  __syncwarp();
#pragma unroll 1
  for (; doubtful; doubtful &= doubtful - 1) redo_row<T, WIDTH>(plan, unit, first_line + __ffs(doubtful) - 1);
}

#endif
