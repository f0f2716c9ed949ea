// softmax and log_softmax. A team keeps its row in registers, so memory is read once. So do the blocks of a
// cluster together. Any other row is split, and read twice: one launch measures each split, and another joins
// the measures and writes.
#ifndef TYCHO_BACKEND_CUDA_SOFTMAX_CUH
#define TYCHO_BACKEND_CUDA_SOFTMAX_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/cluster.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/sources.cuh"
#include "backend/cuda/ops/teams.cuh"

namespace softmax {

enum { OUT, X };

// The elements that a thread holds. Only FEW serves a split row, and MANY of float64 would not fit.
constexpr int FEW = 16, MANY = 64;

// The blocks that must fit on an SM, so that some load while the others compute and store.
template <class Source>
constexpr int resident_blocks(size_t held_bytes) {
  bool holds_few = held_bytes <= FEW * sizeof(float);
  if (Source::IS_COMPUTED && (!holds_few || Source::PACK_BYTES > 2 * VECTOR_BYTES)) return 2;
  if (Source::IS_COMPUTED && held_bytes == FEW * sizeof(float)) return 4;
  return holds_few ? 5 : held_bytes <= 2 * FEW * sizeof(float) ? 4 : 3;
}

enum class Phase { WHOLE, MEASURE, WRITE };

// Of some elements: the largest, and the sum of exp(x - shift()).
template <class W>
struct Measure {
  W largest, sum;

  // Elements that are all -inf must sum to 0, since the rest of their row may be finite.
  __device__ W shift() const {
    return largest == -INFINITY ? 0 : largest;
  }
};

// The largest passes over NaN, which spoils the sum anyway.
template <class W>
__device__ W team_largest(const Team &team, W value) {
  return team.merge(value, [](W a, W b) { return fmax(a, b); });
}

template <class W>
__device__ W team_sum(const Team &team, W value) {
  return team.merge(value, [](W a, W b) { return a + b; });
}

template <class W>
__device__ Measure<W> join(const Team &team, const Measure<W> *parts, unsigned count) {
  Measure<W> whole = {-INFINITY, 0};
  for (unsigned i = team.lane; i < count; i += team.lanes)
    whole.largest = fmax(whole.largest, parts[i].largest);
  whole.largest = team_largest(team, whole.largest);
  double sum = 0;
  for (unsigned i = team.lane; i < count; i += team.lanes)
    sum += parts[i].sum * exp(parts[i].largest - whole.shift());
  whole.sum = team_sum(team, static_cast<W>(sum));
  return whole;
}

// Leaves each row's measure in the place of its first split's.
template <class W>
__global__ void __launch_bounds__(THREADS)
    join_kernel(Division division, unsigned splits, Measure<W> *measures) {
  Team team(division);
  Measure<W> whole = join(team, measures + team.row * splits, team.idle ? 0 : splits);
  if (team.lane == 0 && !team.idle) measures[team.row * splits] = whole;
}

// The hardware's quick approximation errs far less than a half type rounds.
template <class T>
__device__ Wide<T> exponential(Wide<T> x) {
  if constexpr (sizeof(T) == 2) return __expf(x);
  return exp(x);
}

// Returns the sum of exp(value - shift), and leaves those powers, or their logarithms, in `values`.
template <class T, int ITEMS>
__device__ __forceinline__ Wide<T> exponentiate(Wide<T> (&values)[ITEMS], Wide<T> shift, bool logarithm) {
  Wide<T> sum = 0;
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    Wide<T> shifted = values[i] - shift, power = exponential<T>(shifted);
    sum += power;
    values[i] = logarithm ? shifted : power;
  }
  return sum;
}

// A row of -inf has the sum 0, which gives NaN either way.
template <class T, int N, int ITEMS, class IsHeld>
__device__ __forceinline__ void store_results(Vector<T, N> *target, int64_t jump, IsHeld is_held,
                                              const Wide<T> (&values)[ITEMS], Wide<T> sum, bool logarithm) {
  Wide<T> scale = logarithm ? 1 : 1 / sum, offset = logarithm ? -log(sum) : 0;
#pragma unroll
  for (int p = 0; p < ITEMS / N; p++, target += jump) {
    Vector<T, N> pack;
    for (int i = 0; i < N; i++) pack.lanes[i] = from_wide<T>(values[p * N + i] * scale + offset);
    if (is_held(p)) *target = pack;
  }
}

struct Job {
  int64_t packs, x_stride, out_stride;  // of a row; the strides count packs
  bool logarithm;
  Phase phase;
  unsigned measures;  // how many a row has left to join in the last phase
};

// A pack is N neighbours, and a thread takes every `lanes`th pack of its team's split.
template <class Pack, int ITEMS, class Source = InMemory>
__global__ void __launch_bounds__(THREADS, resident_blocks<Source>(ITEMS * sizeof(Wide<ElementOf<Pack>>)))
    softmax_kernel(const __grid_constant__ Source source, const __grid_constant__ Indexer<2> rows, Job job,
                   Division division, Measure<Wide<ElementOf<Pack>>> *measures) {
  using T = ElementOf<Pack>;
  using W = Wide<T>;
  constexpr int N = sizeof(Pack) / sizeof(T), PACKS = ITEMS / N;
  Phase phase = ITEMS == FEW ? job.phase : Phase::WHOLE;
  __builtin_assume(!Source::IS_COMPUTED || phase != Phase::WRITE);
  Team team(division);
  char *at[2];
  rows.locate(at, team.row);
  int64_t first = int64_t{team.split} * team.lanes * PACKS + team.lane;
  int held =
      team.idle ? 0 : min((job.packs - first + team.lanes - 1) >> (__ffs(team.lanes) - 1), int64_t{PACKS});

  Pack packs[PACKS], *target = reinterpret_cast<Pack *>(at[OUT]) + first * job.out_stride;
  int64_t x_stride = Source::IS_COMPUTED ? 1 : job.x_stride;
  source.enter();
  source.read(
      packs, reinterpret_cast<const Pack *>(at[X]) + first * x_stride, team.lanes * x_stride,
      [&](int p) { return p < held; }, static_cast<T>(-INFINITY));
  W values[ITEMS];
#pragma unroll
  for (int p = 0; p < PACKS; p++) {
    for (int i = 0; i < N; i++) values[p * N + i] = static_cast<W>(packs[p].lanes[i]);
    // A computed row waits in the output for the last phase.
    if (Source::IS_COMPUTED && phase == Phase::MEASURE && p < held)
      target[p * team.lanes * job.out_stride] = packs[p];
  }

  Measure<W> measure = {-INFINITY, 0}, *of_row = measures + team.row * division.splits;
  if (phase == Phase::WRITE) {
    measure = join(team, of_row, job.measures);
  } else {
#pragma unroll
    for (int i = 0; i < ITEMS; i++) measure.largest = fmax(measure.largest, values[i]);
    measure.largest = team_largest(team, measure.largest);
  }
  W sum = exponentiate<T>(values, measure.shift(), job.logarithm);
  if (phase != Phase::WRITE) measure.sum = team_sum(team, sum);
  if (phase == Phase::MEASURE) {
    if (team.lane == 0 && !team.idle) of_row[team.split] = measure;
    return;
  }
  store_results(
      target, team.lanes * job.out_stride, [&](int p) { return p < held; }, values, measure.sum,
      job.logarithm);
}

// The same for a row of neighbours that a cluster holds.
template <class Pack, int ITEMS, class Source = InMemory>
__global__ void __launch_bounds__(THREADS, resident_in_cluster(ITEMS, Source::IS_COMPUTED))
    cluster_kernel(const __grid_constant__ Source source, const __grid_constant__ Indexer<2> rows, Job job) {
  using T = ElementOf<Pack>;
  constexpr int N = sizeof(Pack) / sizeof(T), PACKS = ITEMS / N;
  Cluster cluster;
  char *at[2];
  rows.locate(at, cluster.row);
  int first = cluster.first_pack(PACKS), left = static_cast<int>(job.packs) - first;
  auto is_held = [&](int p) { return p * THREADS < left; };
  Pack packs[PACKS];
  source.enter();
  source.read(packs, reinterpret_cast<const Pack *>(at[X]) + first, THREADS, is_held,
              static_cast<T>(-INFINITY));
  float values[ITEMS];
  Measure<float> measure = {-INFINITY, 0};
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    values[i] = static_cast<float>(packs[i / N].lanes[i % N]);
    measure.largest = fmax(measure.largest, values[i]);
  }
  measure.largest = cluster.merge(
      measure.largest, [](float a, float b) { return fmax(a, b); }, -INFINITY);
  float sum = exponentiate<T>(values, measure.shift(), job.logarithm);
  measure.sum = cluster.merge(sum, [](float a, float b) { return a + b; });
  store_results(reinterpret_cast<Pack *>(at[OUT]) + first, THREADS, is_held, values, measure.sum,
                job.logarithm);
}

}  // namespace softmax

#endif
