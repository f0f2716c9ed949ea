// The argument of the tiled product's kernel, which tiled.cuh describes, and the layout of its stages.
//
// A *line* is what a stage has of one row of the weights or of the input. A *panel* is 128 bytes of each line
// of input, and the weights that meet them. A stage has its panels of input first, and then the weights as
// one plane, or as the planes of quantized.h.
#ifndef TYCHO_BACKEND_CUDA_TILED_H
#define TYCHO_BACKEND_CUDA_TILED_H

#include "backend/fused_product.h"

enum {
  TILED_PANEL_BYTES = 128,
  TILED_WARPGROUP_LINES = 64,  // of weights. A block has two threads for each line
  TILED_USUAL_LINES = 128,     // all that a block can have without TMA
  TILED_BARRIER_BYTES = 1024,  // before the stages
  TILED_MOST_CLUSTER = 8,
  TILED_PADDING = 4  // the floats after each row of sums in shared memory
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
  TILED_GATED,   // half of a tile's lines come from each half of the weights
  TILED_SERIAL,  // one block adds up all the splits of a tile
  TILED_GROUPED  // the groups and their rows come from arrays
} TiledForm;

enum { PLANE_CODES, PLANE_HIGH, PLANE_GROUPS, PLANE_SPANS, TILED_PLANES };

typedef struct TiledProduct {
  Strip a, b;  // these two pitches count bytes
  int m, n, k;
  int width;       // the lines of weights that a tile uses, a multiple of 16
  int group_rows;  // without `groups`, the rows are cut into groups of this many
  int splits;      // of k
  int cluster;     // the blocks that add up their splits through distributed shared memory: 1 or `splits`
  int sharers;     // otherwise 2 if a cluster has neighbouring tiles, and multicasts their input
  int shared_bytes;
  int plane_starts[TILED_PLANES + 1];  // in a row of `b`
  bool streams;                        // the weights are read only once

  // For partial sums there are no terms but alpha.
  bool relu;
  float alpha, beta;
  Strip out, c;
  const char *bias;
  int64_t split_stride;  // between the partial sums, in elements

  // For a kernel that also applies a gate to `out`.
  Strip activated, gated;
  tycho_elementwise activation;

  // For a grouped product. An earlier kernel writes the three arrays.
  RowGroup *groups;
  SortedPair *pairs;
  int *group_count;
  int64_t expert_stride;  // in bytes
} TiledProduct;

// The most panels of a stage. Splits start at multiples of this, so the size of a stage changes no sum.
PORTABLE_CONSTEXPR int tiled_most_panels(QuantizedLayout q) {
  return q.bits ? 4 : 2;
}

// The whole vectors around the entries that any stage needs, when an entry serves `group` columns.
PORTABLE_CONSTEXPR int tiled_entry_bytes(int columns, int group, int size) {
  if (!group) return quantized_padded(size);
  bool is_regular = columns % group == 0 || group % columns == 0;
  int bytes = size * ((columns - 1) / group + (is_regular ? 1 : 2));
  bool is_aligned =
      is_regular && bytes && (bytes % QUANTIZED_ALIGNMENT == 0 || QUANTIZED_ALIGNMENT % bytes == 0);
  return bytes ? quantized_padded(is_aligned ? bytes : bytes + QUANTIZED_ALIGNMENT - 1) : 0;
}

// The bytes that a line of weights has in one plane of a stage. Quantised weights meet 16-bit inputs.
PORTABLE_CONSTEXPR int tiled_plane_bytes(QuantizedLayout q, int panels, int plane) {
  if (!q.bits) return plane == PLANE_CODES ? panels * TILED_PANEL_BYTES : 0;
  int columns = panels * TILED_PANEL_BYTES / 2, blocks = columns / QUANTIZED_BLOCK;
  switch (plane) {
    case PLANE_CODES: return blocks * quantized_code_bytes(q);
    case PLANE_HIGH: return blocks * quantized_high_bytes(q);
    case PLANE_GROUPS: return tiled_entry_bytes(columns, q.group, quantized_group_bytes(q));
    default: return tiled_entry_bytes(columns, QUANTIZED_SPAN, quantized_span_bytes(q));
  }
}

// Codes are cut into *boxes* of at most 128 bytes a line, which is the widest swizzle. Another plane is one
// box.
PORTABLE_CONSTEXPR int tiled_box_bytes(QuantizedLayout q, int panels, int plane) {
  int bytes = tiled_plane_bytes(q, panels, plane);
  return plane == PLANE_CODES && bytes > TILED_PANEL_BYTES ? TILED_PANEL_BYTES : bytes;
}

// Those of all the planes before `plane`.
PORTABLE_CONSTEXPR int tiled_line_bytes(QuantizedLayout q, int panels, int plane) {
  int bytes = 0;
  for (int i = 0; i < plane; i++) bytes += tiled_plane_bytes(q, panels, i);
  return bytes;
}

#endif
