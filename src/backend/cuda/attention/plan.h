// What the host works out for the kernels of attention. attention.c chooses among them.
//
// A *unit* of work is a tile and some of its keys. Few tiles cannot fill the card, so their keys are split
// between several units, as in Flash-Decoding. Each then leaves a *part* of its rows in the workspace, and a
// second launch joins the parts.
//
// A batch-invariant row must add in one order, however many tiles there are. So its steps start at multiples
// of their length, and the Hopper kernel cuts its keys into *segments* at fixed places. Their parts are
// merged from left to right: by the second launch if they are split, and otherwise as each one ends.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_PLAN_H
#define TYCHO_BACKEND_CUDA_ATTENTION_PLAN_H

#include "backend/cuda/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

// In memory a part is its largest score, the total of its weights, and its weighted sums. A row's parts
// follow each other, and the rows are in the order of `q`.
enum { LARGEST, TOTAL, SUMS = 4 };

PORTABLE int part_floats(int size) {
  return SUMS + (size + 3) / 4 * 4;
}

// A carried row has a weight for each of its four lanes.
PORTABLE int carried_floats(int width) {
  return 8 + width;
}

enum { ROW_BITS = 30 };  // of a row or a key, in all kernels but the general one

typedef enum AttentionKernel { GENERAL_KERNEL, DECODE_KERNEL, MMA_KERNEL, HOPPER_KERNEL } AttentionKernel;

// The variants of the Hopper kernel, beside its sizes.
enum {
  HOPPER_CAPS = 1,        // the scores
  HOPPER_PAIRS = 2,       // two blocks share a multiprocessor
  HOPPER_BOXES_MASK = 4,  // it fetches the mask with TMA
  HOPPER_CARRIES = 8,     // unless they are split, a block takes all segments of a tile
};

// A box of the mask has the rows of one consumer, but only one for all those along which the mask is
// broadcast.
typedef struct MaskBoxes {
  int lines;
  int line_bits, line_shift;  // a row's line is `(row & line_bits) >> line_shift`
  bool has_batch, has_tokens, has_heads;
} MaskBoxes;

// In the tensor map of keys or values, how far neighbours lie apart along the axis that stands for all three.
typedef struct HeadSteps {
  int page, token, head;
} HeadSteps;

enum { CUT_AXIS_LENGTH = 1 << 30 };

// The counts have 32 bits, which a GPU divides far faster. Only the general kernel takes larger tasks.
typedef struct AttentionPlan {
  float *parts;       // NULL if there is only one split
  float *carried;     // for each row of each block, the merged parts of its earlier segments
  unsigned *counter;  // of the units that a persistent kernel has claimed; NULL if it deals them out in turn
  IndexFault *fault;
  AttentionKernel kernel;
  int size, width;           // of a head; the same with the zeros that pad it in shared memory
  int tile_rows, step_keys;  // a tile meets that many keys at a time
  int alignment;             // the steps start at multiples of it
  int segment_keys;          // of the first segments, or 0 for none
  int team;                  // the warps that share a unit of the decode kernel
  int traits, box_keys;      // of the Hopper kernel
  HeadSteps key_steps, value_steps;
  MaskBoxes mask_boxes;
  bool boxes_queries;        // the Hopper kernel fetches them with TMA
  bool runs_plain;           // the mma kernel is the variant without pages and caps
  unsigned heads, kv_heads;  // of a group; of a sequence
  unsigned groups, tiles;    // with `offsets`, a KV head counts as one group; `tiles` are those of each
  unsigned section;          // the groups that run together, because their keys fit in L2
  unsigned splits, units;
  unsigned blocks;                    // of a persistent kernel
  bool claims;                        // it has a counter
  unsigned steps;                     // of the longest unit, as far as the host can tell
  unsigned by_heads, by_heads_shift;  // a product with the one and a shift by the other divide by `heads`
  // A score is `gain * tanh(squeeze * product)`, or without a cap, where `squeeze` is 0, `gain * product`.
  float gain, squeeze, rate;  // the rate is the gain times log2(e)
  AttentionTask task;
} AttentionPlan;

// The most keys that one query can see.
PORTABLE int64_t keys_in_sight(const AttentionTask *task) {
  return task->window ? task->window : task->capacity;
}

// The first eight segments are equally long, and then the length doubles after every four. So a row has
// enough of them to spread over a card, and they grow only with the logarithm of its keys.
enum { SEGMENTS_PER_DOUBLING = 4 };

PORTABLE int segment_of(const AttentionPlan *plan, int key) {
  int skipped = 0, position = key / plan->segment_keys;
  for (; position >= 2 * SEGMENTS_PER_DOUBLING; position /= 2) skipped += SEGMENTS_PER_DOUBLING;
  return skipped + position;
}

PORTABLE int segment_start(const AttentionPlan *plan, int segment) {
  int doublings = segment < SEGMENTS_PER_DOUBLING ? 0 : segment / SEGMENTS_PER_DOUBLING - 1;
  return (segment - doublings * SEGMENTS_PER_DOUBLING) * plan->segment_keys << doublings;
}

// Then a split's number is that of its segment.
PORTABLE bool splits_segments(const AttentionPlan *plan) {
  return plan->segment_keys && plan->splits > 1;
}

PORTABLE int64_t attention_rows(const AttentionTask *task) {
  return layout_count(&task->q) / task->q.shape.dims[SIZE_AXIS];
}

PORTABLE size_t parts_bytes(const AttentionPlan *plan) {
  size_t parts = plan->splits > 1 ? (size_t)attention_rows(&plan->task) * plan->splits : 0;
  return parts * (size_t)part_floats(plan->size) * sizeof(float);
}

// What generated kernels call a dtype. An absent mask is `void`.
const char *attention_type_name(const Layout *layout);

// Replaces the number of splits.
void set_splits(AttentionPlan *plan, unsigned splits);

// Sets the plan's tiles and splits for a card that runs `slots` units at once. Returns roughly how many steps
// the last of those to finish has then taken.
double divide_into_units(AttentionPlan *plan, int tile_rows, int step_keys, int slots);

// Each kernel completes the plan, and then runs it.

// decode.cu: one query for each sequence, as a link of a chain.
bool decode_serves(const AttentionPlan *plan);
void plan_decode(AttentionPlan *plan);
tycho_status attend_decode(Queue queue, const AttentionPlan *plan, Chaining chaining);

// hopper_plan.c and hopper.c: FlashAttention-3, for the half types on sm_90.
bool hopper_serves(const AttentionPlan *plan);
void plan_hopper(AttentionPlan *plan);
size_t hopper_workspace(const AttentionPlan *plan);  // after the parts
tycho_status attend_hopper(Queue queue, AttentionPlan *plan, char *workspace, Chaining chaining);
tycho_status join_segments(Queue queue, const AttentionPlan *plan, Chaining chaining);

// mma.cu: FlashAttention-2.
bool mma_is_built(const AttentionPlan *plan);
void plan_mma(AttentionPlan *plan, bool may_generate);
tycho_status attend_mma(Queue queue, const AttentionPlan *plan);

// general.cu: any task, without tensor cores.
void plan_general(AttentionPlan *plan);
tycho_status attend_general(Queue queue, const AttentionPlan *plan);

// join.cu
tycho_status join_parts(Queue queue, const AttentionPlan *plan, Chaining chaining);

#ifdef __cplusplus
}
#endif

#endif
