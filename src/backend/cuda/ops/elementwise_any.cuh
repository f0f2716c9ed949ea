// Elementwise kernels for any dtypes and layouts, one for each working dtype and group of operations.
#ifndef TYCHO_BACKEND_CUDA_ELEMENTWISE_ANY_CUH
#define TYCHO_BACKEND_CUDA_ELEMENTWISE_ANY_CUH

#include "backend/cuda/ops/any_dtype.cuh"
#include "backend/cuda/ops/elementwise.cuh"
#include "backend/cuda/ops/evaluate.cuh"
#include "backend/cuda/ops/strided.cuh"

// The operations of one cost that have up to two operands, or three.
template <tycho_dtype WORKING, int ARITY_, ElementwiseCost COST>
struct AnyOperation {
  using Value = Stored<WORKING>;
  static constexpr int ARITY = ARITY_, SLOTS = 1 + ARITY, LANES = VECTOR_BYTES / sizeof(Value);

  // Positions for each thread. Each of them is one more copy of every formula.
  static constexpr int VECTOR_DEPTH = COST == COST_COSTLY && WORKING == TYCHO_FLOAT64 ? 1 : 2;
  static constexpr int ELEMENT_DEPTH = COST == COST_COSTLY || sizeof(Value) == 8 ? 2 : 4;

  // What can promote to the working dtype.
  struct Inputs {
    __host__ __device__ static constexpr bool has(tycho_dtype dtype) {
      if (dtype_is_float(WORKING) && !dtype_is_float(dtype)) return true;
      DtypeTraits from = dtype_traits(dtype), to = dtype_traits(WORKING);
      return from.kind <= to.kind && from.precision <= to.precision;
    }
  };

  struct Outputs {
    __host__ __device__ static constexpr bool has(tycho_dtype dtype) {
      return dtype == TYCHO_BOOL || ComputedIn<WORKING>::has(dtype);
    }
  };

  __host__ __device__ static constexpr bool includes(tycho_elementwise code) {
    ElementwiseTraits traits = elementwise_traits(code);
    return (traits.arity == 3) == (ARITY == 3) && traits.cost == COST;
  }

  tycho_elementwise code;
  SizedDtype types[SLOTS];
  Value numbers[SLOTS];

  explicit AnyOperation(const ElementwiseTask &task) : code(task.operation) {
    for (int slot = 0; slot < SLOTS; slot++) {
      types[slot] = SizedDtype::of(task.dtypes[slot]);
      numbers[slot] = from_scalar<Value>(task.numbers[slot]);
    }
  }
};

template <class Op, int LANES, int DEPTH>
__global__ void __launch_bounds__(THREADS)
    any_kernel(const __grid_constant__ StridedArrays<Op::SLOTS> arrays, const __grid_constant__ Op op) {
  using Value = typename Op::Value;
  char *at[Op::SLOTS][DEPTH];
  int present = arrays.locate(at);
  if (!present) return;
  AnyOperand<typename Op::Inputs, Value, LANES, DEPTH> loaded[Op::SLOTS];
#pragma unroll
  for (int slot = 1; slot < Op::SLOTS; slot++) {
    if (arrays.indexer.origins[slot])
      loaded[slot].load(at[slot], op.types[slot], LANES > 1 && arrays.repeats(slot));
  }
  Value operands[ELEMENTWISE_MAX_ARITY][DEPTH * LANES] = {}, results[DEPTH * LANES];
#pragma unroll
  for (int slot = 1; slot < Op::SLOTS; slot++) {
    if (arrays.indexer.origins[slot]) {
      loaded[slot].unpack(operands[slot - 1], op.types[slot].dtype, LANES > 1 && arrays.repeats(slot));
    } else {
      for (Value &operand : operands[slot - 1]) operand = op.numbers[slot];
    }
  }
  evaluate<Op>(op.code, results, operands);
  store_any<typename Op::Outputs, LANES>(at[0], present, op.types[0].dtype, results);
}

template <class Op, int LANES, int DEPTH>
tycho_status launch_any(Queue queue, const ElementwiseTask &task, const Layout *layouts) {
  StridedArrays<Op::SLOTS> arrays(layouts, LANES);
  return launch(queue, arrays.blocks(DEPTH), THREADS, any_kernel<Op, LANES, DEPTH>, arrays, Op(task));
}

// A pair of kernels. They are called through pointers, so that the code that divides a task is compiled once.
struct StridedLaunchers {
  int lanes;
  tycho_status (*by_vectors)(Queue, const ElementwiseTask &, const Layout *);
  tycho_status (*by_elements)(Queue, const ElementwiseTask &, const Layout *);
};

inline tycho_status compute_strided(Queue queue, const ElementwiseTask &task, StridedLaunchers launchers) {
  Layout layouts[ELEMENTWISE_SLOTS];
  elementwise_layouts(layouts, &task);
  return in_strided_parts(layouts, launchers.lanes, [&](const Layout *part, bool by_vectors) {
    return (by_vectors ? launchers.by_vectors : launchers.by_elements)(queue, task, part);
  });
}

template <int ARITY, ElementwiseCost COST>
tycho_status compute_any(Queue queue, const ElementwiseTask &task) {
  return with_working_dtype(dtype_working(task.dtype), [&](auto working) {
    using Op = AnyOperation<decltype(working)::value, ARITY, COST>;
    return compute_strided(
        queue, task,
        {Op::LANES, launch_any<Op, Op::LANES, Op::VECTOR_DEPTH>, launch_any<Op, 1, Op::ELEMENT_DEPTH>});
  });
}

#endif
