// What each reduction computes. A reducer has
//   Item, padding   the type of an element, and one that changes no result when it follows a real one
//   State           what is known of some of a row's elements; State{} is that of none
//   add             takes in a batch of items, which lie behind all that the state has seen
//   merge           joins two states
//   finish          stores a row's result
#ifndef TYCHO_BACKEND_CUDA_REDUCERS_CUH
#define TYCHO_BACKEND_CUDA_REDUCERS_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/order.cuh"
#include "backend/cuda/vectors.cuh"

// Widens through float16, whose range holds both formats.
template <int EXPONENT_BITS>
struct Float8 {
  uint8_t code;

  __device__ explicit operator float() const {
    if (EXPONENT_BITS == 5) return __ushort_as_half(code << 8);
    float scaled = __ushort_as_half((code & 0x80) << 8 | (code & 0x7F) << 7);
    return (code & 0x7F) == 0x7F ? NAN : scaled * 256;
  }
};

// Only a batch is summed in float32, so the error does not grow with the row.
template <class T, class Result = T>
struct FloatSum {
  using Item = T;
  using State = double;
  Item padding{};
  double divisor;

  explicit FloatSum(const ReduceTask &task) : divisor(task.reduction == REDUCE_MEAN ? task.x.length : 1) {}

  template <int COUNT, class Position>
  __device__ void add(State &total, const Item (&items)[COUNT], Position) const {
    auto sum = static_cast<Wide<T>>(items[0]);
#pragma unroll
    for (int i = 1; i < COUNT; i++) sum += static_cast<Wide<T>>(items[i]);
    total += sum;
  }

  __device__ static State merge(State a, State b) {
    return a + b;
  }

  __device__ void finish(char *out, const char *, State total) const {
    *reinterpret_cast<Result *>(out) =
        static_cast<Result>(without_payload(divisor == 1 ? total : total / divisor));
  }
};

// Signed elements are made unsigned by a bias, which is taken off the total.
template <class Word>
struct IntegerSum {
  using Item = Word;
  using State = IntegerTotal;
  Item padding;  // the bias
  Item most;     // any byte but 0 is one `true`
  int64_t length;
  bool mean;

  explicit IntegerSum(const ReduceTask &task) : length(task.x.length), mean(task.reduction == REDUCE_MEAN) {
    tycho_dtype dtype = task.x.starts.dtype;
    padding = is_signed_integer(dtype) ? Order<Word>::TOP : 0;
    most = dtype == TYCHO_BOOL ? 1 : Order<Word>::ALL;
  }

  template <int COUNT, class Position>
  __device__ void add(State &total, const Item (&items)[COUNT], Position) const {
    std::conditional_t<sizeof(Word) <= 2, uint32_t, std::conditional_t<sizeof(Word) == 4, uint64_t, State>>
        sum = 0;
#pragma unroll
    for (Word item : items) {
      Word biased = item ^ padding;
      sum += sizeof(Word) == 1 && biased > most ? most : biased;
    }
    total += sum;
  }

  __device__ static State merge(State a, State b) {
    return a + b;
  }

  __device__ void finish(char *out, const char *, State total) const {
    total -= State{padding} * length;
    if (mean) {
      *reinterpret_cast<double *>(out) = static_cast<double>(total) / length;
    } else {
      *reinterpret_cast<uint64_t *>(out) = static_cast<uint64_t>(total);
    }
  }
};

// max, min, argmax and argmin.
template <class Word>
struct Extreme {
  using Item = Word;
  // If no key is above 0 then all are equal, and position 0 is right.
  struct State {
    uint64_t key;
    int64_t position;
  };
  Order<Word> order;
  Item padding;
  int64_t stride;
  bool gives_position;

  explicit Extreme(const ReduceTask &task)
      : order(task.x.starts.dtype, reduction_seeks_smallest(task.reduction), true),
        padding(order.loser()),
        stride(task.x.stride),
        gives_position(reduction_gives_position(task.reduction)) {}

  // Positions ascend, so only a higher key replaces the best, and its position is worked out once.
  template <int COUNT, class Position>
  __device__ void add(State &best, const Item (&items)[COUNT], Position position_of) const {
    Word top = static_cast<Word>(best.key);
    int winner = -1;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      Word key = order(items[i]);
      if (key <= top) continue;
      top = key;
      winner = i;
    }
    best.key = top;
    if (winner >= 0) best.position = position_of(winner);
  }

  __device__ static State merge(State a, State b) {
    return b.key > a.key || (b.key == a.key && b.position < a.position) ? b : a;
  }

  __device__ void finish(char *out, const char *row, State best) const {
    if (gives_position) {
      *reinterpret_cast<int64_t *>(out) = best.position;
    } else {
      *reinterpret_cast<Word *>(out) =
          order.canonical(reinterpret_cast<const Word *>(row)[best.position * stride]);
    }
  }
};

// Calls `body` with the reducer of a task.
template <class Body>
tycho_status with_reducer(const ReduceTask &task, Body body) {
  tycho_dtype dtype = task.x.starts.dtype;
  if (!reduction_adds(task.reduction))
    return with_word(dtype_size(dtype), [&](auto word) { return body(Extreme<decltype(word)>(task)); });
  if (!tycho_dtype_is_float(dtype))
    return with_word(dtype_size(dtype), [&](auto word) { return body(IntegerSum<decltype(word)>(task)); });
  if (dtype == TYCHO_FLOAT8_E4M3) return body(FloatSum<Float8<4>, float>(task));
  if (dtype == TYCHO_FLOAT8_E5M2) return body(FloatSum<Float8<5>, float>(task));
  return with_float(dtype, [&](auto value) { return body(FloatSum<decltype(value)>(task)); });
}

#endif
