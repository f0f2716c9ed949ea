// How a plain tiled product is cut into work items.
#ifndef TYCHO_BACKEND_CUDA_TILED_CUT_H
#define TYCHO_BACKEND_CUDA_TILED_CUT_H

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/gemm/tiled.h"

// What adds up the splits of k.
typedef enum Adding {
  ADD_IN_CLUSTER,  // which is one block if there is one split
  ADD_IN_BLOCK,
  ADD_LATER  // a finishing kernel, from partial sums in the workspace
} Adding;

typedef struct TiledCut {
  int width;  // of a tile, in columns
  int rows;   // of a group
  int splits;
  Adding adding;
  int sharers;     // 2 if neighbouring tiles fetch their input together
  bool has_boxes;  // TMA fetches the operands. Otherwise a tile has TILED_USUAL_LINES columns
} TiledCut;

// The splits depend on the sizes and the dtypes, and never on the fused steps.
TiledCut choose_cut(const FusedProduct *product, int device);

// Whether the kernel applies the product's gate itself, if it has the whole sums.
bool tiled_applies_gate(const FusedProduct *product);

// The shared memory for the stages of a block that has a multiprocessor to itself.
int tiled_room(int device);

// The most rows of a group for which that holds two stages.
int tiled_fitting_rows(const FusedProduct *product, int device);

// The bytes of `count` partial sums of each element of the result, and the pitch of their rows.
size_t partial_sums_size(const FusedProduct *product, int64_t count);
int64_t partial_sums_pitch(const FusedProduct *product);
bool has_room_for_partial_sums(int m, int n, int splits);

#endif
