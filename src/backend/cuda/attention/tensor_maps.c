#include "backend/cuda/attention/tensor_maps.h"

enum { MOST_AXES = 5, STRIDE_ALIGNMENT = 16 };

bool has_tensor_map(const Layout *layout) {
  for (int axis = 0; axis < SIZE_AXIS; axis++) {
    int64_t bytes = layout->strides[axis] * dtype_size(layout->dtype);
    if (layout->shape.dims[axis] > 1 && (bytes <= 0 || bytes >= INT64_C(1) << 40 || bytes % STRIDE_ALIGNMENT))
      return false;
  }
  return (uintptr_t)layout->data % STRIDE_ALIGNMENT == 0 && layout->strides[SIZE_AXIS] == 1;
}

// Gives it the axes of `q`, with the keys last. An axis along which it is broadcast has length 1.
static bool arrange_mask(Layout *mask, const AttentionTask *task) {
  const int64_t *dims = task->q.shape.dims;
  *mask = task->mask;
  if (!layout_reshape(
          mask, &(tycho_shape){4, {dims[SEQUENCE_AXIS], dims[HEAD_AXIS], dims[TOKEN_AXIS], task->capacity}}))
    return false;
  layout_swap_axes(mask, TOKEN_AXIS, HEAD_AXIS);
  for (int axis = 0; axis < SIZE_AXIS; axis++) {
    if (mask->strides[axis] == 0) mask->shape.dims[axis] = 1;
  }
  return true;
}

// A box must start at a multiple of 16 bytes, which packed keys need not.
bool plan_mask_boxes(AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  int heads = (int)plan->heads;
  Layout mask;
  if (!task->mask.data || task->packed_keys || CONSUMER_ROWS % heads || !arrange_mask(&mask, task) ||
      !has_tensor_map(&mask))
    return false;
  const int64_t *dims = mask.shape.dims;
  MaskBoxes boxes = {.has_batch = dims[SEQUENCE_AXIS] > 1,
                     .has_tokens = dims[TOKEN_AXIS] > 1,
                     .has_heads = dims[HEAD_AXIS] > 1};
  boxes.line_bits = (boxes.has_tokens ? CONSUMER_ROWS - heads : 0) | (boxes.has_heads ? heads - 1 : 0);
  boxes.line_shift = boxes.has_heads ? 0 : __builtin_ctz(plan->heads);
  boxes.lines = (boxes.line_bits >> boxes.line_shift) + 1;
  plan->mask_boxes = boxes;
  return true;
}

// A box has that many positions of the two axes before the last, and one of any earlier axis.
static tycho_status describe(CUtensorMap *map, int device, const Layout *layout, unsigned tokens,
                             unsigned heads) {
  int rank = layout->shape.rank;
  int64_t size = dtype_size(layout->dtype);
  cuuint64_t dims[MOST_AXES], strides[MOST_AXES];
  for (int axis = 0; axis < rank; axis++) {
    dims[rank - 1 - axis] = (cuuint64_t)layout->shape.dims[axis];
    strides[rank - 1 - axis] =
        (cuuint64_t)((layout->shape.dims[axis] > 1 ? layout->strides[axis] : MAX_HEAD_SIZE) * size);
  }
  cuuint32_t box[] = {(cuuint32_t)(BOX_ROW_BYTES / size), heads, tokens, 1, 1}, steps[] = {1, 1, 1, 1, 1};
  CUtensorMapDataType type = size == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                             : size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                         : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  return ON_DRIVER(
      device, "describing an array to the copy engine",
      TensorMapEncodeTiled(map, type, (cuuint32_t)rank, layout->data, dims, strides + 1, box, steps,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                           (CUtensorMapL2promotion)xswitch("promo", CU_TENSOR_MAP_L2_PROMOTION_L2_256B),
                           CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

// TMA cuts a box off only at the end of an axis, so the tokens get two axes with one stride. The inner one is
// as long as a box, and the map starts that many tokens early. Then the box at (slot + count, box_keys -
// count) has `count` keys from `slot` on, and zeros after them.
static tycho_status describe_heads(CUtensorMap *map, const AttentionPlan *plan, Layout heads) {
  int64_t *dims = heads.shape.dims, *strides = heads.strides;
  if (dims[TOKEN_AXIS] == 1) strides[TOKEN_AXIS] = MAX_HEAD_SIZE;
  layout_insert_axis(&heads, TOKEN_AXIS + 1, plan->box_keys);
  strides[TOKEN_AXIS + 1] = strides[TOKEN_AXIS];
  dims[TOKEN_AXIS]++;
  uintptr_t early = (uintptr_t)(plan->box_keys * strides[TOKEN_AXIS] * dtype_size(heads.dtype));
  heads.data = (char *)((uintptr_t)heads.data - early);
  return describe(map, plan->task.device, &heads, (unsigned)plan->box_keys, 1);
}

tycho_status describe_arrays(TensorMaps *maps, const AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  unsigned tokens = CONSUMER_ROWS / plan->heads;
  if (plan->boxes_queries) TRY(describe(&maps->queries, task->device, &task->q, tokens, plan->heads));
  Layout mask;
  if (plan->traits & HOPPER_BOXES_MASK && arrange_mask(&mask, task)) {
    const MaskBoxes *boxes = &plan->mask_boxes;
    TRY(describe(&maps->masks, task->device, &mask, boxes->has_tokens ? tokens : 1,
                 boxes->has_heads ? plan->heads : 1));
  }
  TRY(describe_heads(&maps->keys, plan, task->k));
  return describe_heads(&maps->values, plan, task->v);
}
