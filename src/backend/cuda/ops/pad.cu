// pad, roll and tile, and tril and triu. They move the widest words that the rows allow.
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

constexpr int WORDS = 4;  // that each thread has in flight, a block's width apart

// The source's side of a PadTask, in words, and with the last axis first as in an Indexer.
struct Source {
  const char *data;
  tycho_pad_mode mode;
  struct {
    int64_t length, before, step;
  } axes[TYCHO_MAX_RANK];
};

// With NARROW, all positions and lengths fit in 30 bits, so that divisions are multiplications.
template <class Word, bool NARROW>
__global__ void __launch_bounds__(THREADS)
    pad_kernel(const __grid_constant__ Indexer<1> dst, const __grid_constant__ Source src, Word padding) {
  using Integer = std::conditional_t<NARROW, int32_t, int64_t>;
  Integer first = static_cast<Integer>(blockIdx.x) * (WORDS * THREADS) + threadIdx.x, positions[WORDS];
  char *to[WORDS];
  const char *from[WORDS];
  bool inside[WORDS];
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    positions[i] = first + i * THREADS;
    to[i] = dst.origins[0];
    from[i] = src.data;
    inside[i] = positions[i] < static_cast<Integer>(dst.count);
  }
#pragma unroll 1
  for (int back = 0; back < dst.rank; back++) {
    const auto &axis = dst.axes[back];
    auto length = static_cast<Integer>(src.axes[back].length),
         before = static_cast<Integer>(src.axes[back].before);
#pragma unroll
    for (int i = 0; i < WORDS; i++) {
      Integer rest = NARROW ? axis.divide(positions[i]) : positions[i] / axis.dim;
      Integer at = positions[i] - rest * static_cast<Integer>(axis.dim);
      Integer source =
          NARROW ? pad_source32(src.mode, at - before, length) : pad_source(src.mode, at - before, length);
      positions[i] = rest;
      to[i] += at * axis.steps[0];
      from[i] += source * src.axes[back].step;
      inside[i] &= source >= 0;
    }
  }
  Word words[WORDS];
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    words[i] = padding;
    if (inside[i]) words[i] = *reinterpret_cast<const Word *>(from[i]);
  }
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    if (first + i * THREADS < static_cast<Integer>(dst.count)) *reinterpret_cast<Word *>(to[i]) = words[i];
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
  Source src = {task->src.data, task->mode, {}};
  for (int back = 0; back < dst.rank; back++) {
    int axis = dst.rank - 1 - back;
    int64_t group = back ? 1 : lanes;
    src.axes[back] = {task->src.shape.dims[axis] / group, task->before[axis] / group,
                      task->src.strides[axis] * size * group};
  }
  const uint64_t pattern[] = {task->pattern, task->pattern};
  auto blocks = static_cast<unsigned>(divide_up(dst.count, WORDS * THREADS));
  return with_word_or_vector(lanes * size, [&](auto word) {
    using Word = decltype(word);
    memcpy(&word, pattern, sizeof word);
    return launch(queue, blocks, THREADS,
                  dst.count < 1 << 30 ? pad_kernel<Word, true> : pad_kernel<Word, false>, dst, src, word);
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
