// Quantising, dequantising and packing rows.
#include "backend/cpu/ops/quantized.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/simd/vectors.h"
#include "backend/quantize.h"

static char *floats_at(const FloatRows *floats, int64_t row, int block) {
  return floats->data + (row * floats->pitch + (int64_t)block * QUANTIZED_BLOCK) * dtype_size(floats->dtype);
}

// Zeros follow the end of the row.
static void load_weights(float weights[QUANTIZED_BLOCK], const QuantizeTask *task, int64_t row, int block) {
  tycho_dtype dtype = task->floats.dtype;
  int64_t size = dtype_size(dtype), count = task->rows.k - block * QUANTIZED_BLOCK;
  const char *data = floats_at(&task->floats, row, block);
  for (int i = 0; i < QUANTIZED_BLOCK; i += FLOATS_LANES) {
    floats_store(weights + i, i + FLOATS_LANES <= count ? floats_load_as(data + i * size, dtype)
                              : i < count ? floats_load_some_as(data + i * size, dtype, count - i)
                                          : (Floats){0});
  }
}

PORTABLE QuantizedBlock block_of_codes(int bits, const uint32_t codes[QUANTIZED_BLOCK]) {
  QuantizedBlock packed = {{0}, {0}};
  WHOLE_BLOCK for (int i = 0; i < QUANTIZED_BLOCK; i++) quantized_block_set(bits, &packed, i, codes[i]);
  return packed;
}

static void quantize_group(const QuantizeTask *task, const QuantizedRow *out, int64_t row, int group) {
  const QuantizedLayout q = out->layout;
  int k = task->rows.k, first = group * blocks_of_group(q, k);
  int end = (int)least_of(first + blocks_of_group(q, k), quantized_blocks(k));
  float weights[QUANTIZED_BLOCK], scale = 0;
  uint32_t rank = 0, codes[QUANTIZED_BLOCK];
  Trials trials = {{0}, {0}};
  for (int block = first; block < end; block++) {
    load_weights(weights, task, row, block);
    rank = greatest_rank(rank, weights);
  }
  float extreme = weight_of_rank(rank);
  for (int block = first; q.bits == 4 && block < end; block++) {
    load_weights(weights, task, row, block);
    trials_add(&trials, weights, extreme);
  }
  quantized_store_group(out, group, encode_scale(q.scale_dtype, ideal_scale(q, &trials, extreme), &scale), 0,
                        0);
  for (int block = first; block < end; block++) {
    load_weights(weights, task, row, block);
    for (int i = 0; i < QUANTIZED_BLOCK; i++) codes[i] = nearest_code(q, weights[i], scale);
    QuantizedBlock packed = q.bits == 4 ? block_of_codes(4, codes) : block_of_codes(8, codes);
    quantized_store_block(out, k, block, &packed);
  }
}

void SIMD(quantize_rows)(const void *context, int64_t begin, int64_t end) {
  const QuantizeTask *task = context;
  int groups = quantized_groups(task->rows.layout, task->rows.k);
  for (int64_t row = begin; row < end; row++) {
    QuantizedRow out = quantized_row(task->rows.layout, &task->rows, row);
    for (int group = 0; group < groups; group++) quantize_group(task, &out, row, group);
  }
}

void SIMD(dequantize_rows)(const void *context, int64_t begin, int64_t end) {
  const QuantizeTask *task = context;
  for (int64_t row = begin; row < end; row++) {
    QuantizedRow source = quantized_row(task->rows.layout, &task->rows, row);
    for (int block = 0; block < quantized_blocks(task->rows.k); block++) {
      float weights[QUANTIZED_BLOCK];
      for (int i = 0; i < QUANTIZED_BLOCK; i++)
        weights[i] = quantized_weight(&source, block * QUANTIZED_BLOCK + i);
      int64_t count = least_of(QUANTIZED_BLOCK, task->rows.k - block * QUANTIZED_BLOCK);
      run_convert(run_of(floats_at(&task->floats, row, block), task->floats.dtype, count),
                  run_of(weights, TYCHO_FLOAT32, count));
    }
  }
}

void SIMD(pack_rows)(const void *context, int64_t begin, int64_t end) {
  const PackTask *task = context;
  for (int64_t row = begin; row < end; row++) {
    QuantizedRow out = quantized_row(task->rows.layout, &task->rows, row);
    for (int block = 0; block < quantized_blocks(task->rows.k); block++) {
      QuantizedBlock packed = pack_codes(out.layout.bits, task, row, block);
      quantized_store_block(&out, task->rows.k, block, &packed);
      pack_entries(task, &out, row, block);
    }
  }
}
