// Elementwise operations. The loops see only neighbours of a working dtype, so that they vectorise. Any other
// run passes through a buffer.
#include <tgmath.h>

#include "backend/cpu/cpu.h"
#include "backend/cpu/ops/runs.h"
#include "backend/cpu/runtime/parallel.h"
#include "base/element.h"

typedef void Loops(tycho_elementwise operation, char *const at[ELEMENTWISE_SLOTS], int64_t length);

// A NaN loses its payload, since LuaJIT takes some payloads for pointers.
#define STORED(x) ((x) == (x) ? (x) : _Generic((x), float : NAN, double : NAN, default : (x)))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists
#define LOOP(Result, First, formula)                           \
  for (int64_t i = 0; i < length; i++) {                       \
    Value a = ((const First *)first)[i];                       \
    __attribute__((unused)) Value b = second[i], c = third[i]; \
    Result result = (Result)(formula);                         \
    ((Result *)out)[i] = STORED(result);                       \
  }

#define COMPUTE(name, arity, formula)                          \
  case TYCHO_ELEMENTWISE_##name:                               \
    if (TYCHO_ELEMENTWISE_##name == TYCHO_ELEMENTWISE_WHERE) { \
      LOOP(Value, uint8_t, formula)                            \
    } else {                                                   \
      LOOP(Value, Value, formula)                              \
    }                                                          \
    break;

#define COMPARE(name, arity, formula) \
  case TYCHO_ELEMENTWISE_##name:      \
    LOOP(uint8_t, Value, formula) break;

#define DEFINE_LOOPS(name, Type, FOR_EACH_ARITHMETIC)                                                \
  static void name(tycho_elementwise operation, char *const at[ELEMENTWISE_SLOTS], int64_t length) { \
    typedef Type Value;                                                                              \
    void *out = at[0];                                                                               \
    const void *first = at[1];                                                                       \
    const Value *second = (const Value *)at[2], *third = (const Value *)at[3];                       \
    switch (operation) {                                                                             \
      FOR_EACH_ARITHMETIC(COMPUTE)                                                                   \
      FOR_EACH_SELECTION(COMPUTE)                                                                    \
      FOR_EACH_COMPARISON(COMPARE)                                                                   \
      default: break;                                                                                \
    }                                                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define NO_ARITHMETIC(X)

DEFINE_LOOPS(float64_loops, double, FOR_EACH_FLOAT_FORMULA)
DEFINE_LOOPS(float32_loops, float, FOR_EACH_FLOAT_FORMULA)
DEFINE_LOOPS(int32_loops, int32_t, FOR_EACH_INTEGER_FORMULA)
DEFINE_LOOPS(int64_loops, int64_t, FOR_EACH_INTEGER_FORMULA)
DEFINE_LOOPS(uint64_loops, uint64_t, NO_ARITHMETIC)

static Loops *const LOOPS[] = {
    [TYCHO_FLOAT64] = float64_loops, [TYCHO_FLOAT32] = float32_loops, [TYCHO_INT32] = int32_loops,
    [TYCHO_INT64] = int64_loops,     [TYCHO_UINT64] = uint64_loops,
};

// One that has loops, and holds every value of `dtype`.
static tycho_dtype working_dtype(tycho_dtype dtype) {
  if (dtype == TYCHO_FLOAT64 || dtype == TYCHO_INT32 || dtype == TYCHO_UINT64) return dtype;
  return tycho_dtype_is_float(dtype) ? TYCHO_FLOAT32 : TYCHO_INT64;
}

// One slot of a task, and the buffer in which the loops see it where they cannot see the array itself.
typedef struct Slot {
  const Layout *layout;
  Run buffer;
  bool is_direct;
  _Alignas(uint64_t) char bytes[RUN_CAPACITY * sizeof(uint64_t)];
} Slot;

static void open_slot(Slot *slot, const Layout *layout, tycho_scalar number, tycho_dtype dtype) {
  int last = layout->shape.rank - 1;
  int64_t row = layout->shape.dims[last];
  slot->layout = layout;
  slot->buffer = (Run){slot->bytes, dtype, dtype_size(dtype), row < RUN_CAPACITY ? row : RUN_CAPACITY};
  slot->is_direct = layout->data && layout->dtype == dtype && layout->strides[last] == 1;
  if (layout->data) return;
  _Alignas(uint64_t) char element[sizeof(uint64_t)];
  element_store(element, dtype, number);
  run_copy(slot->buffer, (Run){.data = element, .stride = 0});
}

// Where the loops find `length` elements of an operand.
static char *read_slot(Slot *slot, int64_t position, int64_t length) {
  if (slot->is_direct) return layout_address(slot->layout, position);
  slot->buffer.length = length;
  if (slot->layout->data) run_convert(slot->buffer, run_at(slot->layout, position, length));
  return slot->bytes;
}

static void compute_positions(const void *context, int64_t begin, int64_t end) {
  const ElementwiseTask *task = context;
  tycho_dtype working = working_dtype(task->dtype);
  Layout layouts[ELEMENTWISE_SLOTS];
  elementwise_layouts(layouts, task);
  Slot slots[ELEMENTWISE_SLOTS], *out = &slots[0];
  for (int i = 0; i < ELEMENTWISE_SLOTS; i++)
    open_slot(&slots[i], &layouts[i], task->numbers[i], elementwise_dtype(task->operation, working, i));
  for (int64_t position = begin; position < end;) {
    Run dst = run_before(layouts, position, end);
    char *at[ELEMENTWISE_SLOTS] = {out->is_direct ? dst.data : out->bytes};
    for (int i = 1; i < ELEMENTWISE_SLOTS; i++) at[i] = read_slot(&slots[i], position, dst.length);
    LOOPS[working](task->operation, at, dst.length);
    out->buffer.length = dst.length;
    if (!out->is_direct) run_convert(dst, out->buffer);
    position += dst.length;
  }
}

static void elementwise(const void *arguments) {
  const ElementwiseTask *task = arguments;
  cpu_parallel(task->count, RUN_GRAIN, compute_positions, task);
}

tycho_status cpu_elementwise(Queue queue, const ElementwiseTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, elementwise, task, sizeof *task);
}
