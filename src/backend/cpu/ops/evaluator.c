// An interpreter of expressions. All the loads of a block come before its stores, so an output may be an
// input.
#include "backend/cpu/ops/evaluator.h"

#include "backend/cpu/ops/elementwise_loops.h"

enum {
  ARENA_BYTES = 256 << 10,
  BLOCK_STEP = 64,  // positions, so that every buffer starts at a cache line
  LARGEST_BLOCK = 4096,
  // For each position, the arena starts with room for converting the result and operands of one node.
  CONVERSION_BYTES = ELEMENTWISE_SLOTS * sizeof(uint64_t),
};

_Static_assert((CONVERSION_BYTES + EXPRESSION_MAX_NODES * sizeof(uint64_t)) * BLOCK_STEP <= ARENA_BYTES,
               "the largest expression fits");

static bool is_all_bfloat16(const ExpressionTask *task, const ExpressionNode *node) {
  for (int i = 0; i < node_operand_count(node); i++) {
    const ExpressionNode *operand = &task->nodes[node->operands[i]];
    if (operand->kind == NODE_NUMBER || operand->dtype != TYCHO_BFLOAT16) return false;
  }
  return node->dtype == TYCHO_BFLOAT16;
}

static void plan_loops(Evaluator *evaluator, int index) {
  const ExpressionTask *task = evaluator->task;
  const ExpressionNode *node = &task->nodes[index];
  tycho_dtype looped = elementwise_loop_dtype(node->operation, node->promoted, is_all_bfloat16(task, node));
  evaluator->nodes[index].looped = looped;
  for (int i = 0; i < node_operand_count(node); i++) {
    if (task->nodes[node->operands[i]].kind == NODE_NUMBER) evaluator->nodes[node->operands[i]].held = looped;
  }
  if (elementwise_traits(node->operation).cost == COST_COSTLY) evaluator->grain = COSTLY_GRAIN;
}

void evaluator_open(Evaluator *evaluator, const ExpressionTask *task) {
  evaluator->task = task;
  evaluator->grain = CHEAP_GRAIN / 2;
  for (int i = 0; i < expression_array_count(task); i++) {
    evaluator->arrays[i] = task->arrays[i];
    layouts_coalesce(&evaluator->arrays[i], 1);
  }
  for (int i = 0; i < task->node_count; i++) {
    evaluator->nodes[i] = (NodePlan){.held = task->nodes[i].dtype};
    if (task->nodes[i].kind == NODE_APPLY) plan_loops(evaluator, i);
  }
  for (int i = 0; i < task->output_count; i++) evaluator->nodes[task->stored[i]].is_result = true;
  if (task->consumer.kind != CONSUMER_NONE) evaluator->nodes[task->consumer.node].is_result = true;
  int bytes = CONVERSION_BYTES;
  for (int i = 0; i < task->node_count; i++) {
    evaluator->nodes[i].offset = bytes;
    bytes += (int)dtype_size(evaluator->nodes[i].held);
  }
  evaluator->capacity = least_of((int64_t)(ARENA_BYTES / bytes / BLOCK_STEP) * BLOCK_STEP, LARGEST_BLOCK);
}

// What one thread works on.
typedef struct Block {
  const Evaluator *evaluator;
  int64_t position, count;
  char *in_place[EXPRESSION_MAX_ARRAYS];  // where an array has the block's elements side by side, or NULL
  char *consumed;                         // the same for the place of the consumer's node
  char *values[EXPRESSION_MAX_NODES];
  _Alignas(64) char arena[ARENA_BYTES];
} Block;

static char *buffer_at(Block *block, int64_t offset) {
  return block->arena + offset * block->evaluator->capacity;
}

static Run values_of(const Block *block, int node) {
  return run_of(block->values[node], block->evaluator->nodes[node].held, block->count);
}

// A number fills its buffer once, for blocks of up to `most` positions.
static void open_block(Block *block, const Evaluator *evaluator, int64_t most) {
  const ExpressionTask *task = evaluator->task;
  block->evaluator = evaluator;
  block->consumed = NULL;
  block->count = least_of(most, evaluator->capacity);
  for (int i = 0; i < task->node_count; i++) {
    block->values[i] = buffer_at(block, evaluator->nodes[i].offset);
    if (task->nodes[i].kind == NODE_NUMBER) run_set(values_of(block, i), task->nodes[i].number);
  }
}

// Starts the block at `position`, with up to `most` positions.
static void place_block(Block *block, int64_t position, int64_t most) {
  const Evaluator *evaluator = block->evaluator;
  int array_count = expression_array_count(evaluator->task);
  Run runs[EXPRESSION_MAX_ARRAYS];
  block->position = position;
  block->count = least_of(most, evaluator->capacity);
  for (int i = 0; i < array_count; i++) {
    const Layout *layout = &evaluator->arrays[i];
    runs[i] = run_at(layout, position, block->count);
    if (layout->shape.dims[layout->shape.rank - 1] >= LONG_ROW) block->count = runs[i].length;
  }
  for (int i = 0; i < array_count; i++) {
    bool is_whole = runs[i].stride == dtype_size(runs[i].dtype) && runs[i].length >= block->count;
    block->in_place[i] = is_whole ? runs[i].data : NULL;
  }
}

// An input that is stored again is copied first, since another output may overwrite it.
static void load(Block *block, int index) {
  const Evaluator *evaluator = block->evaluator;
  int array = evaluator->task->nodes[index].operands[0];
  if (block->in_place[array] && !evaluator->nodes[index].is_result) {
    block->values[index] = block->in_place[array];
  } else {
    layout_read(values_of(block, index), &evaluator->arrays[array], block->position);
  }
}

static void apply(Block *block, int index) {
  const ExpressionNode *node = &block->evaluator->task->nodes[index];
  ElementwiseBlock loop = {node->operation, block->evaluator->nodes[index].looped, block->count, {NULL}};
  int slot_count = 1 + node_operand_count(node);
  for (int slot = 0; slot < slot_count; slot++) {
    Run values = values_of(block, slot ? node->operands[slot - 1] : index);
    bool converts = values.dtype != loop.dtype;
    loop.at[slot] = converts ? buffer_at(block, slot * (int64_t)sizeof(uint64_t)) : values.data;
    if (converts && slot) run_convert(run_of(loop.at[slot], loop.dtype, loop.count), values);
  }
  for (int slot = slot_count; slot < ELEMENTWISE_SLOTS; slot++) loop.at[slot] = loop.at[1];
  elementwise_loops_for (&loop)(&loop);
  if (loop.at[0] != block->values[index])
    run_convert(values_of(block, index), run_of(loop.at[0], loop.dtype, loop.count));
}

// The last node goes straight to an output or the consumer, since nothing is loaded after it.
static char *place_of(Block *block, int index) {
  const ExpressionTask *task = block->evaluator->task;
  if (index == task->node_count - 1 && node_operand_count(&task->nodes[index])) {
    for (int i = 0; i < task->output_count; i++) {
      char *output = block->in_place[task->input_count + i];
      if (task->stored[i] == index && output) return output;
    }
    if (block->consumed && task->consumer.node == index) return block->consumed;
  }
  return buffer_at(block, block->evaluator->nodes[index].offset);
}

static void evaluate_block(Block *block) {
  const ExpressionTask *task = block->evaluator->task;
  for (int i = 0; i < task->node_count; i++) {
    const ExpressionNode *node = &task->nodes[i];
    block->values[i] = place_of(block, i);
    switch (node->kind) {
      case NODE_LOAD: load(block, i); break;
      case NODE_NUMBER: break;
      case NODE_APPLY: apply(block, i); break;
      case NODE_CAST: run_convert(values_of(block, i), values_of(block, node->operands[0])); break;
    }
  }
  for (int i = 0; i < task->output_count; i++) {
    int array = task->input_count + i;
    Run values = values_of(block, task->stored[i]);
    if (values.data != block->in_place[array])
      layout_write(&block->evaluator->arrays[array], block->position, values);
  }
}

void evaluate_positions(const Evaluator *evaluator, int64_t begin, int64_t end) {
  Block block;
  open_block(&block, evaluator, end - begin);
  for (; begin < end; begin += block.count) {
    place_block(&block, begin, end - begin);
    evaluate_block(&block);
  }
}

static bool has_no_gaps(Plane plane) {
  return plane.pitch == plane.row.length * plane.row.stride;
}

void evaluate_plane(const Evaluator *evaluator, Plane consumed, Plane x) {
  int64_t size = (int64_t)tycho_dtype_size(x.row.dtype), length = x.row.length, rows = x.rows;
  if (x.pitch == length * size && has_no_gaps(consumed)) {
    length *= rows;
    rows = 1;
  }
  Block block;
  open_block(&block, evaluator, length);
  for (int64_t row = 0; row < rows; row++) {
    int64_t first = (x.row.data - CONSUMED_ORIGIN + row * x.pitch) / size;
    for (int64_t done = 0; done < length; done += block.count) {
      place_block(&block, first + done, length - done);
      Run part = consumed.row;
      part.data += row * consumed.pitch + done * part.stride;
      part.length = block.count;
      block.consumed = part.stride == size ? part.data : NULL;
      evaluate_block(&block);
      Run values = values_of(&block, evaluator->task->consumer.node);
      if (values.data != part.data) run_copy(part, values);
    }
  }
}
