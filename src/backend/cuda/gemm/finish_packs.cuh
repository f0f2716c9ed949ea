// What the two finishing kernels share. A pack is N neighbouring elements of a row, in one load or store.
#ifndef TYCHO_BACKEND_CUDA_FINISH_PACKS_CUH
#define TYCHO_BACKEND_CUDA_FINISH_PACKS_CUH

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/ops/norm.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/runtime/chain.cuh"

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
    if (vector) asm volatile("prefetch.global.L2 [%0];" : : "l"(vector + column * int64_t{sizeof(T)}));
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

  // A pack of the product's result, which it stores unless an earlier kernel has.
  __device__ __forceinline__ static Pack product(const FusedProduct &task, const PartialSums &sums, int row,
                                                 int column) {
    if (!sums.data) return load(task.out, row, column);
    Terms terms = load_terms(task, row, column);
    Pack pack = with_terms(task, add_up(sums, sums.data + row * sums.pitch + column), terms);
    store(task.out, row, column, pack);
    return pack;
  }

 private:
  // In the order of the parts, with several loads in flight.
  __device__ __forceinline__ static Vector<float, N> add_up(const PartialSums &sums, const float *first) {
    constexpr int AT_ONCE = 8;
    Vector<float, N> total = {}, parts[AT_ONCE];
#pragma unroll 1
    for (int start = 0; start < sums.count; start += AT_ONCE, first += AT_ONCE * sums.stride) {
#pragma unroll
      for (int i = 0; i < AT_ONCE; i++)
        parts[i] = load_or(reinterpret_cast<const Vector<float, N> *>(first + i * sums.stride),
                           start + i < sums.count, 0.0F);
#pragma unroll
      for (int i = 0; i < AT_ONCE * N; i++) total.lanes[i % N] += parts[i / N].lanes[i % N];
    }
    return total;
  }
};

#endif
