// The task of comparing two arrays, and its arithmetic. A backend adds each pair to some tally, merges the
// tallies and finishes. How it deals out the pairs changes only the rounding of the cosine.
#ifndef TYCHO_BACKEND_COMPARE_H
#define TYCHO_BACKEND_COMPARE_H

#include <math.h>

#include "base/element.h"
#include "base/layout.h"
#include "tycho/compare.h"

typedef struct CompareTask {
  Layout a, b;  // of one shape, coalesced and not empty
  tycho_compare_options options;
  tycho_comparison *result;  // in pinned memory
} CompareTask;

// With this as its exponent, an array's elements enter the sums as they are.
enum { UNSCALED = 1023 };

// All zeros is the tally of no pairs. One tally must get its pairs in the order of their positions.
typedef struct Tally {
  uint64_t badness;  // of the worst pair: the bits of its difference, below a top bit for a mismatch
  int64_t worst, mismatches, nans, infinities;
  double max_abs, max_rel;
  // Sums of products. Squares can leave the range of a double, so each array's elements are divided by a
  // power of two that follows the largest of them. The exponents are biased, as in a double.
  double aa, ab, bb;
  int exponent_a, exponent_b;
} Tally;

PORTABLE double compare_tolerance(const tycho_compare_options *options, double b) {
  // A fused multiply-add would move the boundary by a bit from where NumPy has it.
#ifdef __CUDA_ARCH__
  double relative = __dmul_rn(options->rtol, fabs(b));
#else
  double relative = options->rtol * fabs(b);
#endif
  return options->atol + relative;
}

PORTABLE void tally_rank(Tally *tally, int64_t position, double difference, bool close) {
  uint64_t badness = double_to_bits(difference) | (uint64_t)!close << 63;
  tally->mismatches += !close;
  if (difference > tally->max_abs) tally->max_abs = difference;
  if (badness <= tally->badness) return;
  tally->badness = badness;
  tally->worst = position;
}

PORTABLE void tally_add_nonfinite(Tally *tally, bool equal_nan, int64_t position, double a, double b) {
  tally->nans += a != a || b != b;
  tally->infinities += fabs(a) == HUGE_VAL || fabs(b) == HUGE_VAL;
  if (a == b || (equal_nan && a != a && b != b)) return;
  tally->max_rel = HUGE_VAL;
  tally->ab = NAN;
  tally_rank(tally, position, HUGE_VAL, false);
}

// Adds all of a pair but its products. Returns whether it is finite, and so has any.
PORTABLE bool tally_judge(Tally *tally, const tycho_compare_options *options, int64_t position, double a,
                          double b, double difference) {
  // The first test settles nearly every pair.
  if (!(difference < HUGE_VAL || (fabs(a) < HUGE_VAL && fabs(b) < HUGE_VAL))) {
    tally_add_nonfinite(tally, options->equal_nan, position, a, b);
    return false;
  }
  // Dividing is slow, and rounding is monotonic, so the product rules out no larger quotient.
  if (difference >= tally->max_rel * fabs(b) && difference > 0 && b != 0)
    tally->max_rel = fmax(tally->max_rel, difference / fabs(b));
  tally_rank(tally, position, difference, difference <= compare_tolerance(options, b));
  return true;
}

PORTABLE void tally_multiply(Tally *tally, double a, double b) {
  tally->aa += a * a;
  tally->ab += a * b;
  tally->bb += b * b;
}

// Raises the exponents to these, where they are lower.
PORTABLE void tally_rescale(Tally *tally, int exponent_a, int exponent_b) {
  int rise_a = exponent_a > tally->exponent_a ? exponent_a - tally->exponent_a : 0;
  int rise_b = exponent_b > tally->exponent_b ? exponent_b - tally->exponent_b : 0;
  if (!rise_a && !rise_b) return;
  tally->aa = ldexp(tally->aa, -2 * rise_a);
  tally->ab = ldexp(tally->ab, -rise_a - rise_b);
  tally->bb = ldexp(tally->bb, -2 * rise_b);
  tally->exponent_a += rise_a;
  tally->exponent_b += rise_b;
}

// One below the top at most, so that its scale is a normal number.
PORTABLE int compare_exponent(double finite) {
  int exponent = (int)(double_to_bits(fabs(finite)) >> 52);
  return exponent < 2 * UNSCALED ? exponent : 2 * UNSCALED - 1;
}

PORTABLE double compare_scale(int exponent) {
  return double_from_bits((uint64_t)(2 * UNSCALED - exponent) << 52);
}

// What a long integer loses in becoming the double `rounded`. Every step is exact.
PORTABLE double compare_remainder(tycho_scalar value, double rounded) {
  if (value.kind == TYCHO_SCALAR_FLOAT) return 0;
  uint64_t low = value.as.u & 0x7FF;
  value.as.u -= low;
  return scalar_to_double(value) - rounded + (double)low;
}

PORTABLE void tally_add(Tally *tally, const tycho_compare_options *options, int64_t position,
                        tycho_scalar exact_a, tycho_scalar exact_b) {
  double a = scalar_to_double(exact_a), b = scalar_to_double(exact_b);
  double difference = fabs(a - b + (compare_remainder(exact_a, a) - compare_remainder(exact_b, b)));
  if (!tally_judge(tally, options, position, a, b, difference)) return;
  tally_rescale(tally, compare_exponent(a), compare_exponent(b));
  tally_multiply(tally, a * compare_scale(tally->exponent_a), b * compare_scale(tally->exponent_b));
}

PORTABLE Tally tally_merge(Tally tally, Tally other) {
  if (other.badness > tally.badness || (other.badness == tally.badness && other.worst < tally.worst)) {
    tally.badness = other.badness;
    tally.worst = other.worst;
  }
  tally.mismatches += other.mismatches;
  tally.nans += other.nans;
  tally.infinities += other.infinities;
  tally.max_abs = fmax(tally.max_abs, other.max_abs);
  tally.max_rel = fmax(tally.max_rel, other.max_rel);
  tally_rescale(&tally, other.exponent_a, other.exponent_b);
  tally_rescale(&other, tally.exponent_a, tally.exponent_b);
  tally.aa += other.aa;
  tally.ab += other.ab;
  tally.bb += other.bb;
  return tally;
}

PORTABLE double tally_cosine(const Tally *tally) {
  if (tally->ab != tally->ab) return double_from_bits(DOUBLE_NAN_BITS);
  if (tally->aa == 0 || tally->bb == 0) return tally->aa == tally->bb;
  return fmax(-1.0, fmin(1.0, tally->ab / sqrt(tally->aa * tally->bb)));
}

PORTABLE tycho_scalar compare_element(const Layout *layout, int64_t position) {
  tycho_scalar value = element_load(layout_address(layout, position), layout->dtype);
  return value.kind == TYCHO_SCALAR_FLOAT ? scalar_float(without_payload(value.as.f)) : value;
}

PORTABLE void compare_finish(const CompareTask *task, const Tally *tally) {
  tycho_comparison *result = task->result;
  result->ok = tally->mismatches == 0;
  result->mismatches = tally->mismatches;
  result->nans = tally->nans;
  result->infinities = tally->infinities;
  result->max_abs = tally->max_abs;
  result->max_rel = tally->max_rel;
  result->cosine = tally_cosine(tally);
  result->worst = tally->worst;
  result->worst_a = compare_element(&task->a, tally->worst);
  result->worst_b = compare_element(&task->b, tally->worst);
}

#endif
