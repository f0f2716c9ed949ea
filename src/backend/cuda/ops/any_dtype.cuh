// Loads and stores whose dtype is known only at run time, so that no kernel is needed for each pair of
// dtypes.
//
// A thread has DEPTH positions of LANES contiguous elements. It branches once for all of them: on the
// element's size to load, and later on the dtype to convert, so that the loads of all operands are in flight
// together.
#ifndef TYCHO_BACKEND_CUDA_ANY_DTYPE_CUH
#define TYCHO_BACKEND_CUDA_ANY_DTYPE_CUH

#include "backend/cuda/elements.cuh"
#include "backend/cuda/vectors.cuh"

// A dtype with its size, which the host looks up.
struct SizedDtype {
  tycho_dtype dtype;
  int size;

  static SizedDtype of(tycho_dtype dtype) {
    return {dtype, static_cast<int>(dtype_size(dtype))};
  }
};

// The dtypes that are computed in `WORKING`.
template <tycho_dtype WORKING>
struct ComputedIn {
  __host__ __device__ static constexpr bool has(tycho_dtype dtype) {
    return dtype_working(dtype) == WORKING;
  }
};

// Calls `body` on the host with a std::integral_constant of a working dtype.
template <class Body>
tycho_status with_working_dtype(tycho_dtype working, Body body) {
  switch (working) {
    case TYCHO_FLOAT64: return body(std::integral_constant<tycho_dtype, TYCHO_FLOAT64>{});
    case TYCHO_FLOAT32: return body(std::integral_constant<tycho_dtype, TYCHO_FLOAT32>{});
    case TYCHO_INT32: return body(std::integral_constant<tycho_dtype, TYCHO_INT32>{});
    case TYCHO_INT64: return body(std::integral_constant<tycho_dtype, TYCHO_INT64>{});
    default: return body(std::integral_constant<tycho_dtype, TYCHO_UINT64>{});
  }
}

// An operand on its way from memory to values of type Value. Its dtype is one that `Set::has`.
template <class Set, class Value, int LANES, int DEPTH>
class AnyOperand {
 public:
  // If it `repeats`, each address has one element for all lanes.
  __device__ void load(char *const (&at)[DEPTH], SizedDtype type, bool repeats) {
    if constexpr (sizeof(Value) == 4 && Set::has(TYCHO_INT64)) {
      if (type.size == 8) return load_long_integers(at, type.dtype, repeats);
    }
    switch (repeats ? type.size : type.size * LANES) {
      case 1: return load_as<uint8_t, 1>(at);
      case 2: return load_as<uint16_t, 1>(at);
      case 4: return load_as<uint32_t, 1>(at);
      case 8: return load_as<uint32_t, 2>(at);
      default: return load_as<uint32_t, 4>(at);
    }
  }

  __device__ void unpack(Value (&values)[DEPTH * LANES], tycho_dtype dtype, bool repeats) const {
    with_dtype_of<Set>(dtype, [&](auto constant) {
      constexpr tycho_dtype GIVEN = decltype(constant)::value;
      constexpr tycho_dtype HELD = sizeof(Stored<GIVEN>) > sizeof(Value) ? TYCHO_FLOAT32 : GIVEN;
#pragma unroll
      for (int depth = 0; depth < DEPTH; depth++) {
        Stored<HELD> lanes[LANES];
        memcpy(lanes, words[depth], sizeof lanes);
        for (int i = 0; i < LANES; i++)
          values[depth * LANES + i] = static_cast<Value>(widened<HELD>(lanes[i]));
      }
    });
    if (!repeats) return;
#pragma unroll
    for (int i = 0; i < DEPTH * LANES; i++) values[i] = values[i / LANES * LANES];
  }

 private:
  static constexpr int WORDS = LANES * sizeof(Value) / sizeof(uint32_t);

  template <class Word, int COUNT>
  __device__ void load_as(char *const (&at)[DEPTH]) {
    if constexpr (COUNT <= WORDS) {
#pragma unroll
      for (int depth = 0; depth < DEPTH; depth++) {
        Vector<Word, COUNT> loaded = *reinterpret_cast<const Vector<Word, COUNT> *>(at[depth]);
        for (int i = 0; i < COUNT; i++) words[depth][i] = loaded.lanes[i];
      }
    }
  }

  // They would not fit into the words, so they become float32 at once.
  __device__ void load_long_integers(char *const (&at)[DEPTH], tycho_dtype dtype, bool repeats) {
#pragma unroll
    for (int i = 0; i < DEPTH * LANES; i++) {
      uint64_t bits = reinterpret_cast<const uint64_t *>(at[i / LANES])[repeats ? 0 : i % LANES];
      float value =
          dtype == TYCHO_INT64 ? static_cast<float>(static_cast<int64_t>(bits)) : static_cast<float>(bits);
      words[i / LANES][i % LANES] = __float_as_uint(value);
    }
  }

  uint32_t words[DEPTH][WORDS] = {};
};

// Stores the first `present` positions, in a dtype that `Set::has`.
template <class Set, int LANES, class Value, int DEPTH>
__device__ __forceinline__ void store_any(char *const (&at)[DEPTH], int present, tycho_dtype dtype,
                                          const Value (&values)[DEPTH * LANES]) {
  with_dtype_of<Set>(dtype, [&](auto constant) {
    constexpr tycho_dtype DTYPE = decltype(constant)::value;
#pragma unroll
    for (int depth = 0; depth < DEPTH; depth++) {
      Vector<Stored<DTYPE>, LANES> vector;
      for (int i = 0; i < LANES; i++) vector.lanes[i] = narrowed<DTYPE>(values[depth * LANES + i]);
      if (depth < present) *reinterpret_cast<decltype(vector) *>(at[depth]) = vector;
    }
  });
}

#endif
