// The argument of the tiled product's kernel, which tiled.cuh describes.
#ifndef TYCHO_BACKEND_CUDA_TILED_H
#define TYCHO_BACKEND_CUDA_TILED_H

#include "backend/fused_product.h"

enum {
  TILED_THREADS = 256,
  TILED_COLUMNS = 128,    // of a tile: that many rows of the weights
  TILED_LINE_BYTES = 128  // of each row, in one panel
};

// Neighbouring rows of the input that meet the same weights.
typedef struct RowGroup {
  int first, count, expert;
} RowGroup;

// A row of a grouped product.
typedef struct SortedPair {
  int64_t offset;  // of its input, in bytes
  int number;      // its row of the result
  float scale;
} SortedPair;

typedef enum TiledForm {
  TILED_PLAIN,
  TILED_GATED,   // a tile has 64 columns of each half
  TILED_GROUPED  // the groups and their rows come from arrays
} TiledForm;

typedef struct TiledProduct {
  Strip sums, a, b;
  int64_t split_stride;  // between the partial sums, in elements
  int m, n, vectors;     // `vectors` is the length of a row in 16-byte vectors
  int splits;            // of k
  int group_rows;        // without `groups`, the rows are cut into groups of this many
  float alpha;
  bool wide;     // the sums are stored in float32
  bool streams;  // the weights are read only once

  // For a kernel that also applies a gate to `sums`.
  Strip activated, gated;
  tycho_elementwise activation;

  // For a grouped product. An earlier kernel writes the three arrays.
  RowGroup *groups;
  SortedPair *pairs;
  int *group_count;
  int64_t expert_stride;  // in bytes
} TiledProduct;

#endif
