// The kernel of layer_norm and rms_norm. A team passes over its row up to three times. Each thread keeps its
// first packs in registers, and the caches serve the rest.
#ifndef TYCHO_BACKEND_CUDA_NORM_KERNEL_CUH
#define TYCHO_BACKEND_CUDA_NORM_KERNEL_CUH

#include "backend/cuda/ops/cluster.cuh"
#include "backend/cuda/ops/norm.cuh"
#include "backend/cuda/ops/sources.cuh"
#include "backend/cuda/ops/teams.cuh"

// A thread holds up to HELD packs, and has further ones only if that is FEW_HELD or more. Kernels that hold
// more are generated, and use up to MOST_HELD_BYTES of registers for it.
constexpr int FEW_HELD = 4, MOST_HELD_BYTES = 192;

constexpr int register_bytes(int bytes) {
  return bytes < 4 ? 4 : bytes;
}

// A block only loads for part of its life, so many must fit on a multiprocessor.
constexpr int resident_norms(int held, int held_bytes, int pack_bytes) {
  if (pack_bytes > 2 * VECTOR_BYTES || held_bytes > MOST_HELD_BYTES / 2) return 2;
  if (held_bytes > FEW_HELD * VECTOR_BYTES) return 3;
  return held == 1 ? 8 : held == 2 ? 6 : (held == 3 ? 5 : 4) - (pack_bytes > 0);
}

// What a norm knows of a row once it has measured it.
template <class Pack>
struct RowNorm {
  const NormTask &task;
  float mean, scale;

  // The result for the pack of that number.
  __device__ __forceinline__ Pack operator()(int64_t p, Pack pack) const {
    using T = ElementOf<Pack>;
    Pack weight = load_or(reinterpret_cast<const Pack *>(task.weight) + p, task.weight, static_cast<T>(1.0F));
    Pack bias = load_or(reinterpret_cast<const Pack *>(task.bias) + p, task.bias, static_cast<T>(-0.0F));
    return normalized(pack, mean, scale, weight, bias, task.plus_one);
  }
};

// `each_pack` calls its argument with the number of each of the thread's packs, and the pack.
template <class Pack, class Threads, class EachPack>
__device__ __forceinline__ RowNorm<Pack> measure_row(Threads &team, const NormTask &task,
                                                     EachPack each_pack) {
  auto sum_of = [&](auto add) {
    float sum = 0;
    each_pack([&](int64_t, Pack pack) { sum = add(sum, pack); });
    return team.merge(sum, [](float a, float b) { return a + b; });
  };
  auto count = static_cast<float>(task.x.shape.dims[1]);
  float mean = task.centered ? sum_of([](float sum, Pack pack) { return add_values(sum, pack); }) / count : 0;
  float squares = sum_of([&](float sum, Pack pack) { return add_squares(sum, pack, mean); });
  return {task, mean, norm_scale(squares, count, task.eps)};
}

// A thread reads and writes only its own packs, so the row may be its own output.
template <class Pack, int HELD, class Source = InMemory>
__global__ void __launch_bounds__(THREADS, resident_norms(HELD, HELD *register_bytes(sizeof(Pack)),
                                                          Source::PACK_BYTES))
    norm_kernel(const __grid_constant__ Source source, const __grid_constant__ NormTask task,
                Division division) {
  using T = ElementOf<Pack>;
  Team team(division);
  if (HELD > FEW_HELD) team.lanes = THREADS;  // as it was, but the offsets become constants
  int64_t width = task.x.shape.dims[1], packs = team.idle ? 0 : width / (sizeof(Pack) / sizeof(T));
  auto *x = reinterpret_cast<const Pack *>(task.x.data + team.row * task.x.strides[0] * int64_t{sizeof(T)});
  auto *out = reinterpret_cast<Pack *>(task.out.data + team.row * task.out.strides[0] * int64_t{sizeof(T)});
  int left = min(packs - team.lane, int64_t{INT32_MAX});
  auto is_held = [&](int i) { return i * team.lanes < left; };
  auto each_further = [&](auto visit) {
    for (int64_t p = team.lane + HELD * team.lanes; HELD >= FEW_HELD && p < packs; p += team.lanes) visit(p);
  };
  Pack held[HELD];
  source.enter();
  source.read(held, x + team.lane, team.lanes, is_held, T{});
  if constexpr (Source::IS_COMPUTED) {
    each_further([&](int64_t p) { out[p] = read_one(source, x + p); });
    x = out;
  }
  auto each_pack = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < HELD; i++) {
      if (is_held(i)) visit(int64_t{team.lane} + i * team.lanes, held[i]);
    }
    each_further([&](int64_t p) { visit(p, x[p]); });
  };
  RowNorm<Pack> norm = measure_row<Pack>(team, task, each_pack);
  each_pack([&](int64_t p, Pack pack) { out[p] = norm(p, pack); });
}

// For a row that no block can hold.
template <class Pack, int ITEMS, class Source = InMemory>
__global__ void __launch_bounds__(THREADS, resident_in_cluster(ITEMS, Source::IS_COMPUTED))
    cluster_norm(const __grid_constant__ Source source, const __grid_constant__ NormTask task) {
  using T = ElementOf<Pack>;
  constexpr int N = sizeof(Pack) / sizeof(T), PACKS = ITEMS / N;
  Cluster cluster;
  int first = cluster.first_pack(PACKS), left = static_cast<int>(task.x.shape.dims[1]) / N - first;
  auto first_of = [&](const Layout &rows) {
    return reinterpret_cast<Pack *>(rows.data + cluster.row * rows.strides[0] * int64_t{sizeof(T)}) + first;
  };
  auto is_held = [&](int i) { return i * THREADS < left; };
  Pack held[PACKS];
  auto each_pack = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < PACKS; i++) {
      if (is_held(i)) visit(int64_t{first} + i * THREADS, held[i]);
    }
  };
  source.enter();
  source.read(held, first_of(task.x), THREADS, is_held, T{});
  // A block's stretch of the weights travels to L1 while the cluster measures the row.
  constexpr int LINE_PACKS = 128 / sizeof(Pack);
  int start = first - threadIdx.x, end = task.weight ? min(start + PACKS * THREADS, first + left) : 0;
  for (int p = start + threadIdx.x * LINE_PACKS; p < end; p += THREADS * LINE_PACKS)
    asm volatile("prefetch.global.L1 [%0];" : : "l"(reinterpret_cast<const Pack *>(task.weight) + p));
  RowNorm<Pack> norm = measure_row<Pack>(cluster, task, each_pack);
  // Without a branch or a store between them, the loads of the weights are in flight together.
#pragma unroll
  for (int i = 0; i < PACKS; i++) held[i] = norm(is_held(i) ? first + i * THREADS : 0, held[i]);
  each_pack([out = first_of(task.out) - first](int64_t p, Pack pack) { out[p] = pack; });
}

#endif
