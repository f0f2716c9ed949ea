// How the kernels along an axis deal out their threads. The threads of a block that share a row are a team,
// and a row may be split between the teams of several blocks.
#ifndef TYCHO_BACKEND_CUDA_TEAMS_CUH
#define TYCHO_BACKEND_CUDA_TEAMS_CUH

#include "backend/cuda/runtime/launch.cuh"

constexpr int WARP = 32, WARPS = THREADS / WARP;

// Whether neighbouring threads should take neighbouring rows, because those lie closer than a row's elements.
inline bool lie_across(const Rows &rows) {
  const Layout &starts = rows.starts;
  return layout_count(&starts) > 1 && llabs(starts.strides[starts.shape.rank - 1]) < llabs(rows.stride);
}

// The least power of two that is `wanted` or more, or else `most`.
inline int power_of_two(int64_t wanted, int most = THREADS) {
  int power = 1;
  while (power < wanted && power < most) power *= 2;
  return power;
}

// Across rows, up to a warp's width is left for neighbours.
inline int most_lanes(int64_t rows, bool across) {
  return across ? THREADS / power_of_two(rows, WARP) : THREADS;
}

// A block takes a group of THREADS / lanes rows, and one split of each.
struct Division {
  int64_t rows;
  int lanes;    // the threads of a team, a power of two
  int spacing;  // how far apart they are in the block
  unsigned groups, splits = 1;

  __host__ __device__ Division(int64_t row_count, int team_size, bool across)
      : rows(row_count),
        lanes(team_size),
        spacing(across ? THREADS / team_size : 1),
        groups(static_cast<unsigned>(divide_up(row_count, THREADS / team_size))) {}

  unsigned blocks() const {
    return groups * splits;
  }
};

template <class T>
__device__ T shuffle_xor(T value, int distance) {
  uint32_t words[sizeof(T) / 4];
  memcpy(words, &value, sizeof value);
  for (uint32_t &word : words) word = __shfl_xor_sync(~0U, word, distance);
  memcpy(&value, words, sizeof value);
  return value;
}

// The value of that lane, modulo the size of a warp.
template <class T>
__device__ T shuffle_from(T value, int lane) {
  uint32_t words[sizeof(T) / 4];
  memcpy(words, &value, sizeof value);
  for (uint32_t &word : words) word = __shfl_sync(~0U, word, lane);
  memcpy(&value, words, sizeof value);
  return value;
}

template <class Merge>
__device__ float across_warp(float value, Merge merged) {
  for (int distance = WARP / 2; distance; distance /= 2) value = merged(value, shuffle_xor(value, distance));
  return value;
}

// A thread's place in a Division.
struct Team {
  int lanes, spacing;
  int lane, number;  // of the thread in its team, and of the team in its block
  unsigned split;
  int64_t row;
  bool idle;  // it is past the last row, which `row` then names, and must still meet the block's barriers

  __device__ explicit Team(const Division &division) : lanes(division.lanes), spacing(division.spacing) {
    int lane_bits = __ffs(lanes) - 1;
    lane = threadIdx.x >> (__ffs(spacing) - 1) & (lanes - 1);
    number = spacing > 1 ? threadIdx.x & (spacing - 1) : threadIdx.x >> lane_bits;
    split = division.splits > 1 ? blockIdx.x / division.groups : 0;
    row = int64_t{blockIdx.x - split * division.groups} * (THREADS >> lane_bits) + number;
    idle = row >= division.rows;
    if (idle) row = division.rows - 1;
  }

  // Merges the lanes' values in a fixed order, and gives each the result. The whole block calls it.
  template <class T, class Merge>
  __device__ T merge(T value, Merge merged) const {
    __shared__ T values[THREADS];
    int end = lanes * spacing, gap = max(spacing, WARP);
#pragma unroll 1
    for (int distance = spacing; distance < min(end, WARP); distance *= 2)
      value = merged(value, shuffle_xor(value, distance));
    if (end <= gap) return value;
    __syncthreads();
    values[threadIdx.x] = value;
    __syncthreads();
    const T *first = &values[threadIdx.x & ~(end - gap)];
    value = *first;
#pragma unroll 1
    for (int distance = gap; distance < end; distance += gap) value = merged(value, first[distance]);
    return value;
  }
};

#endif
