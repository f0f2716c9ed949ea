// Making quantised rows and taking them apart. Each kernel is generated for one layout.
#ifndef TYCHO_BACKEND_CUDA_OPS_QUANTIZED_CUH
#define TYCHO_BACKEND_CUDA_OPS_QUANTIZED_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/quantized.h"
#include "backend/cuda/vectors.cuh"

struct ThreadPlace {
  int64_t row;
  int piece;
  bool is_real;  // else the thread is past the last row, and has a place in the first
};

__device__ inline ThreadPlace find_place(RowThreads threads) {
  unsigned thread = blockIdx.x * QUANTIZED_THREADS + threadIdx.x;
  unsigned inner = threads.across_rows ? threads.rows : threads.per_row;
  bool is_real = thread < threads.rows * threads.per_row;
  unsigned slow = is_real ? thread / inner : 0, fast = thread % inner;
  return {threads.first_row + (threads.across_rows ? fast : slow),
          static_cast<int>(threads.across_rows ? slow : fast), is_real};
}

// With this promise the compiler joins the words of a block into vectors.
__device__ inline QuantizedRow aligned_row(QuantizedLayout layout, const QuantizedRows &rows, int64_t row) {
  QuantizedRow result = quantized_row(layout, &rows, row);
  result.data = static_cast<char *>(__builtin_assume_aligned(result.data, QUANTIZED_ALIGNMENT));
  return result;
}

template <class T>
using WidestVector = Vector<T, VECTOR_BYTES / sizeof(T)>;

template <class T>
__device__ bool is_whole_vectors(const T *data, int count, int wanted) {
  return count >= wanted && reinterpret_cast<uintptr_t>(data) % VECTOR_BYTES == 0;
}

// A thread has 8 columns, so that a warp's stores are contiguous.
template <uint64_t KEY, class T>
__global__ void dequantize(QuantizeTask task, RowThreads threads) {
  constexpr QuantizedLayout Q = quantized_from_key(KEY);
  constexpr int LANES = VECTOR_BYTES / sizeof(T);
  ThreadPlace place = find_place(threads);
  if (!place.is_real) return;
  QuantizedRow row = aligned_row(Q, task.rows, place.row);
  unsigned first = place.piece * DEQUANTIZE_COLUMNS;
  QuantizedGroup group = quantized_load_group(&row, first);
  WidestVector<T> weights[DEQUANTIZE_COLUMNS / LANES];
#pragma unroll
  for (int i = 0; i < DEQUANTIZE_COLUMNS; i++)
    weights[i / LANES].lanes[i % LANES] =
        from_float<T>(quantized_value(Q, group, quantized_code(&row, first + i)));
  T *out = reinterpret_cast<T *>(task.floats.data) + place.row * task.floats.pitch + first;
  int count = task.rows.k - static_cast<int>(first);
  if (is_whole_vectors(out, count, DEQUANTIZE_COLUMNS)) {
#pragma unroll
    for (int i = 0; i < DEQUANTIZE_COLUMNS / LANES; i++)
      store_vector(reinterpret_cast<WidestVector<T> *>(out) + i, weights[i]);
    return;
  }
#pragma unroll
  for (int i = 0; i < DEQUANTIZE_COLUMNS; i++) {
    if (i < count) out[i] = weights[i / LANES].lanes[i % LANES];
  }
}

// Zeros follow the end of the row.
template <class T>
__device__ __forceinline__ void load_weights(float (&weights)[QUANTIZED_BLOCK], const T *row, int k,
                                             int block) {
  constexpr int LANES = VECTOR_BYTES / sizeof(T);
  const T *data = row + block * QUANTIZED_BLOCK;
  int count = k - block * QUANTIZED_BLOCK;
  if (is_whole_vectors(data, count, QUANTIZED_BLOCK)) {
#pragma unroll
    for (int i = 0; i < QUANTIZED_BLOCK; i += LANES) {
      WidestVector<T> vector = load_or(reinterpret_cast<const WidestVector<T> *>(data + i), true, T{});
#pragma unroll
      for (int lane = 0; lane < LANES; lane++) weights[i + lane] = static_cast<float>(vector.lanes[lane]);
    }
    return;
  }
#pragma unroll
  for (int i = 0; i < QUANTIZED_BLOCK; i++) weights[i] = i < count ? static_cast<float>(data[i]) : 0;
}

// A team of threads has a group, and reads it once for each of the three passes unless each thread has one
// block.
template <uint64_t KEY, class T>
__global__ void quantize(QuantizeTask task, RowThreads threads) {
  constexpr QuantizedLayout Q = quantized_from_key(KEY);
  constexpr int TEAM = quantize_team(Q.group);
  constexpr bool RELOADS = !Q.group || Q.group > TEAM * QUANTIZED_BLOCK;
  constexpr unsigned ALL_LANES = ~0U;
  ThreadPlace place = find_place(threads);
  int k = task.rows.k, group = place.piece / TEAM, first = group * blocks_of_group(Q, k);
  int end = place.is_real ? min(first + blocks_of_group(Q, k), quantized_blocks(k)) : 0;
  first += place.piece % TEAM;
  const T *row = reinterpret_cast<const T *>(task.floats.data) + place.row * task.floats.pitch;
  float weights[QUANTIZED_BLOCK], scale = 0;
  auto for_each_block = [&](bool loads, auto body) {
    for (int block = first; block < end; block += TEAM) {
      if (loads) load_weights(weights, row, k, block);
      body(block);
      if (!RELOADS) break;
    }
  };

  uint32_t rank = 0;
  for_each_block(true, [&](int) { rank = greatest_rank(rank, weights); });
  for (int step = 1; step < TEAM; step *= 2) rank = max(rank, __shfl_xor_sync(ALL_LANES, rank, step));
  float extreme = weight_of_rank(rank);
  Trials trials = {};
  if constexpr (Q.bits == 4) {
    for_each_block(RELOADS, [&](int) { trials_add(&trials, weights, extreme); });
    for (int step = 1; step < TEAM; step *= 2) {
      for (float &sum : trials.products) sum += __shfl_xor_sync(ALL_LANES, sum, step);
      for (float &sum : trials.squares) sum += __shfl_xor_sync(ALL_LANES, sum, step);
    }
  }
  QuantizedRow out = aligned_row(Q, task.rows, place.row);
  uint32_t scale_bits = encode_scale(Q.scale_dtype, ideal_scale(Q, &trials, extreme), &scale);
  if (place.is_real && place.piece % TEAM == 0) quantized_store_group(&out, group, scale_bits, 0, 0);
  for_each_block(RELOADS, [&](int block) {
    QuantizedBlock packed = {};
#pragma unroll
    for (int i = 0; i < QUANTIZED_BLOCK; i++)
      quantized_block_set(Q.bits, &packed, i, nearest_code(Q, weights[i], scale));
    quantized_store_block(&out, k, block, &packed);
  });
}

// In the other three a thread has a block.

template <uint64_t KEY>
__global__ void pack_fields(const __grid_constant__ PackTask task, RowThreads threads) {
  constexpr QuantizedLayout Q = quantized_from_key(KEY);
  ThreadPlace place = find_place(threads);
  if (!place.is_real) return;
  QuantizedRow out = aligned_row(Q, task.rows, place.row);
  QuantizedBlock packed = pack_codes(Q.bits, &task, place.row, place.piece);
  quantized_store_block(&out, task.rows.k, place.piece, &packed);
  pack_entries(&task, &out, place.row, place.piece);
}

template <uint64_t KEY>
__global__ void unpack_fields(UnpackTask task, RowThreads threads) {
  ThreadPlace place = find_place(threads);
  if (place.is_real) unpack_block(quantized_from_key(KEY), &task, place.row, place.piece);
}

template <uint64_t KEY, uint64_t SOURCE_KEY>
__global__ void widen(WidenTask task, RowThreads threads) {
  ThreadPlace place = find_place(threads);
  if (!place.is_real) return;
  widen_block(quantized_from_key(KEY), quantized_from_key(SOURCE_KEY), &task, place.row, place.piece);
}

#endif
