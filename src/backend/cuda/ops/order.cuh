// The keys of backend/order.h, in words of the width that a kernel works with.
#ifndef TYCHO_BACKEND_CUDA_ORDER_CUH
#define TYCHO_BACKEND_CUDA_ORDER_CUH

#include "backend/cuda/runtime/launch.cuh"
#include "backend/order.h"

// Keys rise with the values, or with `reversed` they fall. A narrower element lies in the word's high bits.
template <class Word>
struct Order {
  static constexpr int SHIFT = 64 - 8 * sizeof(Word);
  static constexpr Word TOP = Word{1} << (8 * sizeof(Word) - 1), ALL = static_cast<Word>(-1);
  Word flip, sign, zero, largest, special_key, special_canonical;

  // NaN counts as the largest value. With `nan_wins` it has the highest key in both directions.
  Order(tycho_dtype dtype, bool reversed, bool nan_wins = false) {
    Ordering ordering = ordering_of(dtype, reversed);
    flip = ordering.flip >> SHIFT;
    sign = ordering.sign >> SHIFT;
    zero = ordering.zero >> SHIFT;
    largest = ordering.largest >> SHIFT;
    special_key = nan_wins && sign ? ALL : ordering.special_key >> SHIFT;
    special_canonical = ordering.special_canonical >> SHIFT;
  }

  __device__ Word operator()(Word bits) const {
    Word magnitude = (bits ^ flip) & ~sign;
    return magnitude > largest ? special_key : (bits ^ flip) & sign ? zero - magnitude : zero + magnitude;
  }

  // Whether the key was counted down from `zero`. It is so for one of the two zeros.
  __device__ bool is_below_zero(Word bits) const {
    return (bits ^ flip) & sign;
  }

  // The key of a narrower element, whose `spare` bits hold `tag - is_below_zero`. The additions take the tag
  // along at no cost.
  __device__ Word tagged(Word bits, Word spare, Word tag) const {
    Word magnitude = (bits ^ flip) & ~sign;
    if (magnitude > largest) return (special_key & ~spare) | tag;
    return is_below_zero(bits) ? zero - magnitude + (tag - 1) : zero + magnitude + tag;
  }

  // Whether several elements may share this key, so that `element` cannot invert it.
  __device__ bool is_shared(Word key) const {
    return key == zero || key == special_key;
  }

  __device__ Word element(Word key) const {
    return (sign && key < zero ? (zero - key) | sign : key - zero) ^ flip;
  }

  // An element with the lowest key, if NaN wins.
  Word loser() const {
    if (sign) return (largest | sign) ^ flip;
    return largest ? zero ^ flip : special_key == 0;
  }

  __device__ bool is_special(Word bits) const {
    return static_cast<Word>(bits & ~sign) > largest;
  }

  // The element as it is stored in a result.
  __device__ Word canonical(Word bits) const {
    return is_special(bits) ? special_canonical : bits;
  }
};

#endif
