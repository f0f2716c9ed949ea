// Copies that extend an array past its ends (pad, roll and tile), and copies that keep a band of each matrix.
#ifndef TYCHO_BACKEND_PAD_H
#define TYCHO_BACKEND_PAD_H

#include "base/layout.h"
#include "tycho/shapes.h"

// Along each axis, position i of `dst` gets position i - before of `src`, and `mode` says what lies outside
// `src`. The layouts have one rank and one dtype, are not empty, and do not overlap.
typedef struct PadTask {
  Layout dst, src;
  int64_t before[TYCHO_MAX_RANK];
  tycho_pad_mode mode;
  uint64_t pattern;  // for TYCHO_PAD_CONSTANT: the element, repeated to 64 bits
} PadTask;

// The position in an axis of `length` that stands for the position `at`, or -1 for the constant.
static inline int64_t pad_source(tycho_pad_mode mode, int64_t at, int64_t length) {
  if (at >= 0 && at < length) return at;
  if (mode == TYCHO_PAD_CONSTANT) return -1;
  if (mode == TYCHO_PAD_EDGE || length == 1) return at < 0 ? 0 : length - 1;
  int64_t repeats_edge = mode == TYCHO_PAD_SYMMETRIC;
  int64_t period = mode == TYCHO_PAD_WRAP ? length : 2 * (length - 1 + repeats_edge);
  at += at < 0 ? period : at >= period ? -period : 0;
  if (at < 0 || at >= period) at %= period;
  if (at < 0) at += period;
  return at < length ? at : period - repeats_edge - at;
}

// Copies the elements whose column minus row lies in [lowest, highest], and zeroes the others. The layouts
// have one shape of two axes at least, and are either apart or equal.
typedef struct BandTask {
  Layout dst, src;
  int64_t lowest, highest;
} BandTask;

#endif
