// nonzero and unique, as stream compactions of one flat row.
#include "backend/cuda/ops/compact.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

template <class Word>
struct Elements {
  static constexpr int KINDS = 1;
  const Word *data;
  int64_t stride;
  Order<Word> order;

  explicit Elements(const Layout &x)
      : data(reinterpret_cast<const Word *>(x.data)), stride(x.strides[0]), order(x.dtype, false) {}

  __device__ Word operator[](int64_t position) const {
    return data[position * stride];
  }
};

template <class Word>
struct Nonzeros : Elements<Word> {
  using Elements<Word>::Elements;

  __device__ Nonzeros row(unsigned) const {
    return *this;
  }

  __device__ int kind(int64_t position) const {
    return static_cast<Word>((*this)[position] & ~this->order.sign) ? 0 : UNSELECTED;
  }
};

// Of the contiguous result of a sort. Both zeros share a run, and each NaN is a run of its own.
template <class Word>
struct RunStarts {
  static constexpr int KINDS = 1;
  const Word *data;
  Word magnitude, largest;  // the bits other than a float's sign, and what they are at most in a number

  explicit RunStarts(const Layout &x) : data(reinterpret_cast<const Word *>(x.data)) {
    Order<Word> order(x.dtype, false);
    magnitude = static_cast<Word>(~order.sign);
    largest = order.sign ? order.largest : order.ALL;
  }

  __device__ RunStarts row(unsigned) const {
    return *this;
  }

  __device__ bool equal(Word a, Word b) const {
    return ((a == b) & ((a & magnitude) <= largest)) | !((a | b) & magnitude);
  }

  __device__ int kind(int64_t position) const {
    Word own = data[position], previous = data[position - (position > 0)];
    return (position > 0) & equal(own, previous) ? UNSELECTED : 0;
  }
};

template <class Word>
struct Coordinates {
  static constexpr int KINDS = 1;
  static constexpr bool EMITS_ALL = false;
  Nonzeros<Word> nonzeros;
  Indexer<1> shape;
  int64_t *out;

  struct Row {
    const Coordinates &self;

    __device__ int kind(int64_t position) const {
      return self.nonzeros.kind(position);
    }

    __device__ void emit(int64_t position, int, int64_t rank) const {
      const Indexer<1> &shape = self.shape;
      int64_t *coordinates = self.out + rank * shape.rank;
#pragma unroll 1
      for (int back = 0; back < shape.rank - 1; back++) {
        const auto &axis = shape.axes[back];
        int64_t rest = shape.count <= INT32_MAX ? axis.divide(position) : position / axis.dim;
        coordinates[shape.rank - 1 - back] = position - rest * axis.dim;
        position = rest;
      }
      coordinates[0] = position;
    }
  };

  __device__ Row row(unsigned) const {
    return {*this};
  }
};

template <class Word>
struct DistinctValues : RunStarts<Word> {
  static constexpr bool EMITS_ALL = false;
  Word *values;

  __device__ DistinctValues row(unsigned) const {
    return *this;
  }

  __device__ void emit(int64_t position, int, int64_t rank) const {
    Word value = this->data[position];
    values[rank] = value & this->magnitude ? value : 0;
  }
};

template <class Word>
struct Distinct {
  static constexpr int KINDS = 1;
  static constexpr bool EMITS_ALL = true;
  DistinctValues<Word> starts;
  int64_t length;
  const int64_t *order;
  int64_t *indices, *inverse, *counts;

  __device__ Distinct row(unsigned) const {
    return *this;
  }

  __device__ int kind(int64_t position) const {
    return starts.kind(position);
  }

  // An exponential search, since most runs are short.
  __device__ int64_t run_length(int64_t start) const {
    Word first = starts.data[start];
    auto continues = [&](int64_t offset) {
      return start + offset < length && starts.equal(first, starts.data[start + offset]);
    };
    int64_t last = 0, step = 1;
    for (; continues(last + step); step *= 2) last += step;
    for (step /= 2; step > 0; step /= 2) last += continues(last + step) ? step : 0;
    return last + 1;
  }

  __device__ void emit(int64_t position, int kind, int64_t rank) const {
    bool starts_run = kind != UNSELECTED;
    inverse[order[position]] = starts_run ? rank : rank - 1;
    if (!starts_run) return;
    starts.emit(position, kind, rank);
    indices[rank] = order[position];
    counts[rank] = run_length(position);
  }
};

Partition partition_of(const Compaction &compaction) {
  return {compaction.x.shape.dims[0], compaction.span, static_cast<unsigned>(compaction.parts)};
}

template <class Selector>
tycho_status count(Queue queue, const CountTask &task) {
  Partition partition = partition_of(task.compaction);
  return launch(queue, partition.parts, THREADS, count_kernel<Selector>, Selector(task.compaction.x),
                partition, task.compaction.counts, task.host_counts);
}

template <class Selector>
tycho_status compact(Queue queue, const Compaction &compaction, const Selector &selector) {
  Partition partition = partition_of(compaction);
  return launch(queue, partition.parts, THREADS, compact_kernel<Selector>, selector, partition,
                static_cast<const int64_t *>(compaction.counts));
}

}  // namespace

tycho_status cuda_count_selected(Queue queue, const CountTask *task, void *, IndexFault *) {
  return with_word(dtype_size(task->compaction.x.dtype), [&](auto word) {
    using Word = decltype(word);
    return task->run_starts ? count<RunStarts<Word>>(queue, *task) : count<Nonzeros<Word>>(queue, *task);
  });
}

tycho_status cuda_nonzero(Queue queue, const NonzeroTask *task, void *, IndexFault *) {
  const Layout &x = task->compaction.x, shape = {nullptr, x.dtype, task->shape, {}};
  return with_word(dtype_size(x.dtype), [&](auto word) {
    using Word = decltype(word);
    return compact(queue, task->compaction,
                   Coordinates<Word>{Nonzeros<Word>(x), Indexer<1>(&shape), task->out});
  });
}

tycho_status cuda_unique(Queue queue, const UniqueTask *task, void *, IndexFault *) {
  const Layout &x = task->compaction.x;
  return with_word(dtype_size(x.dtype), [&](auto word) {
    using Word = decltype(word);
    DistinctValues<Word> values = {RunStarts<Word>(x), reinterpret_cast<Word *>(task->values)};
    if (!task->order) return compact(queue, task->compaction, values);
    return compact(
        queue, task->compaction,
        Distinct<Word>{values, x.shape.dims[0], task->order, task->indices, task->inverse, task->counts});
  });
}
