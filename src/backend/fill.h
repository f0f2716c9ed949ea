// Fills: constants, evenly spaced values and random numbers. An element depends on its row-major position
// alone.
#ifndef TYCHO_BACKEND_FILL_H
#define TYCHO_BACKEND_FILL_H

#include "base/element.h"
#include "base/layout.h"
#include "base/random.h"

typedef enum FillKind {
  FILL_CONSTANT,
  FILL_INTEGER_STEPS,
  FILL_RANDOM_INTEGERS,
  FILL_STEPS,
  FILL_UNIFORM,
  FILL_NORMAL,
} FillKind;

// Integers are made in 64 bits, and wrap. The other kinds make doubles, which are rounded to the dtype.
PORTABLE_CONSTEXPR bool fill_makes_integers(FillKind kind) {
  return kind == FILL_INTEGER_STEPS || kind == FILL_RANDOM_INTEGERS;
}

// The layout is coalesced.
typedef struct FillTask {
  Layout dst;
  FillKind kind;
  uint64_t seed;
  union {
    uint64_t pattern;  // FILL_CONSTANT: the element, repeated to 64 bits
    struct {
      uint64_t start, step;
    } integer_steps;
    struct {
      uint64_t low, span;  // a span of 0 stands for 2^64
      uint64_t rejected;   // 2^32 or 2^64 modulo the span, whichever is the range of a draw
    } random_integers;
    struct {
      double start, step;
      double last;  // the position that gets exactly `stop`, or -1
      double stop;
      bool floors;  // for an integer dtype
    } steps;
    double below_one;  // FILL_UNIFORM: the dtype's largest value below 1
  } as;
} FillTask;

// One call of the generator serves this many neighbours, so values are made in groups.
enum { FILL_GROUP = 4 };

// Each use has sequences of the generator to itself, so equal seeds do not correlate two distributions.
enum { SEQUENCE_UNIFORM = 1, SEQUENCE_INTEGERS = 3 };

// Up to this span, a draw of 32 bits is rejected less than once in 4096 times. A wider span takes 64 bits.
PORTABLE bool span_is_narrow(uint64_t span) {
  return span - 1 < 1 << 20;
}

PORTABLE uint64_t high_product(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
  return __umul64hi(a, b);
#else
  __extension__ typedef unsigned __int128 Product;
  return (uint64_t)((Product)a * b >> 64);
#endif
}

// Lemire's method: a draw times the span has the result in its upper half. Rejecting the draws whose lower
// half is below `rejected` leaves each result with equally many.
PORTABLE void fill_random_integers(uint64_t values[FILL_GROUP], const FillTask *task, uint64_t group) {
  uint64_t span = task->as.random_integers.span;
  bool narrow = span_is_narrow(span);
  unsigned missing = (1U << FILL_GROUP) - 1;
  for (uint32_t sequence = SEQUENCE_INTEGERS; missing; sequence += 2) {
    RandomWords high = random_words(task->seed, group, sequence);
    RandomWords low = narrow ? high : random_words(task->seed, group, sequence + 1);
    for (int i = 0; i < FILL_GROUP; i++) {
      uint64_t draw = narrow ? high.words[i] : join_words(high.words[i], low.words[i]), product = draw * span;
      if (!(missing >> i & 1) || (narrow ? (uint32_t)product : product) < task->as.random_integers.rejected)
        continue;
      values[i] = task->as.random_integers.low + (narrow ? product >> 32
                                                  : span ? high_product(draw, span)
                                                         : draw);
      missing &= ~(1U << i);
    }
  }
}

// The values of one group. Kernels pass `kind` as a constant.
PORTABLE void fill_integers(uint64_t values[FILL_GROUP], const FillTask *task, FillKind kind, int64_t group) {
  if (kind == FILL_RANDOM_INTEGERS) {
    fill_random_integers(values, task, (uint64_t)group);
    return;
  }
  for (int i = 0; i < FILL_GROUP; i++)
    values[i] =
        task->as.integer_steps.start + (uint64_t)(group * FILL_GROUP + i) * task->as.integer_steps.step;
}

// The product is rounded before the sum, as in NumPy, and so alike on every backend.
PORTABLE double fill_step(const FillTask *task, double position) {
#ifdef __CUDA_ARCH__
  double distance = __dmul_rn(position, task->as.steps.step);
#else
  double distance = position * task->as.steps.step;
#endif
  double value = position == task->as.steps.last ? task->as.steps.stop : task->as.steps.start + distance;
  return task->as.steps.floors ? floor(value) : value;
}

// The other dtypes get the upper 24 of the 53 bits of float64. One that is narrower than float32 rounds them
// to nearest, which keeps the mean at 1/2, except that it must not round up to 1.
PORTABLE double fill_narrow_uniform(const FillTask *task, uint32_t word) {
  double value = (double)(int32_t)(word >> 8) * 0x1p-24;
  return value < task->as.below_one ? value : task->as.below_one;
}

PORTABLE void fill_uniform(double values[FILL_GROUP], const FillTask *task, bool is_float64, uint64_t group) {
  RandomWords high = random_words(task->seed, group, SEQUENCE_UNIFORM);
  RandomWords low = is_float64 ? random_words(task->seed, group, SEQUENCE_UNIFORM + 1) : high;
  for (int i = 0; i < FILL_GROUP; i++) {
    values[i] = is_float64 ? (double)(int64_t)(join_words(high.words[i], low.words[i]) >> 11) * 0x1p-53
                           : fill_narrow_uniform(task, high.words[i]);
  }
}

// As fill_integers. `is_float64` is a constant too.
PORTABLE void fill_floats(double values[FILL_GROUP], const FillTask *task, FillKind kind, bool is_float64,
                          int64_t group) {
  if (kind == FILL_UNIFORM) {
    fill_uniform(values, task, is_float64, (uint64_t)group);
    return;
  }
  for (int i = 0; i < FILL_GROUP; i++) {
    values[i] = kind == FILL_STEPS
                    ? fill_step(task, (double)(group * FILL_GROUP) + i)
                    : random_normal(random_bits(task->seed, (uint64_t)(group * FILL_GROUP + i)));
  }
}

#endif
