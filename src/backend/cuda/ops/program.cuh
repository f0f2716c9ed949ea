// The vocabulary of the source that program_source.c prints.
//
// Each node is narrowed to its dtype as if it were stored, and widened where it is used. For float32 that is
// the select which drops a NaN's payload, and it also keeps the compiler from contracting two steps into an
// FMA.
#ifndef TYCHO_BACKEND_CUDA_PROGRAM_CUH
#define TYCHO_BACKEND_CUDA_PROGRAM_CUH

#include "backend/cuda/elements.cuh"
#include "backend/cuda/ops/divisor.h"
#include "backend/cuda/ops/evaluate.cuh"
#include "backend/cuda/ops/program.h"
#include "backend/cuda/runtime/chain.cuh"
#include "backend/cuda/vectors.cuh"

template <class To, class From>
__device__ __forceinline__ To with_bits_of(const From &from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// A row-major position, with the divisors of RANK axes.
template <class Index, int RANK>
struct Place {
  const uint64_t *divisors;
  Index position;

  // `array` is the array's words. `lane` counts on from the position.
  template <class T, ArrayAccess ACCESS>
  __device__ __forceinline__ T *address(const uint64_t *array, int lane = 0) const {
    Index rest = position + lane;
    uint64_t at = array[0] + (ACCESS == ACCESS_FLAT ? rest * sizeof(T) : 0);
#pragma unroll
    for (int back = 0; ACCESS != ACCESS_FLAT && back < RANK; back++)
      at += (back == RANK - 1 ? rest : peel(rest, back)) * array[1 + back];
    return static_cast<T *>(__cvta_global_to_generic(at));
  }

  __device__ __forceinline__ Index peel(Index &rest, int back) const {
    uint64_t magic = divisors[2 * back + 1];
    Divisor axis = {static_cast<int64_t>(divisors[2 * back]), static_cast<uint32_t>(magic),
                    static_cast<uint32_t>(magic >> 32)};
    if constexpr (sizeof(Index) == 4) {
      return axis.peel(rest);
    } else {
      Index coordinate = rest % axis.dim;
      rest /= axis.dim;
      return coordinate;
    }
  }
};

// What holds a vector in as few registers as possible.
template <class T, int N>
using Words =
    std::conditional_t<N * sizeof(T) % 4 == 0, Vector<uint32_t, (N * sizeof(T) + 3) / 4>, Vector<T, N>>;

// A node at N positions.
template <tycho_dtype DTYPE, int N>
struct Values {
  Vector<Stored<DTYPE>, N> vector;

  __device__ __forceinline__ Working<DTYPE> operator[](int lane) const {
    if constexpr (DTYPE == TYCHO_BFLOAT16 && N > 1) {
      uint32_t pair = with_bits_of<Words<Stored<DTYPE>, N>>(vector).lanes[lane / 2];
      return __uint_as_float(lane % 2 ? pair & 0xFFFF0000 : pair << 16);
    } else {
      return widened<DTYPE>(vector.lanes[lane]);
    }
  }
};

template <tycho_dtype DTYPE>
struct Number {
  Working<DTYPE> value;

  __device__ __forceinline__ static Number from(uint64_t word) {
    return with_bits_of<Number>(word);
  }
};

constexpr bool is_vector(ArrayAccess access) {
  return access == ACCESS_FLAT || access == ACCESS_ROWS;
}

// An input on its way from memory. It stays as it was loaded, since taking it apart would wait for the load.
template <tycho_dtype DTYPE, ArrayAccess ACCESS, int N>
struct Input {
  using T = Stored<DTYPE>;
  using Loaded = std::conditional_t<is_vector(ACCESS), Words<T, N>, T>;
  static constexpr int LOADS = ACCESS == ACCESS_SCATTERED ? N : 1;
  Loaded loaded[LOADS];

  template <class Place>
  __device__ __forceinline__ void load(const uint64_t *array, Place place) {
#pragma unroll
    for (int i = 0; i < LOADS; i++)
      loaded[i] = *reinterpret_cast<const Loaded *>(place.template address<T, ACCESS>(array, i));
  }

  __device__ __forceinline__ Values<DTYPE, N> values() const {
    Values<DTYPE, N> result;
    if constexpr (is_vector(ACCESS)) {
      memcpy(&result, loaded, sizeof result);
    } else {
#pragma unroll
      for (int i = 0; i < N; i++) result.vector.lanes[i] = loaded[i % LOADS];
    }
    return result;
  }
};

template <ArrayAccess ACCESS, class Place, tycho_dtype DTYPE, int N>
__device__ __forceinline__ void store(const uint64_t *array, Place place, const Values<DTYPE, N> &values) {
  using T = Stored<DTYPE>;
  if constexpr (is_vector(ACCESS)) {
    *reinterpret_cast<Words<T, N> *>(place.template address<T, ACCESS>(array)) =
        with_bits_of<Words<T, N>>(values);
  } else {
#pragma unroll
    for (int i = 0; i < N; i++) *place.template address<T, ACCESS>(array, i) = values.vector.lanes[i];
  }
}

// `from` is a node, or an array of a working type. One instruction rounds two values of a half type.
template <tycho_dtype DTYPE, int N, class From>
__device__ __forceinline__ Values<DTYPE, N> converted(const From &from) {
  Values<DTYPE, N> result;
  if constexpr (is_half(DTYPE) && N > 1) {
#pragma unroll
    for (int i = 0; i < N; i += 2) {
      float low = for_narrowing(from[i]), high = for_narrowing(from[i + 1]);
      uint32_t pair = DTYPE == TYCHO_FLOAT16 ? with_bits_of<uint32_t>(__floats2half2_rn(low, high))
                                             : with_bits_of<uint32_t>(__floats2bfloat162_rn(low, high));
      memcpy(&result.vector.lanes[i], &pair, sizeof pair);
    }
  } else {
#pragma unroll
    for (int i = 0; i < N; i++) result.vector.lanes[i] = narrowed<DTYPE>(from[i]);
  }
  return result;
}

template <tycho_elementwise OPERATION>
struct Only {
  static constexpr bool includes(tycho_elementwise operation) {
    return operation == OPERATION;
  }
};

// The compiler folds the hardware's approximate functions of a constant, such as a comparison that always
// holds, into their exact values. It cannot know that a grid has one layer.
template <class Value>
__device__ __forceinline__ Value opaque(Value value) {
  using Word = std::conditional_t<sizeof(Value) == 4, uint32_t, uint64_t>;
  return with_bits_of<Value>(with_bits_of<Word>(value) ^ blockIdx.z);
}

template <tycho_elementwise OPERATION, class Value, tycho_dtype DTYPE, int N>
__device__ __forceinline__ Value operand(const Values<DTYPE, N> &values, int lane) {
  constexpr bool APPROXIMATES =
      elementwise_traits(OPERATION).cost == COST_COSTLY || OPERATION == TYCHO_ELEMENTWISE_RSQRT;
  auto value = static_cast<Value>(values[lane]);
  return APPROXIMATES ? opaque(value) : value;
}

template <tycho_elementwise OPERATION, class Value, tycho_dtype DTYPE>
__device__ __forceinline__ Value operand(Number<DTYPE> number, int) {
  return static_cast<Value>(number.value);
}

template <tycho_elementwise OPERATION, class Value>
__device__ __forceinline__ Value formula(Value a, Value b = 0, Value c = 0) {
  Value result[1];
  evaluate<Only<OPERATION>>(OPERATION, result, {{a}, {b}, {c}});
  return result[0];
}

template <tycho_elementwise OPERATION, tycho_dtype PROMOTED, tycho_dtype DTYPE, int N, class... Operands>
__device__ __forceinline__ Values<DTYPE, N> apply(const Operands &...operands) {
  using Value = Working<PROMOTED>;
  Value results[N];
#pragma unroll
  for (int i = 0; i < N; i++)
    results[i] = formula<OPERATION, Value>(operand<OPERATION, Value>(operands, i)...);
  return converted<DTYPE, N>(results);
}

// A program as the source of a kernel's input: see sources.cuh.
template <class Program>
struct Computed : Program {
  static constexpr bool IS_COMPUTED = true;
  static constexpr int PACK_BYTES = sizeof(typename Program::template Inputs<Program::LANES>);

  __device__ __forceinline__ void enter() const {
    if (Program::IS_CHAINED) enter_chain({LINK_OVERLAPS, true});
  }

  // The inputs of as many packs are in flight together as fit into a budget of registers.
  template <class T, int N, int COUNT, class Present>
  __device__ __forceinline__ void read(Vector<T, N> (&packs)[COUNT], const Vector<T, N> *first, int64_t jump,
                                       Present is_present, T padding) const {
    using Inputs = typename Program::template Inputs<N>;
    constexpr int BUDGET_BYTES = 128, TOGETHER = std::clamp<int>(BUDGET_BYTES / sizeof(Inputs), 1, COUNT);
    uint64_t start =
        (reinterpret_cast<uint64_t>(first) - reinterpret_cast<uint64_t>(CONSUMED_ORIGIN)) / sizeof(T);
    Inputs inputs[TOGETHER] = {};
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
#pragma unroll
      for (int k = i; i % TOGETHER == 0 && k < i + TOGETHER && k < COUNT; k++) {
        if (is_present(k)) Program::load(inputs[k - i], start + k * jump * N);
      }
      auto words = with_bits_of<Words<T, N>>(load_or(first, false, padding));
      if (is_present(i))
        words = with_bits_of<Words<T, N>>(Program::evaluate(inputs[i % TOGETHER], start + i * jump * N));
      packs[i] = with_bits_of<Vector<T, N>>(words);
    }
  }
};

#endif
