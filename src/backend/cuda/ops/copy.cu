// Copies and casts. Kernels reach pinned host memory too, so strided transfers take the same paths.
#include "backend/cuda/ops/any_dtype.cuh"
#include "backend/cuda/ops/strided.cuh"

namespace {

enum { DST, SRC };
using Pair = Layout[2];

struct EveryDtype {
  __host__ __device__ static constexpr bool has(tycho_dtype) {
    return true;
  }
};

// From any dtype that is computed in WORKING, which holds it exactly, to any dtype.
template <tycho_dtype WORKING, int LANES, int DEPTH>
__global__ void __launch_bounds__(THREADS)
    cast_kernel(const __grid_constant__ StridedArrays<2> arrays, tycho_dtype to, SizedDtype from) {
  char *at[2][DEPTH];
  int present = arrays.locate(at);
  if (!present) return;
  bool repeats = LANES > 1 && arrays.repeats(SRC);
  AnyOperand<ComputedIn<WORKING>, Stored<WORKING>, LANES, DEPTH> loaded;
  Stored<WORKING> values[DEPTH * LANES];
  loaded.load(at[SRC], from, repeats);
  loaded.unpack(values, from.dtype, repeats);
  store_any<EveryDtype, LANES>(at[DST], present, to, values);
}

template <tycho_dtype WORKING, int LANES, int DEPTH>
tycho_status launch_cast(Queue queue, const Layout *layouts) {
  StridedArrays<2> arrays(layouts, LANES);
  return launch(queue, arrays.blocks(DEPTH), THREADS, cast_kernel<WORKING, LANES, DEPTH>, arrays,
                layouts[DST].dtype, SizedDtype::of(layouts[SRC].dtype));
}

tycho_status cast_any(Queue queue, const Pair &layouts) {
  tycho_dtype working = dtype_working(layouts[SRC].dtype);
  int lanes = VECTOR_BYTES / static_cast<int>(dtype_size(working));
  return in_strided_parts(layouts, lanes, [&](const Layout *part, bool by_vectors) {
    return with_working_dtype(working, [&](auto constant) {
      constexpr tycho_dtype WORKING = decltype(constant)::value;
      constexpr int LANES = VECTOR_BYTES / sizeof(Stored<WORKING>);
      return by_vectors ? launch_cast<WORKING, LANES, 2>(queue, part)
                        : launch_cast<WORKING, 1, 4>(queue, part);
    });
  });
}

// With four lanes a warp's accesses to float32 are contiguous, which is the fastest.
constexpr int FLAT_LANES = 4, FLAT_THREADS = 512;

template <class To, class From>
__global__ void __launch_bounds__(FLAT_THREADS) flat_cast_kernel(char *dst, char *src, int64_t vectors) {
  int64_t i = int64_t{blockIdx.x} * FLAT_THREADS + threadIdx.x;
  if (i >= vectors) return;
  Vector<From, FLAT_LANES> from = reinterpret_cast<const Vector<From, FLAT_LANES> *>(src)[i];
  Vector<To, FLAT_LANES> to;
  for (int lane = 0; lane < FLAT_LANES; lane++)
    to.lanes[lane] = from_float<To>(static_cast<float>(from.lanes[lane]));
  reinterpret_cast<Vector<To, FLAT_LANES> *>(dst)[i] = to;
}

// The casts that inference makes all the time have kernels of their own.
template <class To, class From>
tycho_status cast_flat(Queue queue, const Pair &layouts) {
  int64_t vectors = layouts->shape.dims[0] / FLAT_LANES;
  return launch(queue, static_cast<unsigned>(divide_up(vectors, FLAT_THREADS)), FLAT_THREADS,
                flat_cast_kernel<To, From>, layouts[DST].data, layouts[SRC].data, vectors);
}

tycho_status cast(Queue queue, const Pair &layouts) {
  tycho_dtype to = layouts[DST].dtype, from = layouts[SRC].dtype;
  bool is_flat = layouts->shape.rank == 1 && allows_lanes(layouts[DST], FLAT_LANES) &&
                 allows_lanes(layouts[SRC], FLAT_LANES) && layouts->shape.dims[0] % FLAT_LANES == 0;
  if (is_flat && from == TYCHO_FLOAT32 && is_half(to))
    return with_half(to, [&](auto half) { return cast_flat<decltype(half), float>(queue, layouts); });
  if (is_flat && is_half(from) && to == TYCHO_FLOAT32)
    return with_half(from, [&](auto half) { return cast_flat<float, decltype(half)>(queue, layouts); });
  return cast_any(queue, layouts);
}

struct CopyVector {
  __device__ void operator()(char *const (&at)[2], int64_t) const {
    *reinterpret_cast<uint4 *>(at[DST]) = *reinterpret_cast<const uint4 *>(at[SRC]);
  }
};

// The same memory as integers of `lanes` elements each, which a cast leaves as they are.
Layout as_words(Layout layout, int64_t lanes) {
  int64_t bytes = lanes * dtype_size(layout.dtype);
  layout.dtype = bytes == 1   ? TYCHO_UINT8
                 : bytes == 2 ? TYCHO_UINT16
                 : bytes == 4 ? TYCHO_INT32
                              : TYCHO_INT64;
  int last = layout.shape.rank - 1;
  layout.shape.dims[last] /= lanes;
  for (int axis = 0; axis < last; axis++) layout.strides[axis] /= lanes;
  return layout;
}

tycho_status copy_words(Queue queue, const Pair &layouts) {
  int64_t most = VECTOR_BYTES / dtype_size(layouts[DST].dtype);
  return with_lanes(layouts, most, [&](const Pair &part, int64_t lanes) {
    if (lanes == most) return visit(queue, part, lanes, CopyVector{});
    return cast_any(queue, {as_words(part[DST], lanes), as_words(part[SRC], lanes)});
  });
}

// A tile has 2^TILE_BITS elements. It is square unless an axis is shorter than that, as an image's channels
// are.
constexpr int TILE_BITS = 12, SQUARE_BITS = TILE_BITS / 2, TILE_STEPS = (1 << TILE_BITS) / THREADS;

// Where an element of a tile lies. The spot of a step plus that of a thread is the spot of the thread's
// element in that step.
struct Spot {
  int r, c;
  int cell;        // in shared memory
  int64_t offset;  // in bytes, in one of the arrays
};

constexpr int WARP_BITS = 5;

// The cells between a tile's rows, against bank conflicts.
__host__ __device__ constexpr int tile_padding(int size) {
  return size < 4 ? 4 / size : 1;
}

// R counts along dst's unit stride and C along src's.
struct Transposition {
  int64_t R, C, pitches[2];     // the pitches are in bytes
  uint32_t across, per_matrix;  // tiles
  int column_bits;              // of a tile's width
  Spot steps[2][TILE_STEPS];    // from the host, which leaves a thread only additions

  // Counts a tile's elements in the order in which they lie in DST or in SRC.
  __host__ __device__ Spot spot(int side, int number, int size) const {
    int bits = side == SRC ? column_bits : TILE_BITS - column_bits;
    int major = number >> bits, minor = number & ((1 << bits) - 1);
    int r = side == SRC ? major : minor, c = side == SRC ? minor : major;
    int gaps = column_bits < WARP_BITS ? r >> (WARP_BITS - column_bits) : r;
    return {r, c, (r << column_bits) + c + gaps * tile_padding(size), major * pitches[side] + minor * size};
  }
};

// A tile passes through shared memory, so that both the loads and the stores of a warp are contiguous.
// `outer` finds the start of each matrix. A block takes one tile, and the largest grid covers more than any
// memory holds.
template <class Word>
__global__ void __launch_bounds__(THREADS, sizeof(Word) == 8 ? 4 : 6)
    transpose_kernel(const __grid_constant__ Indexer<2> outer, const __grid_constant__ Transposition t) {
  constexpr int SIZE = sizeof(Word);
  __shared__ Word tile[(1 << TILE_BITS) + (tile_padding(SIZE) << (TILE_BITS - WARP_BITS))];
  const int column_bits = t.column_bits, row_bits = TILE_BITS - column_bits;
  uint32_t matrix = blockIdx.x / t.per_matrix, within = blockIdx.x % t.per_matrix;
  int64_t r0 = int64_t{within / t.across} << row_bits, c0 = int64_t{within % t.across} << column_bits;
  char *at[2];
  outer.locate(at, matrix);
  at[SRC] += r0 * t.pitches[SRC] + c0 * SIZE;
  at[DST] += c0 * t.pitches[DST] + r0 * SIZE;
  int rows = min(t.R - r0, int64_t{1} << row_bits), columns = min(t.C - c0, int64_t{1} << column_bits);
  // Calls `body(step, is_present, element, cell)` for this thread's share of the tile.
  auto for_each_step = [&](int side, auto body) {
    Spot own = t.spot(side, threadIdx.x, SIZE);
    int rows_left = rows - own.r, columns_left = columns - own.c;
    char *first = at[side] + own.offset;
    asm("" : "+l"(first));  // or the compiler adds up its terms again for each step
    __builtin_assume(__isGlobal(first));
#pragma unroll
    for (int i = 0; i < TILE_STEPS; i++) {
      const Spot &step = t.steps[side][i];
      body(i, (step.r < rows_left) & (step.c < columns_left), reinterpret_cast<Word *>(first + step.offset),
           tile[own.cell + step.cell]);
    }
  };
  std::conditional_t<SIZE == 8, uint64_t, uint32_t> loaded[TILE_STEPS];
  for_each_step(
      SRC, [&](int i, bool is_present, Word *element, Word &) { loaded[i] = is_present ? *element : 0; });
  for_each_step(SRC, [&](int i, bool, Word *, Word &cell) { cell = loaded[i]; });
  __syncthreads();
  for_each_step(DST, [&](int i, bool, Word *, Word &cell) { loaded[i] = cell; });
  for_each_step(DST, [&](int i, bool is_present, Word *element, Word &) {
    if (is_present) *element = loaded[i];
  });
}

// The other axis of a transposition that is worth tiling, or -1.
int transposed_axis(const Pair &layouts) {
  constexpr int64_t SHORTEST_SIDE = 16, SMALLEST_THIN_AREA = 1024;
  const int64_t *dims = layouts[DST].shape.dims;
  int last = layouts[DST].shape.rank - 1;
  if (layouts[DST].strides[last] != 1 || layouts[SRC].strides[last] == 1 || layouts[SRC].strides[last] == 0)
    return -1;
  for (int axis = 0; axis < last; axis++) {
    bool is_thick = dims[axis] >= SHORTEST_SIDE && dims[last] >= SHORTEST_SIDE;
    if (layouts[SRC].strides[axis] == 1 && (is_thick || dims[axis] * dims[last] >= SMALLEST_THIN_AREA))
      return axis;
  }
  return -1;
}

// Of the smallest power of two that is `length` or more, up to a square tile's side.
int side_bits(int64_t length) {
  int bits = 0;
  while (bits < SQUARE_BITS && int64_t{1} << bits < length) bits++;
  return bits;
}

tycho_status transpose(Queue queue, const Pair &layouts, int axis) {
  int last = layouts[DST].shape.rank - 1;
  int64_t R = layouts[DST].shape.dims[last], C = layouts[DST].shape.dims[axis];
  int column_bits = C < R ? side_bits(C) : TILE_BITS - side_bits(R);
  auto across = static_cast<uint32_t>(divide_up(C, 1 << column_bits));
  auto down = static_cast<uint32_t>(divide_up(R, 1 << (TILE_BITS - column_bits)));
  auto size = static_cast<int>(dtype_size(layouts[DST].dtype));
  Transposition t = {R,
                     C,
                     {layouts[DST].strides[axis] * size, layouts[SRC].strides[last] * size},
                     across,
                     across * down,
                     column_bits,
                     {}};
  for (int side : {DST, SRC}) {
    for (int i = 0; i < TILE_STEPS; i++) t.steps[side][i] = t.spot(side, i * THREADS, size);
  }
  Pair starts = {layouts[DST], layouts[SRC]};
  for (Layout &layout : starts) {
    layout_remove_axis(&layout, last);
    layout_remove_axis(&layout, axis);
  }
  Indexer<2> outer(starts);
  return with_word(size, [&](auto word) {
    return launch(queue, static_cast<unsigned>(outer.count * t.per_matrix), THREADS,
                  transpose_kernel<decltype(word)>, outer, t);
  });
}

}  // namespace

tycho_status cuda_copy_bytes(Queue queue, void *dst, const void *src, size_t size) {
  return ON_DEVICE(
      queue.device, "queuing a copy",
      cudaMemcpyAsync(dst, src, size, cudaMemcpyDefault, static_cast<cudaStream_t>(queue.native)));
}

tycho_status cuda_copy(Queue queue, const CopyTask *task, void *workspace, IndexFault *fault) {
  const Pair layouts = {task->dst, task->src};
  if (task->dst.dtype != task->src.dtype) return cast(queue, layouts);
  // The runtime copies from host to host before it returns, so that case takes a kernel.
  bool contiguous = layout_is_contiguous(&task->dst) && layout_is_contiguous(&task->src);
  if (contiguous && !(task->dst_on_host && task->src_on_host)) {
    return cuda_copy_bytes(queue, task->dst.data, task->src.data, layout_nbytes(&task->dst));
  }
  int axis = transposed_axis(layouts);
  return axis < 0 ? copy_words(queue, layouts) : transpose(queue, layouts, axis);
}
