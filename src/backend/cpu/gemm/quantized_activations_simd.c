// Putting a row of activations into the order of quantized_chains.h. Each chain gets the start of its sum and
// then a vector for each step, and the sums of the row's groups follow.
#include "backend/cpu/gemm/quantized.h"
#include "backend/cpu/gemm/quantized_chains.h"

// The lanes of one block in each vector of its unit.
PORTABLE void arrange_block(int kind, int steps, float *out, float *group_sums, const FourFloats x[8],
                            float centre) {
  int word_steps = steps / chain_words(steps);
  UNROLLED for (int chain = 0; chain < unit_chains(steps);
                chain++, out += (int64_t)(steps + 1) * FLOATS_LANES) {
    FourFloats sum = {0};
    UNROLLED for (int i = 0; i < word_steps; i++) {
      Step step = step_of(kind, steps, 0, chain * steps + i);
      FourFloats low = x[step.column / 4], high = x[step.column / 4 + 1];
      FourFloats words = step.column % 2 ? __builtin_shufflevector(low, high, 1, 3, 5, 7)
                                         : __builtin_shufflevector(low, high, 0, 2, 4, 6);
      float *own = out + (int64_t)(1 + i) * FLOATS_LANES, *odd = own + (int64_t)WORD_CHAIN * FLOATS_LANES;
      sum += words;
      words *= step_factor(kind, step);
      if (steps != LONG_CHAIN) *(FourFloats *)own = words;
      if (steps == LONG_CHAIN) own[0] = words[0], own[1] = words[2], odd[0] = words[1], odd[1] = words[3];
    }
    FourFloats start = kind == E4M3_CODES ? (FourFloats){0} : sum * -centre;
    if (steps != LONG_CHAIN) *(FourFloats *)out = start;
    if (steps == LONG_CHAIN) out[0] = start[0] + start[1], out[1] = start[2] + start[3];
    group_sums[chain] = (sum[0] + sum[2]) + (sum[1] + sum[3]);
  }
}

// 5 and 6 bits have the order of 4.
PORTABLE void arrange_units(int steps, float *out, float *group_sums, const char *row, const FusedProduct *p,
                            int64_t begin, int64_t end) {
  int kind = code_kind(p->quantized), chains = unit_chains(steps);
  float centre = (float)centre_of(p->quantized);
  for (int64_t first = begin; first < end;
       first += unit_blocks(steps), out += (int64_t)chains * (steps + 1) * FLOATS_LANES) {
    ROLLED for (int64_t block = 0; block < unit_blocks(steps); block++) {
      FourFloats x[QUANTIZED_BLOCK / 4];
      for (int64_t i = 0, column = (first + block) * QUANTIZED_BLOCK; i < QUANTIZED_BLOCK;
           i += FLOATS_LANES, column += FLOATS_LANES)
        floats_store(x + i / 4, column < p->k
                                    ? load_up_to(row + column * dtype_size(p->dtype), p->dtype, p->k - column)
                                    : (Floats){0});
      float *own = out + block % VECTOR_BLOCKS * 4 + block / VECTOR_BLOCKS * 2,
            *sums = group_sums + (first + block) * chains;
      if (kind < 8) arrange_block(4, steps, own, sums, x, centre);
      if (kind == 8) arrange_block(8, steps, own, sums, x, centre);
      if (kind > 8) arrange_block(E4M3_CODES, steps, own, sums, x, centre);
    }
  }
}

void SIMD(arrange_activations)(const void *context, int64_t begin, int64_t end) {
  const ActivationRows *rows = context;
  const FusedProduct *p = rows->product;
  int64_t blocks = quantized_blocks(p->k);
  Chains chains = chains_in(p->quantized, blocks);
  for (int64_t i = begin; i < end; i++) {
    const char *row = p->a.data + (rows->first + i) * p->a.pitch * dtype_size(p->dtype);
    float *out = rows->data + i * rows->pitch, *sums = out + chains.vectors * FLOATS_LANES;
    if (chains.other_steps == HALF_CHAIN) {
      arrange_units(HALF_CHAIN, out, sums, row, p, 0, blocks);
    } else {
      arrange_units(LONG_CHAIN, out, sums, row, p, 0, chains.long_blocks);
      arrange_units(WORD_CHAIN, out + chains.long_vectors * FLOATS_LANES, sums, row, p, chains.long_blocks,
                    blocks);
    }
    floats_store(sums + blocks * groups_per_block(p->quantized), (Floats){0});
  }
}

// An odd number of cache lines, so that the rows fall into different sets of the cache.
int64_t SIMD(activation_pitch)(const FusedProduct *product) {
  enum { LINE = CACHE_LINE / sizeof(float) };
  int64_t blocks = quantized_blocks(product->k), vectors = chains_in(product->quantized, blocks).vectors + 1;
  return ((vectors * FLOATS_LANES + blocks * groups_per_block(product->quantized) + LINE - 1) / LINE | 1) *
         LINE;
}
