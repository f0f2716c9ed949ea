// Making quantised rows and taking them apart. Each kernel is generated for one layout.
#ifndef TYCHO_BACKEND_CUDA_OPS_QUANTIZED_CUH
#define TYCHO_BACKEND_CUDA_OPS_QUANTIZED_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/gemm/dequantize.cuh"
#include "backend/cuda/ops/quantized.h"
#include "backend/cuda/ops/teams.cuh"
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

// The weights of a block. The hardware converts float8 codes, two at a time.
template <uint64_t KEY, class T>
__device__ __forceinline__ void dequantize_block(Vector<T, QUANTIZED_BLOCK> &weights, const QuantizedRow &row,
                                                 int block) {
  constexpr QuantizedLayout Q = quantized_from_key(KEY);
  QuantizedBlock codes = quantized_load_block(&row, block);
  auto vectors = *reinterpret_cast<const Vector<uint4, quantized_code_bytes(Q) / VECTOR_BYTES> *>(
      quantized_codes_at(&row, block));
  memcpy(codes.codes, &vectors, sizeof vectors);  // the same words, which the compiler would load one by one
  QuantizedGroup group;
#pragma unroll
  for (int i = 0; i < QUANTIZED_BLOCK; i += 2) {
    if (i == 0 || i == Q.group) group = quantized_load_group(&row, block * QUANTIZED_BLOCK + i);
    uint32_t first = quantized_block_code(Q.bits, &codes, i),
             second = quantized_block_code(Q.bits, &codes, i + 1);
    float2 pair = {quantized_value(Q, group, first), quantized_value(Q, group, second)};
    if constexpr (Q.float8) {
      pair = floats_of<__half>(float8_pair<__half>(first | second << 8));
      pair = {group.scale * pair.x, group.scale * pair.y};
    }
    if constexpr (sizeof(T) == 2) {
      uint32_t both = pair_of<T>(pair.x, pair.y);
      memcpy(&weights.lanes[i], &both, sizeof both);
    } else {
      weights.lanes[i] = from_float<T>(pair.x), weights.lanes[i + 1] = from_float<T>(pair.y);
    }
  }
}

// A thread has a block. A warp exchanges its weights through shared memory, so that its stores are
// contiguous.
template <uint64_t KEY, class T>
__global__ void __launch_bounds__(QUANTIZED_THREADS) dequantize(QuantizeTask task, RowThreads threads) {
  constexpr int LANES = VECTOR_BYTES / sizeof(T), VECTORS = QUANTIZED_BLOCK / LANES;
  __shared__ uint4 staged[QUANTIZED_THREADS][VECTORS + 1];  // padded against bank conflicts
  ThreadPlace place = find_place(threads);
  Vector<T, QUANTIZED_BLOCK> weights;
  dequantize_block<KEY>(weights, aligned_row(quantized_from_key(KEY), task.rows, place.row), place.piece);
  auto vectors = same_bits<Vector<uint4, VECTORS>>(weights);
#pragma unroll
  for (int i = 0; i < VECTORS; i++) staged[threadIdx.x][i] = vectors.lanes[i];
  __syncwarp();
  int first = place.piece * QUANTIZED_BLOCK, left = place.is_real ? task.rows.k - first : 0;
  int64_t start = place.row * task.floats.pitch + first;
  int lane = threadIdx.x % WARP, part = lane % VECTORS;
#pragma unroll
  for (int i = 0; i < VECTORS; i++) {
    int owner = (i * WARP + lane) / VECTORS, count = shuffle_from(left, owner) - part * LANES;
    T *out = reinterpret_cast<T *>(task.floats.data) + shuffle_from(start, owner) + part * LANES;
    const uint4 *vector = &staged[threadIdx.x - lane + owner][part];
    if (is_whole_vectors(out, count, LANES)) {
      *reinterpret_cast<uint4 *>(out) = *vector;
      continue;
    }
#pragma unroll 1
    for (int j = 0; j < min(count, LANES); j++) out[j] = reinterpret_cast<const T *>(vector)[j];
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
  uint32_t scale_bits =
      encode_scale(Q.scale_dtype, ideal_scale(Q, task.floats.dtype, &trials, extreme), &scale);
  if (place.is_real && place.piece % TEAM == 0) quantized_store_group(&out, group, scale_bits, 0, 0);
  for_each_block(RELOADS, [&](int block) {
    QuantizedBlock packed = {};
#pragma unroll
    for (int i = 0; i < QUANTIZED_BLOCK; i++)
      quantized_block_set(Q.bits, &packed, i, nearest_code(Q, weights[i], scale));
    quantized_store_block(&out, block, &packed);
    if (block == 0) quantized_clear_padding(&out, k);
  });
}

// In the other three a thread has a block.

// Calls `body(row, low, high)` with the positions of an entry's two parts in each of a thread's rows.
template <class Body>
__device__ __forceinline__ void for_each_row(const Field &field, int entry, int64_t first, int64_t end,
                                             Body body) {
  const FieldPart *parts = field.parts;
  int64_t low = parts[0].start + bit_distance(&parts[0].columns, entry);
  int64_t high = parts[1].bits ? parts[1].start + bit_distance(&parts[1].columns, entry) : 0;
#pragma unroll 1
  for (int64_t row = first; row < end; row++)
    body(row, low + bit_distance(&parts[0].rows, row),
         parts[1].bits ? high + bit_distance(&parts[1].rows, row) : 0);
}

// Here it has that block of several rows, which share the distances of its columns.
template <uint64_t KEY>
__global__ void __launch_bounds__(QUANTIZED_THREADS, 4)
    pack_fields(const __grid_constant__ PackTask task, RowThreads threads) {
  constexpr QuantizedLayout Q = quantized_from_key(KEY);
  ThreadPlace place = find_place(threads);
  if (!place.is_real) return;
  int block = place.piece;
  int64_t first = place.row * PACKED_ROWS, end = std::min<int64_t>(first + PACKED_ROWS, task.rows.count);
  for_each_row(task.fields[FIELD_CODES], block * QUANTIZED_BLOCK, first, end,
               [&](int64_t row, int64_t low, int64_t high) {
                 uint64_t codes[QUANTIZED_BLOCK / 8];
                 gather_codes(codes, &task, block, low, high);
                 QuantizedBlock packed = {};
#pragma unroll
                 for (int i = 0; i < QUANTIZED_BLOCK; i++)
                   quantized_block_set(Q.bits, &packed, i, codes[i / 8] >> i % 8 * 8 & 255);
                 QuantizedRow out = aligned_row(Q, task.rows, row);
                 quantized_store_block(&out, block, &packed);
                 if (block == 0) quantized_clear_padding(&out, task.rows.k);
               });
  QuantizedRow top = quantized_row(Q, &task.rows, 0);
#pragma unroll 1
  for (int which = FIELD_SCALES; which < FIELD_COUNT; which++) {
    const Field &field = task.fields[which];
    if (!field.parts[0].bits) continue;
    EntryPlace to = entry_place(&top, which);
    for (int at = entries_before(Q, which, block); at < entries_before(Q, which, block + 1); at++) {
      for_each_row(field, min(at, last_entry(Q, which, task.rows.k)), first, end,
                   [&](int64_t row, int64_t low, int64_t high) {
                     store_unsigned(to.first + row * task.rows.pitch + at * to.step, to.size,
                                    field_bits(&field, low, high));
                   });
    }
  }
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
  constexpr QuantizedLayout Q = quantized_from_key(KEY), FROM = quantized_from_key(SOURCE_KEY);
  constexpr int SPAN_BLOCKS = QUANTIZED_SPAN / QUANTIZED_BLOCK;
  QuantizedRow out = aligned_row(Q, task.rows, place.row), source = aligned_row(FROM, task.source, place.row);
  int block = place.piece;
  QuantizedBlock given = quantized_load_block(&source, block), packed = {};
#pragma unroll
  for (int i = 0; i < QUANTIZED_BLOCK; i++)
    quantized_block_set(Q.bits, &packed, i, quantized_block_code(FROM.bits, &given, i) + code_shift(Q, FROM));
  quantized_store_block(&out, block, &packed);
  for (int group = groups_before(Q, block); group < groups_before(Q, block + 1); group++)
    widen_group(&out, &source, group);
  if (quantized_is_nested(Q) && block % SPAN_BLOCKS == 0) widen_span(&out, &source, block / SPAN_BLOCKS);
  if (block == 0) quantized_clear_padding(&out, task.rows.k);
}

#endif
