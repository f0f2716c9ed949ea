// The steps of a draw, as the threads of one block take them together. Unless it says otherwise, a function
// here is called by the whole block, which has at least DIGITS threads, and gives every thread its result.
#ifndef TYCHO_BACKEND_CUDA_SAMPLE_CUH
#define TYCHO_BACKEND_CUDA_SAMPLE_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/teams.cuh"

constexpr int PASSES_PER_THRESHOLD = 32 / DIGIT_BITS;
constexpr int FEW = 128;  // up to this many logits, comparing every pair is quicker than the passes

// A row of logits. Its dtype is no template argument, because the branch costs little beside the loads.
struct Logits {
  const char *data;
  tycho_dtype dtype;

  __device__ uint32_t load(int position) const {
    return dtype == TYCHO_FLOAT32 ? reinterpret_cast<const uint32_t *>(data)[position]
                                  : reinterpret_cast<const uint16_t *>(data)[position];
  }

  __device__ float decode(uint32_t bits) const {
    if (dtype == TYCHO_FLOAT16) return __half2float(__ushort_as_half(bits));
    return __uint_as_float(dtype == TYCHO_FLOAT32 ? bits : bits << 16);
  }

  __device__ float operator[](int position) const {
    return decode(load(position));
  }
};

// Some of a row's logits: those at the positions from `begin` to `end`, or at those entries of `list`.
struct Choices {
  Logits logits;
  int begin, end;
  const int *list = nullptr;

  __device__ int count() const {
    return end - begin;
  }

  __device__ int position_at(int entry) const {
    return list ? list[entry] : entry;
  }

  // Calls `body(logit, position)` with the share of one of `lanes` threads.
  template <class Body>
  __device__ void for_each(int lane, int lanes, Body body) const {
    constexpr int IN_FLIGHT = 4;
    for (int first = begin + lane; first < end; first += IN_FLIGHT * lanes) {
      int positions[IN_FLIGHT];
      uint32_t held[IN_FLIGHT];
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++) {
        positions[i] = position_at(min(first + i * lanes, end - 1));
        held[i] = logits.load(positions[i]);
      }
#pragma unroll
      for (int i = 0; i < IN_FLIGHT; i++) {
        if (first + i * lanes < end) body(logits.decode(held[i]), positions[i]);
      }
    }
  }

  // The largest packed key in that share, or 0.
  __device__ uint64_t peak(int lane, int lanes) const {
    uint64_t best = 0;
    for_each(lane, lanes, [&](float logit, int position) { best = max(best, pack_key(logit, position)); });
    return best;
  }
};

// By one warp.
inline __device__ uint64_t warp_max(uint64_t value) {
  uint32_t high = __reduce_max_sync(~0U, static_cast<uint32_t>(value >> 32));
  uint32_t low = __reduce_max_sync(~0U, value >> 32 == high ? static_cast<uint32_t>(value) : 0);
  return uint64_t{high} << 32 | low;
}

inline __device__ uint64_t block_max(uint64_t value) {
  __shared__ uint64_t of_warps[WARP];
  unsigned lane = threadIdx.x % WARP;
  value = warp_max(value);
  __syncthreads();
  if (lane == 0) of_warps[threadIdx.x / WARP] = value;
  __syncthreads();
  return warp_max(lane < blockDim.x / WARP ? of_warps[lane] : 0);
}

// `peak` is the row's largest packed key.
inline __device__ Draw begin_draw(const SampleTask &task, int64_t row, const Logits &logits, uint64_t peak) {
  return draw_begin(&task, row, logits[unpack_position(peak)]);
}

// A whole search among FEW choices at most. Each thread tries one logit as the threshold.
inline __device__ uint32_t find_threshold(const Choices &few, const Draw &draw, bool by_mass) {
  __shared__ uint32_t keys[FEW];
  __shared__ uint64_t weights[FEW];
  Search search = search_begin(&draw, by_mass);
  bool trying = threadIdx.x < few.count();
  if (trying) {
    float logit = few.logits[few.position_at(few.begin + threadIdx.x)];
    keys[threadIdx.x] = logit_key(logit);
    weights[threadIdx.x] = search_weight(&search, &draw, logit);
  }
  __syncthreads();
  uint32_t threshold = 0;
  if (trying) {
    uint64_t total = 0, kept = 0;
    for (int i = 0; i < few.count(); i++) {
      total += weights[i];
      kept += keys[i] >= keys[threadIdx.x] ? weights[i] : 0;
    }
    search_set_wanted(&search, &draw, total);
    if (kept >= search.wanted) threshold = keys[threadIdx.x];
  }
  return block_max(threshold);
}

// A draw and its current search. Each pass over the logits settles one digit: of top_k's threshold, then
// top_p's.
struct Progress {
  Draw draw;
  Search search;
};

inline __device__ int count_passes(const Draw &draw) {
  return PASSES_PER_THRESHOLD * ((draw.top_k > 0) + (draw.top_p < 1));
}

inline __device__ Progress begin_progress(const Draw &draw) {
  return {draw, search_begin(&draw, draw.top_k == 0)};
}

// By one thread, in halves: shared memory has no 64-bit add, so atomicAdd would loop, and most logits meet in
// a few sums.
inline __device__ void add_atomically(uint64_t *sum, uint64_t weight) {
  auto *halves = reinterpret_cast<uint32_t *>(sum);
  auto low = static_cast<uint32_t>(weight);
  uint32_t high = static_cast<uint32_t>(weight >> 32) + (atomicAdd(&halves[0], low) > ~low);
  if (high) atomicAdd(&halves[1], high);
}

// The histogram of the next digit, in shared memory.
inline __device__ const uint64_t *build_histogram(const Choices &choices, const Progress &progress) {
  __shared__ uint64_t histogram[DIGITS];
  if (threadIdx.x < DIGITS) histogram[threadIdx.x] = 0;
  __syncthreads();
  choices.for_each(threadIdx.x, blockDim.x, [&](float logit, int) {
    uint64_t weight = search_weight(&progress.search, &progress.draw, logit);
    if (weight) add_atomically(&histogram[search_digit(&progress.search, logit)], weight);
  });
  __syncthreads();
  return histogram;
}

// The sum over this lane and the higher ones, by one warp.
inline __device__ uint64_t sum_from_top(uint64_t value) {
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    uint64_t higher = __shfl_down_sync(~0U, value, distance);
    if (threadIdx.x % WARP + distance < WARP) value += higher;
  }
  return value;
}

// By the first warp. Each lane has a run of digits, and the one whose run holds the threshold writes
// `settled`.
inline __device__ void settle_digit(Search *settled, Search search, const Draw &draw,
                                    const uint64_t *histogram) {
  constexpr int RUN = DIGITS / WARP;
  unsigned lowest = threadIdx.x * RUN;
  uint64_t weights[RUN], own = 0;
#pragma unroll
  for (int i = 0; i < RUN; i++) own += weights[i] = histogram[lowest + i];
  uint64_t reached = sum_from_top(own), above = reached - own;
  search_set_wanted(&search, &draw, __shfl_sync(~0U, reached, 0));
  if (above >= search.wanted || (reached < search.wanted && lowest > 0)) return;
  search.wanted -= above;
  search_step(&search, weights, lowest, RUN);
  *settled = search;
}

// Ends a pass, given its histogram. A barrier must separate two calls.
inline __device__ Progress advance(Progress progress, const uint64_t *histogram) {
  __shared__ Search settled;
  if (threadIdx.x < WARP) settle_digit(&settled, progress.search, progress.draw, histogram);
  __syncthreads();
  progress.search = settled;
  if (progress.search.shift < 0) {
    progress.draw.threshold = progress.search.threshold;
    progress.search = search_begin(&progress.draw, true);
  }
  return progress;
}

// The largest packed key after the noise is added.
inline __device__ uint64_t find_winner(const Choices &choices, const Draw &draw) {
  uint64_t best = 0;
  choices.for_each(threadIdx.x, blockDim.x,
                   [&](float logit, int position) { best = max(best, noisy_key(&draw, logit, position)); });
  return block_max(best);
}

// The searches and the draw. The choices must include every finite logit that top_k keeps.
inline __device__ uint64_t draw_among(const Choices &choices, Draw draw) {
  if (choices.count() <= FEW) {
    if (draw.top_k > 0) draw.threshold = find_threshold(choices, draw, false);
    if (draw.top_p < 1) draw.threshold = find_threshold(choices, draw, true);
  } else {
    Progress progress = begin_progress(draw);
#pragma unroll 1
    for (int pass = 0; pass < count_passes(draw); pass++)
      progress = advance(progress, build_histogram(choices, progress));
    draw = progress.draw;
  }
  return find_winner(choices, draw);
}

#endif
