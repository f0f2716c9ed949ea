// pad, roll and tile, and tril and triu. They move the widest words that the rows allow.
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

// The words that each thread has in flight, a block's width apart.
__host__ __device__ constexpr int words_per_thread(size_t word_size, bool is_narrow) {
  return is_narrow && word_size <= 4 ? 8 : 4;
}

// The source's side of a PadTask, in words, and with the last axis first as in an Indexer. It gives what
// pad_source does, without a branch that depends on the position.
struct Source {
  Indexer<1> periods;  // has the source's steps, and as its dims the periods with which the axes repeat
  bool has_constant;
  struct {
    bool repeats;
    int64_t last;    // position
    int64_t shift;   // from a position of the result; if the axis repeats, it is not negative
    int64_t mirror;  // the sum of the two positions in a period that have one source
  } axes[TYCHO_MAX_RANK];
};

Source source_of(const PadTask &task, int64_t lanes) {
  Layout periods = task.src;
  int rank = periods.shape.rank;
  bool has_constant = task.mode == TYCHO_PAD_CONSTANT,
       is_periodic = !has_constant && task.mode != TYCHO_PAD_EDGE;
  decltype(Source::axes) axes = {};
  for (int back = 0; back < rank; back++) {
    int axis = rank - 1 - back;
    int64_t group = back ? 1 : lanes, length = task.src.shape.dims[axis] / group,
            before = task.before[axis] / group;
    axes[back] = {false, length - 1, -before, 0};
    if (!is_periodic || length == 1 || (!before && task.dst.shape.dims[axis] == length * group)) continue;
    int64_t mirror = 2 * length - (task.mode == TYCHO_PAD_REFLECT ? 2 : 1);
    int64_t period = task.mode == TYCHO_PAD_WRAP      ? length
                     : task.mode == TYCHO_PAD_REFLECT ? mirror
                                                      : mirror + 1;
    axes[back] = {true, length - 1, period - before % period, mirror};
    periods.shape.dims[axis] = period * group;
  }
  Source source = {Indexer<1>(&periods, lanes), has_constant, {}};
  memcpy(source.axes, axes, sizeof axes);
  return source;
}

// Whether every offset, in words, fits in 31 bits.
bool has_narrow_offsets(const Indexer<1> &indexer, int64_t word_size) {
  int64_t reach = 0;
  for (const auto &axis : indexer.axes) reach += (axis.dim - 1) * llabs(axis.steps[0] / word_size);
  return reach <= INT32_MAX;
}

// With NARROW, all positions fit in 29 bits and all offsets in 31, so that divisions are multiplications.
template <class Word, bool NARROW>
__global__ void __launch_bounds__(THREADS)
    pad_kernel(const __grid_constant__ Indexer<1> dst, const __grid_constant__ Source src, Word padding) {
  using Integer = std::conditional_t<NARROW, int32_t, int64_t>;
  constexpr int WORDS = words_per_thread(sizeof(Word), NARROW);
  using Unsigned = std::make_unsigned_t<Integer>;
  auto peel = [](const Indexer<1>::Axis &axis, Integer &position) -> Integer {
    Integer whole = position;
    position = NARROW ? axis.divide(whole) : whole / axis.dim;
    return whole - position * static_cast<Integer>(axis.dim);
  };
  auto step_of = [](const Indexer<1>::Axis &axis) {
    return static_cast<Integer>(axis.steps[0] / int64_t{sizeof(Word)});
  };
  Integer first = static_cast<Integer>(blockIdx.x) * (WORDS * THREADS) + threadIdx.x, positions[WORDS];
  Integer to[WORDS] = {}, from[WORDS] = {};
  bool inside[WORDS];
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    positions[i] = min(first + i * THREADS, static_cast<Integer>(dst.count - 1));
    inside[i] = true;
  }
#pragma unroll 1
  for (int back = 0; back < dst.rank; back++) {
    const auto &axis = src.axes[back];
    const auto &period = src.periods.axes[back];
    Integer sources[WORDS];
#pragma unroll
    for (int i = 0; i < WORDS; i++) sources[i] = positions[i];
    if (back < dst.rank - 1) {
#pragma unroll
      for (int i = 0; i < WORDS; i++) sources[i] = peel(dst.axes[back], positions[i]);
    }
#pragma unroll
    for (int i = 0; i < WORDS; i++) {
      to[i] += sources[i] * step_of(dst.axes[back]);
      sources[i] += static_cast<Integer>(axis.shift);
    }
    if (axis.repeats) {
#pragma unroll
      for (Integer &source : sources) {
        Integer phase = peel(period, source);
        source = min(phase, static_cast<Integer>(axis.mirror) - phase);
      }
    } else if (dst.axes[back].dim > axis.last + 1) {
#pragma unroll
      for (int i = 0; i < WORDS; i++) {
        inside[i] &= static_cast<Unsigned>(sources[i]) <= static_cast<Unsigned>(axis.last);
        sources[i] = max(min(sources[i], static_cast<Integer>(axis.last)), Integer{0});
      }
    }
#pragma unroll
    for (int i = 0; i < WORDS; i++) from[i] += sources[i] * step_of(period);
  }
  Word words[WORDS];
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    words[i] = padding;
    if (inside[i] || !src.has_constant)
      words[i] = reinterpret_cast<const Word *>(src.periods.origins[0])[from[i]];
  }
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    if (first + i * THREADS < static_cast<Integer>(dst.count))
      reinterpret_cast<Word *>(dst.origins[0])[to[i]] = words[i];
  }
}

// A word must not straddle an end of the source's row, and its elements must keep their order.
int64_t pad_lanes(const PadTask &task) {
  int last = task.dst.shape.rank - 1;
  int64_t width = task.dst.shape.dims[last], length = task.src.shape.dims[last], before = task.before[last];
  bool keeps_order = task.mode == TYCHO_PAD_CONSTANT || task.mode == TYCHO_PAD_WRAP || width == length;
  int64_t lanes = keeps_order ? VECTOR_BYTES / dtype_size(task.dst.dtype) : 1;
  while (lanes > 1 && ((width | length | before) % lanes || !allows_lanes(task.dst, lanes) ||
                       !allows_lanes(task.src, lanes)))
    lanes /= 2;
  return lanes;
}

// Copies a word, of which the elements outside the band become zero. The third layout has no memory: its
// addresses are each word's first column minus its row.
template <class Word>
struct CopyBand {
  int64_t lowest, highest;
  int lanes, element_size;

  __device__ void operator()(char *const (&at)[3], int64_t) const {
    int64_t diagonal = reinterpret_cast<intptr_t>(at[2]);
    int begin = max(min(lowest - diagonal, int64_t{lanes}), int64_t{0}) * element_size;
    int end = max(min(highest + 1 - diagonal, int64_t{lanes}), int64_t{0}) * element_size;
    Word word = {};
    if (begin < end) word = *reinterpret_cast<const Word *>(at[1]);
    if (begin < end && end - begin < static_cast<int>(sizeof word)) {
      uint8_t bytes[sizeof word];
      memcpy(bytes, &word, sizeof word);
#pragma unroll
      for (int i = 0; i < static_cast<int>(sizeof word); i++) bytes[i] = i >= begin && i < end ? bytes[i] : 0;
      memcpy(&word, bytes, sizeof word);
    }
    *reinterpret_cast<Word *>(at[0]) = word;
  }
};

}  // namespace

tycho_status cuda_pad(Queue queue, const PadTask *task, void *, IndexFault *) {
  int64_t lanes = pad_lanes(*task), size = dtype_size(task->dst.dtype);
  Indexer<1> dst(&task->dst, lanes);
  Source src = source_of(*task, lanes);
  const uint64_t pattern[] = {task->pattern, task->pattern};
  bool is_narrow = dst.count < 1 << 29 && has_narrow_offsets(dst, lanes * size) &&
                   has_narrow_offsets(src.periods, lanes * size);
  auto blocks =
      static_cast<unsigned>(divide_up(dst.count, words_per_thread(lanes * size, is_narrow) * THREADS));
  return with_word_or_vector(lanes * size, [&](auto word) {
    using Word = decltype(word);
    memcpy(&word, pattern, sizeof word);
    return launch(queue, blocks, THREADS, is_narrow ? pad_kernel<Word, true> : pad_kernel<Word, false>, dst,
                  src, word);
  });
}

tycho_status cuda_band(Queue queue, const BandTask *task, void *, IndexFault *) {
  const Layout layouts[] = {task->dst, task->src};
  int last = task->dst.shape.rank - 1;
  int64_t size = dtype_size(task->dst.dtype);
  return with_lanes(layouts, VECTOR_BYTES / size, [&](const Layout(&part)[2], int64_t lanes) {
    int64_t first_column = task->dst.shape.dims[last] - part->shape.dims[last];
    Layout all[] = {part[0], part[1], {nullptr, TYCHO_UINT8, part->shape, {}}};
    all[2].strides[last - 1] = -1;
    all[2].strides[last] = 1;
    return with_word_or_vector(lanes * size, [&](auto word) {
      CopyBand<decltype(word)> copy = {task->lowest - first_column, task->highest - first_column,
                                       static_cast<int>(lanes), static_cast<int>(size)};
      return visit(queue, all, lanes, copy);
    });
  });
}
