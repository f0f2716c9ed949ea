#include "backend/cuda/attention/tensor_maps.h"

enum { AXES = 4, STRIDE_ALIGNMENT = 16, LONGEST_AXIS = 0x7FFF0000 };

static const int64_t WRAPPING_STRIDE = INT64_C(1) << 34;  // times CUT_AXIS_LENGTH it is 2^64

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

// A box has that many positions of the second and the third axis, and one of the first.
static tycho_status describe(CUtensorMap *map, int device, const Layout *layout, unsigned second,
                             unsigned third) {
  int64_t size = dtype_size(layout->dtype);
  cuuint64_t dims[AXES], strides[AXES];
  for (int axis = 0; axis < AXES; axis++) {
    dims[SIZE_AXIS - axis] = (cuuint64_t)layout->shape.dims[axis];
    strides[SIZE_AXIS - axis] =
        (cuuint64_t)((layout->shape.dims[axis] > 1 ? layout->strides[axis] : MAX_HEAD_SIZE) * size);
  }
  cuuint32_t box[] = {(cuuint32_t)(BOX_ROW_BYTES / size), third, second, 1}, steps[] = {1, 1, 1, 1};
  CUtensorMapDataType type = size == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                             : size == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                         : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  return ON_DRIVER(
      device, "describing an array to the copy engine",
      TensorMapEncodeTiled(map, type, AXES, layout->data, dims, strides + 1, box, steps,
                           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                           CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
}

// The greatest common divisor of the first three strides, as far as they matter.
static int64_t common_stride(const Layout *heads) {
  int64_t common = 0;
  for (int axis = 0; axis < SIZE_AXIS; axis++) {
    for (int64_t other = heads->shape.dims[axis] > 1 ? heads->strides[axis] : 0; other;) {
      int64_t rest = common % other;
      common = other, other = rest;
    }
  }
  return common ? common : MAX_HEAD_SIZE;
}

static int64_t step_along(const Layout *heads, int axis) {
  return heads->shape.dims[axis] > 1 ? heads->strides[axis] / common_stride(heads) : 1;
}

bool has_heads_map(const Layout *heads) {
  if (!has_tensor_map(heads)) return false;
  int64_t reach = 0;
  for (int axis = 0; axis < SIZE_AXIS; axis++) reach += heads->shape.dims[axis] * step_along(heads, axis);
  return reach < LONGEST_AXIS && step_along(heads, TOKEN_AXIS) * common_stride(heads) < WRAPPING_STRIDE;
}

// TMA cuts a box off only at the end of an axis. So the tokens of a box lie along an axis of their own, and a
// box with `count` keys starts that many before its end. The outermost axis takes the address back by that
// axis's whole length, since addresses wrap around. The axis between them then goes to the token after the
// last.
//
// The map itself must start within the array: TMA reads there in place of whatever is out of bounds.
static tycho_status describe_heads(CUtensorMap *map, HeadSteps *steps, const AttentionPlan *plan,
                                   const Layout *heads) {
  *steps = (HeadSteps){(int)step_along(heads, SEQUENCE_AXIS), (int)step_along(heads, TOKEN_AXIS),
                       (int)step_along(heads, HEAD_AXIS)};
  int64_t common = common_stride(heads), token = steps->token * common;
  Layout cut = {heads->data,
                heads->dtype,
                {AXES, {LONGEST_AXIS, LONGEST_AXIS, CUT_AXIS_LENGTH, plan->size}},
                {WRAPPING_STRIDE - token, common, token, 1}};
  return describe(map, plan->task.device, &cut, 1, (unsigned)plan->box_keys);
}

tycho_status describe_arrays(TensorMaps *maps, AttentionPlan *plan) {
  const AttentionTask *task = &plan->task;
  unsigned tokens = CONSUMER_ROWS / plan->heads;
  if (plan->boxes_queries) TRY(describe(&maps->queries, task->device, &task->q, tokens, plan->heads));
  Layout mask;
  if (plan->traits & HOPPER_BOXES_MASK && arrange_mask(&mask, task)) {
    const MaskBoxes *boxes = &plan->mask_boxes;
    TRY(describe(&maps->masks, task->device, &mask, boxes->has_tokens ? tokens : 1,
                 boxes->has_heads ? plan->heads : 1));
  }
  TRY(describe_heads(&maps->keys, &plan->key_steps, plan, &task->k));
  return describe_heads(&maps->values, &plan->value_steps, plan, &task->v);
}
