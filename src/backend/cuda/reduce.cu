// Reductions along rows. Several threads share a row, and when there are too few rows to fill the GPU,
// several blocks do: each leaves its result in the workspace, for a second kernel.
#include "backend/cuda/launch.cuh"

namespace {

enum { OUT, ROWS };

// scalar_order of element.h, straight from an element's bits and without a branch on the dtype.
template <class Word>
struct Order {
  static constexpr Word TOP = Word{1} << (8 * sizeof(Word) - 1), ALL = static_cast<Word>(-1);
  Word sign = 0;       // a float's sign bit
  Word zero = 0;       // where 0 lands
  Word largest = ALL;  // larger magnitudes come last and are all equal: NaN, or true

  explicit Order(tycho_dtype dtype) {
    if (dtype == TYCHO_BOOL) largest = 0;
    if (dtype >= TYCHO_INT8 && dtype <= TYCHO_INT64) zero = TOP;
    if (!tycho_dtype_is_float(dtype)) return;
    sign = zero = TOP;
    (void)tycho_scalar_store(&largest, dtype, scalar_float(INFINITY));
  }

  __device__ Word operator()(Word bits) const {
    Word magnitude = bits & ~sign;
    return magnitude > largest ? ALL : bits & sign ? zero - magnitude : zero + magnitude;
  }
};

int64_t pack_size(const ReduceTask &task) {
  const Layout &rows = task.rows;
  int64_t size = dtype_size(rows.dtype), bits = reinterpret_cast<intptr_t>(rows.data) | task.length * size;
  for (int axis = 0; axis < rows.shape.rank; axis++) {
    if (rows.shape.dims[axis] > 1) bits |= rows.strides[axis] * size;
  }
  return task.stride == 1 && bits % VECTOR_BYTES == 0 ? VECTOR_BYTES / size : 1;
}

struct Best {
  uint64_t order;
  int64_t position;

  __device__ static Best none() {
    return {0, INT64_MAX};
  }
  __device__ void consider(Best other) {
    if (other.order > order || (other.order == order && other.position < position)) *this = other;
  }
};

// A block takes THREADS / lanes rows and 1 / splits of each.
struct Division {
  int lanes, splits;
  bool across_rows;  // neighbouring threads take neighbouring rows, because those lie closer than a row's
                     // elements
};

Division divide(const ReduceTask &task) {
  constexpr int64_t BUSY_BLOCKS = 1024;
  int64_t per_thread = pack_size(task) == 1 ? 8 : 4 * pack_size(task);  // one batch of loads
  int64_t rows = layout_count(&task.rows), row_stride = task.rows.strides[task.rows.shape.rank - 1];
  Division division = {1, 1, rows >= 32 && llabs(row_stride) < llabs(task.stride)};
  int most_lanes = division.across_rows ? THREADS / 32 : THREADS;
  while (division.lanes < most_lanes && division.lanes * per_thread < task.length) division.lanes *= 2;
  int64_t wanted = BUSY_BLOCKS / divide_up(rows, THREADS / division.lanes);
  int64_t worthwhile = task.length / (division.lanes * per_thread * 2);
  int64_t splits = wanted < worthwhile ? wanted : worthwhile;
  if (splits > 2) division.splits = static_cast<int>(splits);
  return division;
}

// One thread's share of a row: the packs start, start + step, and so on. They ascend, so only a larger
// element replaces the best, and its position is worked out once for a batch of loads.
template <class Word, int N>
__device__ Best scan(const Vector<Word, N> *row, int64_t packs, int64_t stride, Order<Word> order,
                     int64_t start, int64_t step) {
  constexpr int IN_FLIGHT = N == 1 ? 8 : 4;
  if (start >= packs) return Best::none();
  Word top = 0;
  int64_t position = start * N, jump = step * stride;
  for (row += start * stride; start < packs; start += IN_FLIGHT * step, row += IN_FLIGHT * jump) {
    Vector<Word, N> batch[IN_FLIGHT];
    // Past the end of the row the first pack stands in, which cannot win twice.
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; i++) batch[i] = row[start + i * step < packs ? i * jump : 0];
    int winner = -1;
#pragma unroll
    for (int i = 0; i < IN_FLIGHT * N; i++) {
      Word key = order(batch[i / N].lanes[i % N]);
      if (key <= top) continue;
      top = key;
      winner = i;
    }
    if (winner >= 0) position = (start + winner / N * step) * N + winner % N;
  }
  return {top, position};
}

template <class Word, int N>
__global__ void __launch_bounds__(THREADS)
    argmax_kernel(const __grid_constant__ Indexer<2> rows, int64_t length, int64_t stride, Order<Word> order,
                  Division division, Best *partials) {
  __shared__ Best bests[THREADS];
  int per_block = THREADS / division.lanes, spacing = division.across_rows ? per_block : 1;
  int lane = threadIdx.x / spacing % division.lanes;
  int local_row = division.across_rows ? threadIdx.x % per_block : threadIdx.x / division.lanes;
  int64_t step = int64_t{division.lanes} * division.splits;

  for (int64_t first = int64_t{blockIdx.x} * per_block; first < rows.count;
       first += int64_t{gridDim.x} * per_block) {
    int64_t row = first + local_row;
    char *at[2] = {};
    Best best = Best::none();
    if (row < rows.count) {
      rows.locate(at, row);
      best = scan(reinterpret_cast<const Vector<Word, N> *>(at[ROWS]), length / N, stride, order,
                  int64_t{blockIdx.y} * division.lanes + lane, step);
    }
    for (int half = division.lanes / 2; half > 0; half /= 2) {
      bests[threadIdx.x] = best;
      __syncthreads();
      if (lane < half) best.consider(bests[threadIdx.x + half * spacing]);
      __syncthreads();
    }
    if (lane != 0 || row >= rows.count) continue;
    if (division.splits > 1) {
      partials[row * division.splits + blockIdx.y] = best;
    } else {
      *reinterpret_cast<int64_t *>(at[OUT]) = best.position;
    }
  }
}

// One warp for each row.
__global__ void argmax_of_partials_kernel(const __grid_constant__ Indexer<2> rows, int splits,
                                          Best *partials) {
  Best best = Best::none();
  for (int split = threadIdx.x; split < splits; split += 32)
    best.consider(partials[int64_t{blockIdx.x} * splits + split]);
  for (int half = 16; half > 0; half /= 2) {
    best.consider({__shfl_xor_sync(~0U, best.order, half), __shfl_xor_sync(~0U, best.position, half)});
  }
  char *at[2];
  rows.locate(at, blockIdx.x);
  if (threadIdx.x == 0) *reinterpret_cast<int64_t *>(at[OUT]) = best.position;
}

}  // namespace

size_t cuda_reduce_workspace(const ReduceTask *task) {
  int splits = divide(*task).splits;
  return splits > 1 ? static_cast<size_t>(layout_count(&task->rows) * splits) * sizeof(Best) : 0;
}

tycho_status cuda_reduce(Queue queue, const ReduceTask *task, void *workspace) {
  const Layout layouts[] = {task->out, task->rows};
  Indexer<2> rows(layouts);
  Division division = divide(*task);
  Best *partials = static_cast<Best *>(workspace);
  dim3 grid(grid_size(divide_up(rows.count, THREADS / division.lanes)), division.splits);
  TRY(with_word(dtype_size(task->rows.dtype), [&](auto word) {
    using Word = decltype(word);
    constexpr int N = VECTOR_BYTES / sizeof(Word);
    auto kernel = pack_size(*task) == N ? argmax_kernel<Word, N> : argmax_kernel<Word, 1>;
    return launch(queue, grid, THREADS, kernel, rows, task->length, task->stride,
                  Order<Word>(task->rows.dtype), division, partials);
  }));
  if (division.splits == 1) return TYCHO_OK;
  return launch(queue, grid_size(rows.count), 32, argmax_of_partials_kernel, rows, division.splits, partials);
}
