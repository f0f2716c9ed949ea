// The reducers for sums, counts, products of integers, and extremes. reduce.cuh says what a reducer is.
#ifndef TYCHO_BACKEND_CUDA_REDUCERS_CUH
#define TYCHO_BACKEND_CUDA_REDUCERS_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/order.cuh"
#include "backend/cuda/ops/reduce.cuh"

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

struct BasicReducer {
  static constexpr const char *HEADER = "backend/cuda/ops/reducers.cuh";
};

// Only a batch is summed in float32, so the error does not grow with the row.
template <class T, class Result = T>
struct FloatSum : BasicReducer {
  static const char *name() {
    return "FloatSum<Element>";
  }

  using Item = T;
  using State = double;
  static constexpr State nothing = 0;
  Item padding{};
  double divisor;

  explicit FloatSum(const ReduceTask &task)
      : divisor(task.reduction == REDUCE_MEAN ? reduced_count(&task) : 1) {}

  template <int COUNT, class Batch>
  __device__ void add(State &total, const Item (&items)[COUNT], Batch) const {
    auto sum = static_cast<Wide<T>>(items[0]);
#pragma unroll
    for (int i = 1; i < COUNT; i++) sum += static_cast<Wide<T>>(items[i]);
    total += sum;
  }

  __device__ static State merge(State a, State b) {
    return a + b;
  }

  __device__ void finish(char *out, State total) const {
    *reinterpret_cast<Result *>(out) =
        static_cast<Result>(without_payload(divisor == 1 ? total : total / divisor));
  }
};

// Sums and means of integers, and the count of nonzero elements of any dtype. Signed elements are made
// unsigned by a bias, which is taken off the total.
template <class Word>
struct IntegerSum : BasicReducer {
  static const char *name() {
    return "IntegerSum<Bits>";
  }

  using Item = Word;
  using State = IntegerTotal;
  static constexpr State nothing = 0;
  Item padding = 0;              // the bias
  Item kept = Order<Word>::ALL;  // a count drops the sign of a float, since -0 is zero
  Item most = Order<Word>::ALL;  // 1 for a count, and because any byte but 0 is one `true`
  int64_t count;
  Reduction kind;

  explicit IntegerSum(const ReduceTask &task) : count(reduced_count(&task)), kind(task.reduction) {
    tycho_dtype dtype = task.x.starts.dtype;
    if (reduction_counts(kind) || dtype == TYCHO_BOOL) {
      most = 1;
      if (dtype_is_float(dtype)) kept = Order<Word>::TOP - 1;
    } else if (is_signed_integer(dtype)) {
      padding = Order<Word>::TOP;
    }
  }

  template <int COUNT, class Batch>
  __device__ void add(State &total, const Item (&items)[COUNT], Batch) const {
    using Register = std::conditional_t<sizeof(Word) <= 4, uint32_t, uint64_t>;
    std::conditional_t<sizeof(Word) <= 2, uint32_t, std::conditional_t<sizeof(Word) == 4, uint64_t, State>>
        sum = 0;
#pragma unroll
    for (Word item : items) sum += min(static_cast<Register>((item ^ padding) & kept), Register{most});
    total += sum;
  }

  __device__ static State merge(State a, State b) {
    return a + b;
  }

  __device__ void finish(char *out, State total) const {
    total -= State{padding} * count;
    if (kind == REDUCE_MEAN) {
      *reinterpret_cast<double *>(out) = static_cast<double>(total) / count;
    } else if (kind == REDUCE_ANY || kind == REDUCE_ALL) {
      *out = kind == REDUCE_ANY ? total != 0 : total == count;
    } else {
      *reinterpret_cast<uint64_t *>(out) = static_cast<uint64_t>(total);
    }
  }
};

// The product wraps, so it is the same for signed and unsigned words once the sign is extended.
template <class Word>
struct IntegerProduct : BasicReducer {
  static const char *name() {
    return "IntegerProduct<Bits>";
  }

  using Item = Word;
  using State = uint64_t;
  static constexpr State nothing = 1;
  Item padding = 1;
  Item sign;
  bool is_bool;

  explicit IntegerProduct(const ReduceTask &task)
      : sign(is_signed_integer(task.x.starts.dtype) ? Order<Word>::TOP : 0),
        is_bool(task.x.starts.dtype == TYCHO_BOOL) {}

  template <int COUNT, class Batch>
  __device__ void add(State &total, const Item (&items)[COUNT], Batch) const {
#pragma unroll
    for (Word item : items) total *= sizeof(Word) == 1 && is_bool ? item != 0 : (State{item} ^ sign) - sign;
  }

  __device__ static State merge(State a, State b) {
    return a * b;
  }

  __device__ void finish(char *out, State total) const {
    *reinterpret_cast<uint64_t *>(out) = total;
  }
};

// max, min, argmax and argmin.
template <class Word>
struct Extreme : BasicReducer {
  static const char *name() {
    return "Extreme<Bits>";
  }

  using Item = Word;
  // If no key is above 0 then all are equal, and position 0 is right.
  struct State {
    uint64_t key;
    int64_t place;  // twice the position, plus `is_below_zero`, which the key of a zero does not tell
  };
  State nothing = {};
  Order<Word> order;
  Order<uint32_t> high_order;  // for narrower words
  Item padding;
  bool gives_position;

  explicit Extreme(const ReduceTask &task)
      : order(task.x.starts.dtype, reduction_seeks_smallest(task.reduction), true),
        high_order(task.x.starts.dtype, reduction_seeks_smallest(task.reduction), true),
        padding(order.loser()),
        gives_position(reduction_gives_position(task.reduction)) {}

  // Positions ascend, so only a higher key replaces the best, and its position is worked out once. A `winner`
  // is a place within the batch.
  template <int COUNT, class Batch>
  __device__ void add(State &best, const Item (&items)[COUNT], Batch batch) const {
    auto place_of = [&](unsigned winner) { return 2 * batch.position(winner / 2) + winner % 2; };
    if constexpr (sizeof(Word) < 4) {
      // Below a narrow key there is room for the item's place, so one maximum finds both.
      constexpr uint32_t SPARE_BITS = 32 - 8 * sizeof(Word), SPARE = (1U << SPARE_BITS) - 1;
      uint32_t top = 0;
#pragma unroll
      for (int i = 0; i < COUNT; i++)
        top = max(top, high_order.tagged(uint32_t{items[i]} << SPARE_BITS, SPARE, SPARE - 2 * i));
      if (top >> SPARE_BITS > best.key) best = {top >> SPARE_BITS, place_of(~top & SPARE)};
    } else {
      Word top = static_cast<Word>(best.key);
      int winner = -1;
#pragma unroll
      for (int i = 0; i < COUNT; i++) {
        Word key = order(items[i]);
        if (key <= top) continue;
        top = key;
        winner = 2 * i + order.is_below_zero(items[i]);
      }
      best.key = top;
      if (winner >= 0) best.place = place_of(winner);
    }
  }

  __device__ static State merge(State a, State b) {
    return b.key > a.key || (b.key == a.key && b.place < a.place) ? b : a;
  }

  __device__ void finish(char *out, State best) const {
    Word key = static_cast<Word>(best.key);
    if (gives_position) {
      *reinterpret_cast<int64_t *>(out) = best.place / 2;
    } else if (key == order.special_key && order.largest != Order<Word>::ALL) {
      *reinterpret_cast<Word *>(out) = order.special_canonical;
    } else if (key == order.zero && order.sign) {
      *reinterpret_cast<Word *>(out) = (best.place % 2 ? order.sign : 0) ^ order.flip;
    } else {
      *reinterpret_cast<Word *>(out) = order.element(key);
    }
  }
};

#endif
