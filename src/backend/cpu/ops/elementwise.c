// Elementwise operations, a block of positions at a time. The loops see only contiguous elements of one
// dtype. Any other block of an array passes through a buffer, which stays in the first-level cache.
#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/elementwise_loops.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"

enum { BUFFER_BYTES = 4096 };

static bool changes_only_signs(tycho_elementwise operation) {
  return operation == TYCHO_ELEMENTWISE_NEG || operation == TYCHO_ELEMENTWISE_ABS;
}

static bool is_all_bfloat16(const Layout *layouts, int count) {
  for (int i = 0; i < count; i++) {
    if (!layouts[i].data || layouts[i].dtype != TYCHO_BFLOAT16) return false;
  }
  return true;
}

tycho_dtype elementwise_loop_dtype(tycho_elementwise operation, tycho_dtype dtype, bool all_bfloat16) {
  ElementwiseTraits traits = elementwise_traits(operation);
  if (dtype == TYCHO_BOOL) return TYCHO_UINT8;
  if (is_half(dtype) && changes_only_signs(operation)) return dtype;
  if (all_bfloat16 && HAS_BFLOAT16_LOOPS(traits.arity, traits.cost)) return dtype;
  return dtype == TYCHO_INT8 || dtype == TYCHO_UINT8 || dtype == TYCHO_INT16 ? dtype : dtype_working(dtype);
}

Loops *elementwise_loops_for(const ElementwiseBlock *block) {
  if (!dtype_is_float(block->dtype)) return SIMD_CHOOSE(elementwise_integers);
  return is_half(block->dtype) && changes_only_signs(block->operation) ? SIMD_CHOOSE(elementwise_half_signs)
                                                                       : SIMD_CHOOSE(elementwise_floats);
}

typedef struct Slot {
  Layout layout;  // coalesced by itself, so its rows may be longer than the task's
  _Alignas(64) char buffer[BUFFER_BYTES];
} Slot;

// A number fills its buffer once.
static void open_slot(Slot *slot, const Layout *layout, tycho_scalar number, Run buffer) {
  slot->layout = *layout;
  if (layout->data) {
    layouts_coalesce(&slot->layout, 1);
  } else {
    run_set(buffer, number);
  }
}

// Computes the block that starts at `position`, of `block.count` elements at most. Returns how many it has.
static int64_t compute_block(ElementwiseBlock block, Slot *slots, int slot_count, int64_t position) {
  Run runs[ELEMENTWISE_SLOTS];
  for (int i = 0; i < slot_count; i++) {
    const Layout *layout = &slots[i].layout;
    if (!layout->data) continue;
    runs[i] = run_at(layout, position, block.count);
    if (layout->shape.dims[layout->shape.rank - 1] >= LONG_ROW) block.count = runs[i].length;
  }
  for (int i = 0; i < slot_count; i++) {
    Run buffer = run_of(slots[i].buffer, block.dtype, block.count);
    block.at[i] = buffer.data;
    if (!slots[i].layout.data) continue;
    if (runs[i].dtype == buffer.dtype && runs[i].stride == buffer.stride && runs[i].length >= block.count) {
      block.at[i] = runs[i].data;
    } else if (i > 0) {
      layout_read(buffer, &slots[i].layout, position);
    }
  }
  for (int i = slot_count; i < ELEMENTWISE_SLOTS; i++) block.at[i] = block.at[1];
  elementwise_loops_for (&block)(&block);
  if (block.at[0] == slots->buffer)
    layout_write(&slots->layout, position, run_of(slots->buffer, block.dtype, block.count));
  return block.count;
}

static void compute_positions(const void *context, int64_t begin, int64_t end) {
  const ElementwiseTask *task = context;
  Layout layouts[ELEMENTWISE_SLOTS];
  elementwise_layouts(layouts, task);
  ElementwiseTraits traits = elementwise_traits(task->operation);
  int slot_count = 1 + traits.arity;
  ElementwiseBlock block = {.operation = task->operation};
  block.dtype = elementwise_loop_dtype(task->operation, task->dtype, is_all_bfloat16(layouts, slot_count));
  int64_t capacity = BUFFER_BYTES / (int64_t)tycho_dtype_size(block.dtype);
  if (end - begin < capacity) capacity = end - begin;
  // A logical formula takes any byte but 0 as true, and gives 0 or 1, so it needs no conversion.
  for (int i = 0; i < slot_count && traits.rule == RULE_LOGICAL && task->dtype == TYCHO_BOOL; i++)
    layouts[i].dtype = TYCHO_UINT8;
  Slot slots[ELEMENTWISE_SLOTS];
  for (int i = 0; i < slot_count; i++)
    open_slot(&slots[i], &layouts[i], task->numbers[i], run_of(slots[i].buffer, block.dtype, capacity));
  while (begin < end) {
    block.count = end - begin < capacity ? end - begin : capacity;
    begin += compute_block(block, slots, slot_count, begin);
  }
}

static void elementwise(const void *arguments) {
  const ElementwiseTask *task = arguments;
  bool is_cheap = elementwise_traits(task->operation).cost == COST_CHEAP;
  cpu_parallel(task->count, is_cheap ? CHEAP_GRAIN : COSTLY_GRAIN, compute_positions, task);
}

tycho_status cpu_elementwise(Queue queue, const ElementwiseTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, elementwise, task, sizeof *task);
}
