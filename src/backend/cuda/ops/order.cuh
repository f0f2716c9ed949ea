// scalar_order of element.h, straight from an element's bits and without a branch on the dtype.
#ifndef TYCHO_BACKEND_CUDA_ORDER_CUH
#define TYCHO_BACKEND_CUDA_ORDER_CUH

#include "backend/cuda/runtime/launch.cuh"

// Gives the element that is sought, the largest or the smallest, the highest key.
template <class Word>
struct Order {
  static constexpr Word TOP = Word{1} << (8 * sizeof(Word) - 1), ALL = static_cast<Word>(-1);
  Word flip = 0;       // the bits that turn the order around
  Word sign = 0;       // a float's sign bit
  Word zero = 0;       // the key of 0
  Word largest = ALL;  // larger magnitudes are odd, and all equal: NaN, or true
  Word odd_key = ALL, odd_bits = 0;

  // NaN counts as the largest, unless it always wins.
  Order(tycho_dtype dtype, bool smallest, bool nan_wins) {
    if (tycho_dtype_is_float(dtype)) {
      (void)tycho_scalar_store(&largest, dtype, scalar_float(INFINITY));
      (void)tycho_scalar_store(&odd_bits, dtype, scalar_float(NAN));
      sign = zero = TOP;
      if (smallest) flip = TOP;
      if (smallest && !nan_wins) odd_key = 0;
    } else if (dtype == TYCHO_BOOL) {
      largest = 0;
      zero = odd_bits = 1;
      if (smallest) odd_key = 0;
    } else {
      if (is_signed_integer(dtype)) zero = TOP;
      if (smallest) flip = ALL;
    }
  }

  __device__ Word operator()(Word bits) const {
    Word magnitude = (bits ^ flip) & ~sign;
    return magnitude > largest ? odd_key : (bits ^ flip) & sign ? zero - magnitude : zero + magnitude;
  }

  // An element with the lowest key, if NaN wins.
  Word loser() const {
    if (sign) return (largest | sign) ^ flip;
    return largest ? zero ^ flip : odd_key == 0;
  }

  // The element as it is stored in a result.
  __device__ Word canonical(Word bits) const {
    return static_cast<Word>(bits & ~sign) > largest ? odd_bits : bits;
  }
};

#endif
