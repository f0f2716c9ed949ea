// Elementwise kernels for arrays of one dtype that is known at compile time.
#ifndef TYCHO_BACKEND_CUDA_ELEMENTWISE_TYPED_CUH
#define TYCHO_BACKEND_CUDA_ELEMENTWISE_TYPED_CUH

#include "backend/cuda/elements.cuh"
#include "backend/cuda/ops/elementwise.cuh"
#include "backend/cuda/ops/evaluate.cuh"
#include "backend/cuda/vectors.cuh"

// Operations of one form and cost share a kernel. A TEST has one operand and a COMPARISON two, and both give
// bool.
enum class Form { UNARY, BINARY, TERNARY, CHOICE, TEST, COMPARISON };

__host__ __device__ constexpr Form form_of(ElementwiseTraits traits) {
  if (rule_gives_bool(traits.rule)) return traits.arity == 1 ? Form::TEST : Form::COMPARISON;
  if (traits.rule == RULE_CHOICE) return Form::CHOICE;
  return traits.arity == 1 ? Form::UNARY : traits.arity == 2 ? Form::BINARY : Form::TERNARY;
}

template <tycho_dtype DTYPE_, Form FORM, ElementwiseCost COST>
struct TypedOperation {
  static constexpr bool GIVES_BOOL = FORM == Form::TEST || FORM == Form::COMPARISON;
  static constexpr tycho_dtype DTYPE = DTYPE_, OUT = GIVES_BOOL ? TYCHO_BOOL : DTYPE,
                               FIRST = FORM == Form::CHOICE ? TYCHO_BOOL : DTYPE;
  using Value = Working<DTYPE>;
  static constexpr int ARITY = FORM == Form::UNARY || FORM == Form::TEST          ? 1
                               : FORM == Form::BINARY || FORM == Form::COMPARISON ? 2
                                                                                  : 3;
  static constexpr int SLOTS = 1 + ARITY, LANES = VECTOR_BYTES / sizeof(Stored<DTYPE>);

  // The depth is the number of vectors that a thread loads before it computes the first. Plain streaming is
  // fastest with one, in large blocks. A second keeps bytes in flight where there are few for each position.
  static constexpr bool IS_COSTLY = COST == COST_COSTLY;
  static constexpr int DEPTH = ARITY == 1 || GIVES_BOOL || IS_COSTLY ? 2 : 1;
  static constexpr int WIDTH = IS_COSTLY ? 128 : LANES == VECTOR_BYTES ? 256 : 512;

  tycho_elementwise code;
  Value numbers[ARITY];

  explicit TypedOperation(const ElementwiseTask &task) : code(task.operation) {
    for (int i = 0; i < ARITY; i++) numbers[i] = from_scalar<Value>(task.numbers[1 + i]);
  }

  __host__ __device__ static constexpr bool includes(tycho_elementwise code) {
    return form_of(elementwise_traits(code)) == FORM && elementwise_traits(code).cost == COST;
  }

  __host__ __device__ static constexpr int element_size(int slot) {
    return slot == 0 ? sizeof(Stored<OUT>) : slot == 1 ? sizeof(Stored<FIRST>) : sizeof(Stored<DTYPE>);
  }
};

// How an operand reaches the lanes of one position.
enum class Source { NUMBER, ELEMENT, VECTOR };

// An operand on its way from memory. It stays in whole words, as taking them apart would wait for the load
// and hold up those behind it.
template <tycho_dtype DTYPE, int LANES>
struct TypedOperand {
  using T = Stored<DTYPE>;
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
    if constexpr (std::is_integral_v<T> && sizeof(T) < 4 && BYTES >= 4) {
      // Narrow integers hold any number that they meet, so the choice is made for whole words.
      constexpr Word ONES = sizeof(T) == 1 ? 0x01010101 : 0x00010001;
      Word same = ONES * static_cast<std::make_unsigned_t<T>>(
                             source == Source::ELEMENT ? element : static_cast<T>(number));
      Words chosen = words;
      for (Word &word : chosen.lanes) word = source == Source::VECTOR ? word : same;
      memcpy(lanes, &chosen, BYTES);
      for (int i = 0; i < LANES; i++) values[i] = static_cast<Value>(widened<DTYPE>(lanes[i]));
    } else {
      memcpy(lanes, &words, BYTES);
      Value same = source == Source::ELEMENT ? static_cast<Value>(widened<DTYPE>(element)) : number;
      for (int i = 0; i < LANES; i++)
        values[i] = source == Source::VECTOR ? static_cast<Value>(widened<DTYPE>(lanes[i])) : same;
    }
  }
};

// LANES contiguous elements of the output, and what they are computed from.
template <class Op, int LANES>
struct Piece {
  char *out = nullptr;  // while nothing is loaded
  TypedOperand<Op::FIRST, LANES> first;
  TypedOperand<Op::DTYPE, LANES> others[ELEMENTWISE_MAX_ARITY - 1];

  __device__ void load(char *const (&at)[Op::SLOTS], const Source (&sources)[Op::SLOTS]) {
    out = at[0];
    first.load(at[1], sources[1]);
    for (int slot = 2; slot < Op::SLOTS; slot++) others[slot - 2].load(at[slot], sources[slot]);
  }

  __device__ __forceinline__ void finish(const Op &op, const Source (&sources)[Op::SLOTS]) const {
    typename Op::Value operands[ELEMENTWISE_MAX_ARITY][LANES] = {}, results[LANES];
    first.unpack(operands[0], sources[1], op.numbers[0]);
    for (int i = 1; i < Op::ARITY; i++) others[i - 1].unpack(operands[i], sources[1 + i], op.numbers[i]);
    evaluate<Op>(op.code, results, operands);
    Vector<Stored<Op::OUT>, LANES> vector;
    for (int i = 0; i < LANES; i++) vector.lanes[i] = narrowed<Op::OUT>(results[i]);
    *reinterpret_cast<decltype(vector) *>(out) = vector;
  }
};

// Aligned row-major arrays of one shape.
template <class Op>
struct FlatArrays {
  char *data[Op::SLOTS];
  int64_t count;

  template <int LANES>
  __device__ void load(Piece<Op, LANES> &piece, int64_t position, const Source (&sources)[Op::SLOTS]) const {
    char *at[Op::SLOTS];
    for (int slot = 0; slot < Op::SLOTS; slot++)
      at[slot] = data[slot] + position * (LANES * Op::element_size(slot));
    piece.load(at, sources);
  }
};

// A block takes DEPTH * WIDTH vectors. The largest grid covers more than any memory holds.
template <class Op>
__global__ void __launch_bounds__(Op::WIDTH) flat_kernel(const FlatArrays<Op> arrays, const Op op) {
  Source sources[Op::SLOTS];
  for (int slot = 0; slot < Op::SLOTS; slot++)
    sources[slot] = Op::ARITY == 1 || arrays.data[slot] ? Source::VECTOR : Source::NUMBER;
  int64_t vectors = static_cast<uint64_t>(arrays.count) / Op::LANES;
  if (int64_t leftover = vectors * Op::LANES + threadIdx.x; blockIdx.x == 0 && leftover < arrays.count) {
    Piece<Op, 1> piece;
    arrays.load(piece, leftover, sources);
    piece.finish(op, sources);
  }
  int64_t start = int64_t{blockIdx.x} * (Op::DEPTH * Op::WIDTH) + threadIdx.x;
  Piece<Op, Op::LANES> pieces[Op::DEPTH];
#pragma unroll
  for (int i = 0; i < Op::DEPTH; i++) {
    if (start + i * Op::WIDTH < vectors) arrays.load(pieces[i], start + i * Op::WIDTH, sources);
  }
  // As a loop, it has one copy of the costly formulas.
  constexpr int UNROLLED = Op::IS_COSTLY ? 1 : Op::DEPTH;
#pragma unroll UNROLLED
  for (int i = 0; i < Op::DEPTH; i++) {
    if (start + i * Op::WIDTH < vectors) pieces->finish(op, sources);
    for (int next = 1; next < Op::DEPTH; next++) pieces[next - 1] = pieces[next];
  }
}

// Launches the flat kernel if it fits the task, and calls `otherwise` if not.
template <class Op>
tycho_status compute_flat(Queue queue, const ElementwiseTask &task,
                          tycho_status (*otherwise)(Queue, const ElementwiseTask &)) {
  FlatArrays<Op> arrays = {{}, task.count};
  uintptr_t misalignment = 0;
  for (int slot = 0; slot < Op::SLOTS; slot++) {
    arrays.data[slot] = task.data[slot];
    misalignment |= reinterpret_cast<uintptr_t>(task.data[slot]) & (Op::LANES * Op::element_size(slot) - 1);
  }
  if (!task.flat || misalignment) return otherwise(queue, task);
  auto blocks = static_cast<unsigned>(divide_up(task.count, Op::LANES * Op::DEPTH * Op::WIDTH));
  return launch(queue, blocks, Op::WIDTH, flat_kernel<Op>, arrays, Op(task));
}

#endif
