// What the two finishing kernels share. A pack is N neighbouring elements of a row, in one load or store.
#ifndef TYCHO_BACKEND_CUDA_FINISH_PACKS_CUH
#define TYCHO_BACKEND_CUDA_FINISH_PACKS_CUH

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/ops/norm.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/runtime/chain.cuh"

// Loads past L1, or gives zeros. What a rehearsal has read must not stay there.
template <class T, int N>
__device__ __forceinline__ Vector<T, N> load_fresh(const Vector<T, N> *address, bool present) {
  constexpr int BYTES = N * sizeof(T);
  using Word = std::conditional_t<BYTES >= 16, uint4, std::conditional_t<BYTES == 4, uint32_t, uint16_t>>;
  Word words[BYTES / sizeof(Word)] = {};
  Vector<T, N> vector;
  for (int i = 0; i < BYTES / sizeof(Word); i++) {
    if (present) words[i] = __ldcg(reinterpret_cast<const Word *>(address) + i);
  }
  memcpy(&vector, words, BYTES);
  return vector;
}

// Runs `work(stores)` after the wait for the chain. Before that it rehearses without storing, which brings
// the instructions and the addresses' translations into their caches.
template <class Work>
__device__ __forceinline__ void rehearse_and_run(bool rehearses, Work work) {
#pragma unroll 1
  for (int pass = rehearses ? 0 : 1; pass < 2; pass = kept(pass + 1)) {
    if (pass) await_chain();
    work(pass != 0);
  }
}

template <class T, int N>
struct Packs {
  using Pack = Vector<T, N>;

  __device__ static Pack *at(Strip strip, int row, int column) {
    return reinterpret_cast<Pack *>(reinterpret_cast<T *>(strip.data) + row * strip.pitch + column);
  }

  // Gives zeros unless it is `present`.
  __device__ static Pack load(Strip strip, int row, int column, bool present = true) {
    return load_fresh(at(strip, row, column), present && strip.data);
  }

  // Of a vector that all rows share, and that may be NULL.
  __device__ static Pack load_shared(const char *vector, int column, bool present, float absent) {
    return load_or(reinterpret_cast<const Pack *>(vector + column * int64_t{sizeof(T)}), present && vector,
                   static_cast<T>(absent));
  }

  __device__ static void prefetch(const char *vector, int column) {
    if (vector) asm volatile("prefetch.global.L1 [%0];" : : "l"(vector + column * int64_t{sizeof(T)}));
  }

  __device__ static void store(Strip strip, int row, int column, Pack pack) {
    if (strip.data) store_vector(at(strip, row, column), pack);
  }

  struct Terms {
    Pack c, bias;
  };

  // The task is a FusedProduct or a TiledProduct.
  template <class Task>
  __device__ __forceinline__ static Terms load_terms(const Task &task, int row, int column) {
    return {load(task.c, row, column), load_shared(task.bias, column, true, -0.0F)};
  }

  template <class Task>
  __device__ __forceinline__ static Pack with_terms(const Task &task, Vector<float, N> sums, Terms terms) {
    Pack pack;
    for (int i = 0; i < N; i++) {
      float value = sums.lanes[i];
      if (task.c.data) value = fmaf(task.beta, static_cast<float>(terms.c.lanes[i]), value);
      value += static_cast<float>(terms.bias.lanes[i]);
      pack.lanes[i] = from_float<T>(task.relu && value < 0 ? 0 : value);
    }
    return pack;
  }

  // Packs of the product's result, at the columns that are not negative. With partial sums no kernel has
  // stored them yet. It adds those in their order, with several loads in flight.
  template <int COUNT>
  __device__ __forceinline__ static void products(Pack *packs, const FusedProduct &task,
                                                  const PartialSums &sums, int row,
                                                  const int (&columns)[COUNT]) {
    constexpr int AT_ONCE = 8 / COUNT;
    Vector<float, N> totals[COUNT] = {}, parts[AT_ONCE * COUNT];
#pragma unroll
    for (int p = 0; p < COUNT; p++) packs[p] = load(task.out, row, columns[p], !sums.data && columns[p] >= 0);
    if (!sums.data) return;
    const float *first = sums.data + row * sums.pitch;
#pragma unroll 1
    for (int start = 0; start < sums.count; start += AT_ONCE, first += AT_ONCE * sums.stride) {
#pragma unroll
      for (int i = 0; i < AT_ONCE * COUNT; i++)
        parts[i] = load_fresh(
            reinterpret_cast<const Vector<float, N> *>(first + i / COUNT * sums.stride + columns[i % COUNT]),
            start + i / COUNT < sums.count && columns[i % COUNT] >= 0);
#pragma unroll
      for (int i = 0; i < AT_ONCE * COUNT * N; i++)
        totals[i / N % COUNT].lanes[i % N] += parts[i / N].lanes[i % N];
    }
#pragma unroll
    for (int p = 0; p < COUNT; p++) {
      if (columns[p] >= 0) packs[p] = with_terms(task, totals[p], load_terms(task, row, columns[p]));
    }
  }
};

#endif
