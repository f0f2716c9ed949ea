// Describing attention's arrays to TMA, the copy engine. Every box has rows of 128 bytes, with their swizzle.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_TENSOR_MAPS_H
#define TYCHO_BACKEND_CUDA_ATTENTION_TENSOR_MAPS_H

#include "backend/cuda/attention/plan.h"
#include "backend/cuda/runtime/driver.h"

enum { CONSUMER_ROWS = 64, BOX_ROW_BYTES = 128 };

// Whether TMA can step along the first three of its four axes.
bool has_tensor_map(const Layout *layout);

// The same for keys or values, whose boxes can be cut off at any token.
bool has_heads_map(const Layout *heads);

// Sets the plan's `mask_boxes`, or returns false if TMA cannot fetch the mask.
bool plan_mask_boxes(AttentionPlan *plan);

typedef struct TensorMaps {
  CUtensorMap queries, keys, values, masks;
} TensorMaps;

// Fills in those that the plan uses, and its HeadSteps.
tycho_status describe_arrays(TensorMaps *maps, AttentionPlan *plan);

#endif
