// Elementwise operations. Operations of one form share their kernels and branch once for each vector, which
// costs nothing beside the memory traffic and keeps the build short.
#include <algorithm>

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"
#include "base/element.h"

namespace {

// A depth is the number of positions that a thread loads before it computes the first. Plain streaming is
// fastest with one, in large blocks. A second keeps bytes in flight during a long formula or index
// arithmetic.
template <class Op>
constexpr int FLAT_DEPTH = Op::ARITY == 1 ? 2 : 1;
constexpr int STRIDED_DEPTH = 2, FLAT_THREADS = 512;

using Flag = uint8_t;  // a bool in memory, where any byte but 0 is true
using Layouts = Layout[ELEMENTWISE_SLOTS];

// What arithmetic on an element of type T runs in.
template <class T>
using Working = std::conditional_t<std::is_integral_v<T>, T, Wide<T>>;

template <class Value>
__host__ __device__ Value from_scalar(tycho_scalar scalar) {
  return std::is_integral_v<Value> ? static_cast<Value>(scalar.as.i)
                                   : static_cast<Value>(scalar_to_double(scalar));
}

template <class T, class Value>
__device__ T stored(Value value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(value);
  } else {
    return from_wide<T>(value);
  }
}

// Applies the operation to each lane. Only the operations that `Form` includes are compiled.
template <class Form, class Result, class Value, int LANES>
__device__ void evaluate(tycho_elementwise operation, Result (&results)[LANES],
                         const Value (&operands)[ELEMENTWISE_MAX_ARITY][LANES]) {
#define EVALUATE(name, arity, formula)                                                     \
  if constexpr (Form::includes(TYCHO_ELEMENTWISE_##name, arity)) {                         \
    if (operation == TYCHO_ELEMENTWISE_##name) {                                           \
      _Pragma("unroll") for (int i = 0; i < LANES; i++) {                                  \
        [[maybe_unused]] Value a = operands[0][i], b = operands[1][i], c = operands[2][i]; \
        results[i] = static_cast<Result>(formula);                                         \
      }                                                                                    \
      return;                                                                              \
    }                                                                                      \
  }
  if constexpr (std::is_integral_v<Value>) {
    FOR_EACH_INTEGER_FORMULA(EVALUATE)
  } else {
    FOR_EACH_FLOAT_FORMULA(EVALUATE)
  }
  FOR_EACH_SELECTION(EVALUATE)
  FOR_EACH_COMPARISON(EVALUATE)
#undef EVALUATE
  __builtin_unreachable();
}

// An operation on elements of type T. The types of its output and first operand, with its arity, are its
// form.
template <class T_, int ARITY_, class Out_ = T_, class First_ = T_>
struct Operation {
  using T = T_;
  using Out = Out_;
  using First = First_;
  using Value = Working<T>;
  static constexpr int ARITY = ARITY_, SLOTS = 1 + ARITY, LANES = VECTOR_BYTES / sizeof(T);

  tycho_elementwise code;
  Value numbers[ARITY];

  explicit Operation(const ElementwiseTask &task) : code(task.operation) {
    for (int i = 0; i < ARITY; i++) numbers[i] = from_scalar<Value>(task.numbers[1 + i]);
  }

  __host__ __device__ static constexpr bool includes(tycho_elementwise code, int arity) {
    return arity == ARITY && IS_LISTED(code, FOR_EACH_COMPARISON) == std::is_same_v<Out, Flag> &&
           (code == TYCHO_ELEMENTWISE_WHERE) == std::is_same_v<First, Flag>;
  }

  __host__ __device__ static constexpr int element_size(int slot) {
    return slot == 0 ? sizeof(Out) : slot == 1 ? sizeof(First) : sizeof(T);
  }
};

// How an operand reaches the lanes of one position.
enum class Source { NUMBER, ELEMENT, VECTOR };

// An operand on its way from memory. It stays in whole words, as taking them apart would wait for the load
// and hold up those behind it.
template <class T, int LANES>
struct Loaded {
  static constexpr int BYTES = LANES * sizeof(T);
  using Word = std::conditional_t<BYTES == 1, uint8_t, std::conditional_t<BYTES == 2, uint16_t, uint32_t>>;
  using Words = Vector<Word, BYTES / sizeof(Word)>;
  Words words = {};
  T element = {};

  __device__ void load(const char *address, Source source) {
    if (source == Source::VECTOR) words = *reinterpret_cast<const Words *>(address);
    if (source == Source::ELEMENT) element = *reinterpret_cast<const T *>(address);
  }

  template <class Value>
  __device__ void unpack(Value (&values)[LANES], Source source, Value number) const {
    T lanes[LANES];
    memcpy(lanes, &words, BYTES);
    Value same = source == Source::ELEMENT ? static_cast<Value>(element) : number;
    for (int i = 0; i < LANES; i++)
      values[i] = source == Source::VECTOR ? static_cast<Value>(lanes[i]) : same;
  }
};

// LANES neighbours of the output, and what they are computed from.
template <class Op, int LANES>
struct Piece {
  char *out = nullptr;
  Loaded<typename Op::First, LANES> first;
  Loaded<typename Op::T, LANES> others[ELEMENTWISE_MAX_ARITY - 1];

  template <class Arrays>
  __device__ void load(const Arrays &arrays, int64_t position) {
    char *at[Op::SLOTS];
    arrays.template locate<LANES>(at, position);
    out = at[0];
    first.load(at[1], arrays.template source<LANES>(1));
    for (int slot = 2; slot < Op::SLOTS; slot++)
      others[slot - 2].load(at[slot], arrays.template source<LANES>(slot));
  }

  template <class Arrays>
  __device__ void finish(const Arrays &arrays, const Op &op) const {
    using Out = typename Op::Out;
    typename Op::Value operands[ELEMENTWISE_MAX_ARITY][LANES] = {};
    first.unpack(operands[0], arrays.template source<LANES>(1), op.numbers[0]);
    for (int i = 1; i < Op::ARITY; i++)
      others[i - 1].unpack(operands[i], arrays.template source<LANES>(1 + i), op.numbers[i]);
    Working<Out> results[LANES];
    evaluate<Op>(op.code, results, operands);
    Vector<Out, LANES> vector;
    for (int i = 0; i < LANES; i++) vector.lanes[i] = stored<Out>(results[i]);
    *reinterpret_cast<Vector<Out, LANES> *>(out) = vector;
  }
};

// A block of WIDTH threads takes DEPTH * WIDTH of the positions. The largest grid covers more than any memory
// holds.
template <int LANES, int DEPTH, int WIDTH, class Op, class Arrays>
__device__ void compute_block(const Arrays &arrays, const Op &op, int64_t positions) {
  int64_t start = int64_t{blockIdx.x} * (DEPTH * WIDTH) + threadIdx.x;
  Piece<Op, LANES> pieces[DEPTH];
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    if (start + i * WIDTH < positions) pieces[i].load(arrays, start + i * WIDTH);
  }
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    if (start + i * WIDTH < positions) pieces[i].finish(arrays, op);
  }
}

// Aligned row-major arrays of one shape.
template <class Op>
struct FlatArrays {
  char *data[Op::SLOTS];
  int64_t count;

  template <int LANES>
  __device__ void locate(char *(&at)[Op::SLOTS], int64_t position) const {
    for (int slot = 0; slot < Op::SLOTS; slot++)
      at[slot] = data[slot] + position * (LANES * Op::element_size(slot));
  }

  template <int>
  __device__ Source source(int slot) const {
    return data[slot] ? Source::VECTOR : Source::NUMBER;
  }
};

template <class Op>
__global__ void __launch_bounds__(FLAT_THREADS) flat_kernel(const FlatArrays<Op> arrays, const Op op) {
  int64_t vectors = static_cast<uint64_t>(arrays.count) / Op::LANES;
  compute_block<Op::LANES, FLAT_DEPTH<Op>, FLAT_THREADS>(arrays, op, vectors);
  int64_t leftover = vectors * Op::LANES + threadIdx.x;
  if (blockIdx.x > 0 || leftover >= arrays.count) return;
  Piece<Op, 1> piece;
  piece.load(arrays, leftover);
  piece.finish(arrays, op);
}

// Any layouts with fewer than 2^31 positions. Leaving out Indexer's 64-bit division halves the registers.
template <int SLOTS>
struct StridedArrays {
  Indexer<SLOTS> indexer;

  // Inlined into every launcher, it would double the time of the build.
  __attribute__((noinline)) StridedArrays(const Layouts &layouts, int lanes) : indexer(layouts, lanes) {}

  template <int>
  __device__ void locate(char *(&at)[SLOTS], int64_t position) const {
    auto left = static_cast<uint32_t>(position);
    for (int slot = 0; slot < SLOTS; slot++) at[slot] = indexer.origins[slot];
#pragma unroll 1
    for (int back = 0; back < indexer.rank; back++) {
      const auto &axis = indexer.axes[back];
      uint32_t index = axis.peel(left);
      for (int slot = 0; slot < SLOTS; slot++) at[slot] += index * axis.steps[slot];
    }
  }

  template <int LANES>
  __device__ Source source(int slot) const {
    if (!indexer.origins[slot]) return Source::NUMBER;
    return LANES > 1 && indexer.axes[0].steps[slot] == 0 ? Source::ELEMENT : Source::VECTOR;
  }
};

template <class Op, int LANES>
__global__ void __launch_bounds__(THREADS)
    strided_kernel(const __grid_constant__ StridedArrays<Op::SLOTS> arrays, const Op op) {
  compute_block<LANES, STRIDED_DEPTH, THREADS>(arrays, op, arrays.indexer.count);
}

template <class Op, int LANES>
tycho_status launch_strided(Queue queue, const ElementwiseTask &task, const Layouts &layouts) {
  StridedArrays<Op::SLOTS> arrays(layouts, LANES);
  auto blocks = static_cast<unsigned>(divide_up(arrays.indexer.count, STRIDED_DEPTH * THREADS));
  return launch(queue, blocks, THREADS, strided_kernel<Op, LANES>, arrays, Op(task));
}

struct Launchers {
  int lanes;
  tycho_status (*by_vectors)(Queue, const ElementwiseTask &, const Layouts &);
  tycho_status (*by_elements)(Queue, const ElementwiseTask &, const Layouts &);
};

tycho_status compute_part(Queue queue, const ElementwiseTask &task, const Layouts &layouts,
                          Launchers launchers);

tycho_status compute_in_two(Queue queue, const ElementwiseTask &task, const Layouts &layouts,
                            Launchers launchers, int axis, int64_t cut) {
  Layouts before, after;
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    before[slot] = after[slot] = layouts[slot];
    layout_narrow(&before[slot], axis, 0, cut);
    layout_narrow(&after[slot], axis, cut, layouts->shape.dims[axis] - cut);
  }
  TRY(compute_part(queue, task, before, launchers));
  return compute_part(queue, task, after, launchers);
}

// Unlike `with_lanes`, it goes by vectors also where an operand repeats along the row.
tycho_status compute_part(Queue queue, const ElementwiseTask &task, const Layouts &layouts,
                          Launchers launchers) {
  const int64_t *dims = layouts->shape.dims;
  int last = layouts->shape.rank - 1;
  int64_t count = layout_count(layouts), tail = dims[last] % launchers.lanes;
  if (count > INT32_MAX) {
    int longest = static_cast<int>(std::max_element(dims, dims + last + 1) - dims);
    int64_t power_of_two = int64_t{1} << (63 - __builtin_clzll(dims[longest] - 1));  // keeps the alignment
    return compute_in_two(queue, task, layouts, launchers, longest, power_of_two);
  }
  bool has_vectors = dims[last] > tail;
  for (const Layout &layout : layouts)
    has_vectors = has_vectors && (layout.strides[last] == 0 || allows_lanes(layout, launchers.lanes));
  if (has_vectors && !tail) return launchers.by_vectors(queue, task, layouts);
  if (has_vectors && count >= WORTH_TWO_LAUNCHES)
    return compute_in_two(queue, task, layouts, launchers, last, dims[last] - tail);
  return launchers.by_elements(queue, task, layouts);
}

__attribute__((noinline)) tycho_status compute_strided(Queue queue, const ElementwiseTask &task,
                                                       Launchers launchers) {
  Layouts layouts;
  elementwise_layouts(layouts, &task);
  return compute_part(queue, task, layouts, launchers);
}

template <class Op>
tycho_status compute(Queue queue, const ElementwiseTask &task) {
  FlatArrays<Op> arrays = {{}, task.count};
  uintptr_t misalignment = 0;
  for (int slot = 0; slot < Op::SLOTS; slot++) {
    arrays.data[slot] = task.data[slot];
    misalignment |= reinterpret_cast<uintptr_t>(task.data[slot]) & (Op::LANES * Op::element_size(slot) - 1);
  }
  if (!task.flat || misalignment)
    return compute_strided(queue, task, {Op::LANES, launch_strided<Op, Op::LANES>, launch_strided<Op, 1>});
  auto blocks = static_cast<unsigned>(divide_up(task.count, Op::LANES * FLAT_DEPTH<Op> * FLAT_THREADS));
  return launch(queue, blocks, FLAT_THREADS, flat_kernel<Op>, arrays, Op(task));
}

template <class T>
tycho_status compute_as(Queue queue, const ElementwiseTask &task) {
  if (IS_LISTED(task.operation, FOR_EACH_COMPARISON)) return compute<Operation<T, 2, Flag>>(queue, task);
  if (task.operation == TYCHO_ELEMENTWISE_WHERE) return compute<Operation<T, 3, T, Flag>>(queue, task);
  switch (formula_arity(task.operation)) {
    case 1: return compute<Operation<T, 1>>(queue, task);
    case 2: return compute<Operation<T, 2>>(queue, task);
    default: return compute<Operation<T, 3>>(queue, task);
  }
}

// Selections and comparisons in the dtypes that have no arithmetic. `Value` holds any of their elements.
template <class Value>
struct AnyDtype {
  tycho_elementwise code;
  tycho_dtype dtypes[ELEMENTWISE_SLOTS];
  tycho_scalar numbers[ELEMENTWISE_SLOTS];

  __host__ __device__ static constexpr bool includes(tycho_elementwise code, int) {
    return !IS_LISTED(code, FOR_EACH_FLOAT_FORMULA);
  }

  __device__ void operator()(char *const (&at)[ELEMENTWISE_SLOTS], int64_t) const {
    Value operands[ELEMENTWISE_MAX_ARITY][1], result[1];
    for (int slot = 1; slot < ELEMENTWISE_SLOTS; slot++)
      operands[slot - 1][0] =
          from_scalar<Value>(at[slot] ? element_load(at[slot], dtypes[slot]) : numbers[slot]);
    evaluate<AnyDtype>(code, result, operands);
    element_store(at[0], dtypes[0],
                  std::is_integral_v<Value> ? scalar_unsigned(*result) : scalar_float(*result));
  }
};

template <class Value>
__attribute__((noinline)) tycho_status compute_any(Queue queue, const ElementwiseTask &task) {
  Layouts layouts;
  elementwise_layouts(layouts, &task);
  AnyDtype<Value> visitor = {task.operation, {}, {}};
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    visitor.dtypes[slot] = layouts[slot].dtype;
    visitor.numbers[slot] = task.numbers[slot];
  }
  return visit(queue, layouts, 1, visitor);
}

}  // namespace

tycho_status cuda_elementwise(Queue queue, const ElementwiseTask *task, void *workspace, IndexFault *fault) {
  switch (task->dtype) {
    case TYCHO_FLOAT64: return compute_as<double>(queue, *task);
    case TYCHO_FLOAT32: return compute_as<float>(queue, *task);
    case TYCHO_FLOAT16: return compute_as<__half>(queue, *task);
    case TYCHO_BFLOAT16: return compute_as<__nv_bfloat16>(queue, *task);
    case TYCHO_INT32: return compute_as<int32_t>(queue, *task);
    case TYCHO_INT64: return compute_as<int64_t>(queue, *task);
    case TYCHO_UINT64: return compute_any<uint64_t>(queue, *task);
    default: return compute_any<double>(queue, *task);
  }
}
