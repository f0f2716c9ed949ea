// What the two finishing kernels share. A pack is N neighbouring elements of a row, in one load or store.
#ifndef TYCHO_BACKEND_CUDA_FINISH_PACKS_CUH
#define TYCHO_BACKEND_CUDA_FINISH_PACKS_CUH

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/ops/norm.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/runtime/chain.cuh"

// Of a FusedProduct or a TiledProduct.
template <class Task>
__device__ bool has_terms(const Task &task) {
  return task.c.data || task.bias || task.relu;
}

template <class T, int N>
struct Packs {
  using Pack = Vector<T, N>;

  __device__ static Pack *at(Strip strip, int row, int column) {
    return reinterpret_cast<Pack *>(reinterpret_cast<T *>(strip.data) + row * strip.pitch + column);
  }

  // Gives zeros unless it is `present`.
  __device__ static Pack load(Strip strip, int row, int column, bool present = true) {
    return load_or(at(strip, row, column), present && strip.data, T{});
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

  template <class Task>
  __device__ __forceinline__ static Pack with_terms(const Task &task, Vector<float, N> sums, int row,
                                                    int column) {
    if (has_terms(task)) {
      Pack c = load(task.c, row, column), bias = load_shared(task.bias, column, true, -0.0F);
      for (int i = 0; i < N; i++) {
        float value = sums.lanes[i];
        if (task.c.data) value = fmaf(task.beta, static_cast<float>(c.lanes[i]), value);
        value += static_cast<float>(bias.lanes[i]);
        sums.lanes[i] = task.relu && value < 0 ? 0 : value;
      }
    }
    Pack pack;
    for (int i = 0; i < N; i++) pack.lanes[i] = from_float<T>(sums.lanes[i]);
    return pack;
  }

  // Packs of the product's result, at the columns that are not negative. With partial sums no kernel has
  // stored them yet. It adds those in their order, with AT_ONCE of each in flight.
  template <int AT_ONCE, int COUNT>
  __device__ __forceinline__ static void products(Pack *packs, const FusedProduct &task,
                                                  const PartialSums &sums, int row,
                                                  const int (&columns)[COUNT]) {
    Vector<float, N> totals[COUNT] = {}, parts[AT_ONCE * COUNT];
#pragma unroll
    for (int p = 0; p < COUNT; p++) packs[p] = load(task.out, row, columns[p], !sums.data && columns[p] >= 0);
    if (!sums.data) return;
    const float *first = sums.data + row * sums.pitch;
#pragma unroll 1
    for (int start = 0; start < sums.count; start += AT_ONCE, first += AT_ONCE * sums.stride) {
#pragma unroll
      for (int i = 0; i < AT_ONCE * COUNT; i++)
        parts[i] = load_or(
            reinterpret_cast<const Vector<float, N> *>(first + i / COUNT * sums.stride + columns[i % COUNT]),
            start + i / COUNT < sums.count && columns[i % COUNT] >= 0, 0.0F);
#pragma unroll
      for (int i = 0; i < AT_ONCE * COUNT * N; i++)
        totals[i / N % COUNT].lanes[i % N] += parts[i / N].lanes[i % N];
    }
#pragma unroll
    for (int p = 0; p < COUNT; p++) {
      if (columns[p] >= 0) packs[p] = with_terms(task, totals[p], row, columns[p]);
    }
  }
};

#endif
