// Drawing from logits, without sorting them.
//
// `top_k` and `top_p` each come down to a threshold: the least logit that is kept. A radix select finds it
// one byte of the logits' keys at a time, from a histogram of integer weights, whose sums do not depend on
// their order. The draw uses the Gumbel-max trick: it is the largest kept logit after adding noise that
// depends on the position alone. `min_p` needs no search, since it is a distance from the largest logit.
#ifndef TYCHO_BACKEND_SAMPLE_H
#define TYCHO_BACKEND_SAMPLE_H

#include <float.h>

#include "backend/row_settings.h"
#include "backend/transformer.h"
#include "base/random.h"

// The masses of this many logits sum to less than 2^64.
#define MAX_LOGITS (1 << 24)
#define MASS_OF_LARGEST 0x1p39F

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, TOP_DIGIT_SHIFT = 32 - DIGIT_BITS };

// A row whose largest logit is not finite gives that logit's first position, where NaN is the largest.
typedef struct SampleTask {
  Layout out;      // int64 {rows, 1}
  Layout logits;   // {rows, count}, whose last axis has stride 1
  Layout counter;  // one for each row; without data, 0
  // The entries of an array may be anything: `draw_begin` brings them into range.
  RowIntegers seed, top_k;
  RowNumbers temperature, top_p, min_p;
} SampleTask;

// An unsigned key that sorts as the floats do, with both zeros equal and NaN above everything.
PORTABLE uint32_t logit_key(float logit) {
  uint32_t bits, top = 1U << 31;
  memcpy(&bits, &logit, sizeof bits);
  return logit != logit ? UINT32_MAX : bits & top ? top - (bits ^ top) : top + bits;
}

// Packs a value's key and its position, so that an integer maximum is an argmax that prefers the first.
PORTABLE uint64_t pack_key(float value, int64_t position) {
  return (uint64_t)logit_key(value) << 32 | (uint32_t)~position;
}

PORTABLE uint32_t unpack_key(uint64_t best) {
  return (uint32_t)(best >> 32);
}

PORTABLE int64_t unpack_position(uint64_t best) {
  return (uint32_t)~best;
}

// The state of one row's draw.
typedef struct Draw {
  bool is_greedy;  // the result is the position of the largest logit
  float largest;
  float sharpness;       // 1 / temperature: finite, and above 0
  float least_exponent;  // that `min_p` keeps
  uint32_t threshold;    // a key
  int32_t top_k;         // 0 keeps all
  double top_p;          // 1 keeps all
  uint64_t seed;
} Draw;

PORTABLE int32_t effective_top_k(const SampleTask *task, int64_t top_k) {
  return top_k > 0 && top_k < task->logits.shape.dims[1] ? (int32_t)top_k : 0;
}

// A row with a seed of its own draws as it would alone.
PORTABLE uint64_t draw_seed(const SampleTask *task, int64_t row) {
  uint64_t seed = (uint64_t)row_integer(&task->seed, row);
  uint64_t of_step = random_bits(seed, (uint64_t)integer_or(&task->counter, row, 0)).first;
  return random_bits(of_step, task->seed.each ? 0 : (uint64_t)row).first;
}

PORTABLE Draw draw_begin(const SampleTask *task, int64_t row, float largest) {
  double temperature = row_number(&task->temperature, row), top_p = row_number(&task->top_p, row);
  float min_p = (float)row_number(&task->min_p, row);
  Draw draw = {
      !(temperature > 0 && isfinite(largest)),
      largest,
      fmaxf(FLT_MIN, fminf((float)(1 / temperature), FLT_MAX)),
      min_p > 0 ? logf(fminf(min_p, 1.0F)) : -INFINITY,
      0,
      effective_top_k(task, row_integer(&task->top_k, row)),
      top_p < 1 ? fmax(top_p, 0.0) : 1,
      draw_seed(task, row),
  };
  return draw;
}

// The logarithm of a logit's probability, up to a constant.
PORTABLE float draw_exponent(const Draw *draw, float logit) {
  return logit_key(logit) < draw->threshold ? -INFINITY : (logit - draw->largest) * draw->sharpness;
}

PORTABLE uint64_t noisy_key(const Draw *draw, float logit, int64_t position) {
  float exponent = draw_exponent(draw, logit);
  if (exponent == -INFINITY || exponent < draw->least_exponent) return 0;
  float unit = (float)random_unit(random_bits(draw->seed, (uint64_t)position).first);
  return pack_key(exponent - logf(-log1pf(-unit)), position);
}

// The radix select for the highest threshold that keeps `wanted` of the weight.
typedef struct Search {
  bool by_mass;  // else each logit weighs 1
  uint64_t wanted;
  uint32_t threshold;  // its digits above `shift`
  int shift;           // of the next digit; negative at the end
} Search;

PORTABLE Search search_begin(const Draw *draw, bool by_mass) {
  Search search = {by_mass, (uint64_t)draw->top_k, 0, TOP_DIGIT_SHIFT};
  return search;
}

// Where in the histogram of the next digit a logit belongs.
PORTABLE unsigned search_digit(const Search *search, float logit) {
  return logit_key(logit) >> search->shift & (DIGITS - 1);
}

// What it adds there.
PORTABLE uint64_t search_weight(const Search *search, const Draw *draw, float logit) {
  if ((logit_key(logit) ^ search->threshold) >> search->shift >> DIGIT_BITS) return 0;
  return search->by_mass ? (uint64_t)(expf(draw_exponent(draw, logit)) * MASS_OF_LARGEST) : 1;
}

// Takes the sum of a histogram. The first one of masses holds them all, and so tells how much is wanted.
PORTABLE void search_set_wanted(Search *search, const Draw *draw, uint64_t total) {
  if (!search->by_mass || search->shift != TOP_DIGIT_SHIFT) return;
  uint64_t share = (uint64_t)ceil(draw->top_p * (double)total);
  search->wanted = share < 1 ? 1 : share < total ? share : total;
}

// Settles the next digit among the `count` from `lowest` up, which have these weights. The weight of any
// higher digits must have been taken off `wanted`.
PORTABLE void search_step(Search *search, const uint64_t *weights, unsigned lowest, unsigned count) {
  unsigned i = count - 1;
  for (; i > 0 && weights[i] < search->wanted; i--) search->wanted -= weights[i];
  search->threshold |= (lowest + i) << search->shift;
  search->shift -= DIGIT_BITS;
}

#endif
