// Copies and casts. Kernels reach pinned host memory too, so strided transfers take the same paths.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

enum { DST, SRC };
using Pair = Layout[2];

template <class Word>
struct CopyWord {
  __device__ void operator()(char *const (&at)[2], int64_t) const {
    *reinterpret_cast<Word *>(at[DST]) = *reinterpret_cast<const Word *>(at[SRC]);
  }
};

tycho_status copy_words(Queue queue, const Pair &layouts) {
  int64_t size = dtype_size(layouts[DST].dtype);
  return with_lanes(layouts, VECTOR_BYTES / size, [&](const Pair &part, int64_t lanes) {
    return with_word_or_vector(
        lanes * size, [&](auto word) { return visit(queue, part, lanes, CopyWord<decltype(word)>{}); });
  });
}

constexpr int TILE = 64, TILE_ROWS = THREADS / 32;

// R counts along dst's unit stride and C along src's. A tile passes through shared memory, so that both the
// loads and the stores of a warp are neighbours. `outer` finds the start of each matrix.
template <class Word>
__global__ void __launch_bounds__(THREADS)
    transpose_kernel(const __grid_constant__ Indexer<2> outer, int64_t R, int64_t C, int64_t src_pitch,
                     int64_t dst_pitch) {
  __shared__ Word
      tile[TILE][TILE + (sizeof(Word) < 4 ? 4 / sizeof(Word) : 1)];  // padded against bank conflicts
  int64_t across = divide_up(C, TILE), per_matrix = across * divide_up(R, TILE);
  for (int64_t number = blockIdx.x; number < per_matrix * outer.count; number += gridDim.x) {
    int64_t matrix = number / per_matrix, within = number - matrix * per_matrix;
    int64_t r0 = within / across * TILE, c0 = within % across * TILE;
    char *at[2];
    outer.locate(at, matrix);
    const Word *src = reinterpret_cast<const Word *>(at[SRC]) + r0 * src_pitch + c0;
    Word *dst = reinterpret_cast<Word *>(at[DST]) + c0 * dst_pitch + r0;
    int rows = min(R - r0, int64_t{TILE}), columns = min(C - c0, int64_t{TILE});
#pragma unroll
    for (int step = 0; step < TILE * TILE / THREADS; step++) {
      int r = step / 2 * TILE_ROWS + threadIdx.y, c = step % 2 * 32 + threadIdx.x;
      if (r < rows && c < columns) tile[r][c] = src[r * src_pitch + c];
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < TILE * TILE / THREADS; step++) {
      int c = step / 2 * TILE_ROWS + threadIdx.y, r = step % 2 * 32 + threadIdx.x;
      if (r < rows && c < columns) dst[c * dst_pitch + r] = tile[r][c];
    }
    __syncthreads();
  }
}

// The other axis of a transposition that is worth tiling, or -1.
int transposed_axis(const Pair &layouts) {
  constexpr int64_t SHORTEST = 16;
  const tycho_shape &shape = layouts[DST].shape;
  int last = shape.rank - 1;
  if (layouts[DST].strides[last] != 1 || layouts[SRC].strides[last] == 1 || shape.dims[last] < SHORTEST)
    return -1;
  for (int axis = 0; axis < last; axis++) {
    if (layouts[SRC].strides[axis] == 1 && shape.dims[axis] >= SHORTEST) return axis;
  }
  return -1;
}

tycho_status transpose(Queue queue, const Pair &layouts, int axis) {
  int last = layouts[DST].shape.rank - 1;
  int64_t R = layouts[DST].shape.dims[last], C = layouts[DST].shape.dims[axis];
  Pair starts = {layouts[DST], layouts[SRC]};
  for (Layout &layout : starts) {
    layout_remove_axis(&layout, last);
    layout_remove_axis(&layout, axis);
  }
  Indexer<2> outer(starts);
  unsigned grid = grid_size(outer.count * divide_up(R, TILE) * divide_up(C, TILE));
  return with_word(dtype_size(layouts[DST].dtype), [&](auto word) {
    return launch(queue, grid, dim3(32, TILE_ROWS), transpose_kernel<decltype(word)>, outer, R, C,
                  layouts[SRC].strides[last], layouts[DST].strides[axis]);
  });
}

struct CastAny {
  tycho_dtype to, from;
  __device__ void operator()(char *const (&at)[2], int64_t) const {
    element_store(at[DST], to, element_load(at[SRC], from));
  }
};

// The casts that inference makes all the time, by the hardware's own conversions, which round as element.h
// does.
template <class To, class From, int LANES>
struct CastFloats {
  __device__ void operator()(char *const (&at)[2], int64_t) const {
    Vector<From, LANES> from = *reinterpret_cast<const Vector<From, LANES> *>(at[SRC]);
    Vector<To, LANES> to;
    for (int i = 0; i < LANES; i++) to.lanes[i] = from_float<To>(static_cast<float>(from.lanes[i]));
    *reinterpret_cast<Vector<To, LANES> *>(at[DST]) = to;
  }
};

// With four lanes a warp's accesses to float32 are neighbours, which is the fastest. Strided layouts take
// eight, to pay for finding them.
constexpr int FLAT_LANES = 4, FLAT_THREADS = 512, STRIDED_LANES = 8;

template <class To, class From>
__global__ void __launch_bounds__(FLAT_THREADS) flat_cast_kernel(char *dst, char *src, int64_t vectors) {
  int64_t i = int64_t{blockIdx.x} * FLAT_THREADS + threadIdx.x;
  if (i >= vectors) return;
  CastFloats<To, From, FLAT_LANES>{}({dst + i * FLAT_LANES * sizeof(To), src + i * FLAT_LANES * sizeof(From)},
                                     i);
}

template <class To, class From>
tycho_status cast_floats(Queue queue, const Pair &layouts) {
  return with_lanes(layouts, STRIDED_LANES, [&](const Pair &part, int64_t lanes) {
    if (lanes >= FLAT_LANES && part->shape.rank == 1) {
      int64_t vectors = part->shape.dims[0] / lanes * (lanes / FLAT_LANES);
      return launch(queue, static_cast<unsigned>(divide_up(vectors, FLAT_THREADS)), FLAT_THREADS,
                    flat_cast_kernel<To, From>, part[DST].data, part[SRC].data, vectors);
    }
    if (lanes == STRIDED_LANES) return visit(queue, part, lanes, CastFloats<To, From, STRIDED_LANES>{});
    if (lanes == 4) return visit(queue, part, lanes, CastFloats<To, From, 4>{});
    if (lanes == 2) return visit(queue, part, lanes, CastFloats<To, From, 2>{});
    return visit(queue, part, lanes, CastFloats<To, From, 1>{});
  });
}

tycho_status cast(Queue queue, const Pair &layouts) {
  tycho_dtype to = layouts[DST].dtype, from = layouts[SRC].dtype;
  if (from == TYCHO_FLOAT32 && to == TYCHO_FLOAT16) return cast_floats<__half, float>(queue, layouts);
  if (from == TYCHO_FLOAT32 && to == TYCHO_BFLOAT16) return cast_floats<__nv_bfloat16, float>(queue, layouts);
  if (from == TYCHO_FLOAT16 && to == TYCHO_FLOAT32) return cast_floats<float, __half>(queue, layouts);
  if (from == TYCHO_BFLOAT16 && to == TYCHO_FLOAT32) return cast_floats<float, __nv_bfloat16>(queue, layouts);
  return visit(queue, layouts, 1, CastAny{to, from});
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
