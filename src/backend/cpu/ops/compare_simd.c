// Tallies ordinary pairs in vectors.
#include "backend/cpu/ops/compare.h"
#include "backend/cpu/simd/vectors.h"

enum { LANES = DOUBLES_LANES };

PORTABLE Doubles larger_of(Doubles a, Doubles b) {
  return doubles_select(a > b, a, b);
}

// Zeros stand past the end, and match.
PORTABLE Doubles load_before(const double *line, int64_t start, int64_t end) {
  return start + LANES <= end ? doubles_load(line + start) : doubles_load_some(line + start, end - start, 0);
}

PORTABLE double sum_of_lanes(Doubles x) {
  double sum = 0;
  for (int i = 0; i < LANES; i++) sum += x[i];
  return sum;
}

// A sum of squares bounds every element. If it is 0, the squares may have vanished.
static bool is_ordinary(double squares, const double *line, Run run) {
  if (squares != 0) return squares > 0x1p-400 && squares < (dtype_is_float(run.dtype) ? 0x1p400 : 0x1p104);
  bool nonzero = false;
  for (int64_t i = 0; i < run.length; i++) nonzero |= line[i] != 0;
  return !nonzero;
}

// Mismatches rank above matches, and then the larger difference. So the worst pair is the first with the
// largest difference among the mismatches, if there are any.
static void find_worst(Tally *tally, const tycho_compare_options *options, const double *a, const double *b,
                       int64_t length, double worst) {
  bool close = tally->mismatches == 0;
  tally->badness = double_to_bits(worst) | (uint64_t)!close << 63;
  int64_t i = 0;
  while (i + LANES <= length &&
         !doubles_any(doubles_fabs(doubles_load(a + i) - doubles_load(b + i)) == worst))
    i += LANES;
  while (fabs(a[i] - b[i]) != worst || (worst <= compare_tolerance(options, b[i])) != close) i++;
  tally->worst += i;
}

bool SIMD(tally_ordinary)(Tally *tally, const tycho_compare_options *options, int64_t position, Run run_a,
                          Run run_b) {
  double buffer_a[LINE_CAPACITY], buffer_b[LINE_CAPACITY];
  const double *line_a = line_read(run_a, TYCHO_FLOAT64, buffer_a),
               *line_b = line_read(run_b, TYCHO_FLOAT64, buffer_b);
  Doubles zero = {0}, aa = zero, ab = zero, bb = zero, max_abs = zero, max_rel = zero, max_mismatch = zero;
  DoublesMask mismatches = (DoublesMask)zero;
  for (int64_t i = 0; i < run_a.length; i += LANES) {
    Doubles a = load_before(line_a, i, run_a.length), b = load_before(line_b, i, run_a.length);
    Doubles difference = doubles_fabs(a - b), size = doubles_fabs(b);
    DoublesMask differs = difference > options->atol + options->rtol * size;
    mismatches -= differs;
    max_abs = larger_of(difference, max_abs);
    max_mismatch = larger_of(doubles_select(differs, difference, zero), max_mismatch);
    max_rel = larger_of(doubles_select(b != 0, difference / size, zero), max_rel);
    aa = doubles_multiply_add(a, a, aa);
    ab = doubles_multiply_add(a, b, ab);
    bb = doubles_multiply_add(b, b, bb);
  }
  *tally = (Tally){.worst = position, .aa = sum_of_lanes(aa), .ab = sum_of_lanes(ab), .bb = sum_of_lanes(bb)};
  if (!is_ordinary(tally->aa, line_a, run_a) || !is_ordinary(tally->bb, line_b, run_b)) return false;
  tally->exponent_a = tally->aa == 0 ? 0 : UNSCALED;
  tally->exponent_b = tally->bb == 0 ? 0 : UNSCALED;
  double worst_mismatch = 0;
  for (int i = 0; i < LANES; i++) {
    tally->mismatches += mismatches[i];
    tally->max_abs = fmax(tally->max_abs, max_abs[i]);
    tally->max_rel = fmax(tally->max_rel, max_rel[i]);
    worst_mismatch = fmax(worst_mismatch, max_mismatch[i]);
  }
  find_worst(tally, options, line_a, line_b, run_a.length,
             tally->mismatches ? worst_mismatch : tally->max_abs);
  return true;
}
