// Making the activation of a cuBLASLt product agree with the elementwise one on values that are not finite.
//
// The library's ReLU turns NaN into 0, which nothing can undo. So the library stops after the bias, and ReLU
// is a pass over its result, in place: it gives the same value before and after rounding. GELU does not, so
// it stays fused. Its only fault is NaN at minus infinity, and a pass that only reads finds those elements.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/gemm/activation.h"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

template <class T, int LANES>
struct Relu {
  __device__ void operator()(char *const (&at)[1], int64_t) const {
    auto values = *reinterpret_cast<const Vector<T, LANES> *>(at[0]);
    for (T &value : values.lanes) value = static_cast<Wide<T>>(value) < 0 ? static_cast<T>(0.0F) : value;
    *reinterpret_cast<Vector<T, LANES> *>(at[0]) = values;
  }
};

// A product without c or scales.
struct Product {
  GemmProblem problem;
  const void *a, *b, *bias;
  float alpha;

  __device__ static float load(const void *data, tycho_dtype dtype, int64_t offset) {
    if (dtype == TYCHO_FLOAT32) return static_cast<const float *>(data)[offset];
    if (dtype == TYCHO_FLOAT16) return static_cast<const __half *>(data)[offset];
    return static_cast<const __nv_bfloat16 *>(data)[offset];
  }

  __device__ static int64_t offset(const MatrixFormat &format, int64_t matrix, int64_t row, int64_t column) {
    int64_t within = format.transposed ? column * format.pitch + row : row * format.pitch + column;
    return matrix * format.batch_stride + within;
  }

  // The result at a row-major position, by one thread. It stops at the first NaN.
  __device__ __noinline__ float recompute(int64_t position) const {
    const GemmProblem &p = problem;
    int64_t column = position % p.n, row = position / p.n % p.m, matrix = position / p.n / p.m;
    float sum = 0;
    for (int64_t i = 0; i < p.k && !isnan(sum); i++) {
      sum += load(a, p.dtype, offset(p.a, matrix, row, i)) * load(b, p.dtype, offset(p.b, matrix, i, column));
    }
    sum = alpha * sum + (bias ? load(bias, p.out_dtype, column) : 0);
    return static_cast<float>(activate(p.activation, sum));
  }
};

template <class T, int LANES>
struct NanRepair {
  Product product;

  __device__ void operator()(char *const (&at)[1], int64_t position) const {
    auto values = *reinterpret_cast<const Vector<T, LANES> *>(at[0]);
#pragma unroll
    for (int i = 0; i < LANES; i++) {
      if (isnan(static_cast<float>(values.lanes[i])))
        reinterpret_cast<T *>(at[0])[i] = from_float<T>(product.recompute(position * LANES + i));
    }
  }
};

// Runs a visitor over the result, with 16-byte accesses if its rows allow them.
template <template <class, int> class Visitor, class T, class... Members>
tycho_status visit_result(Queue queue, const GemmProblem &p, void *data, Members... members) {
  constexpr int LANES = VECTOR_BYTES / sizeof(T);
  Layout layouts[] = {{static_cast<char *>(data),
                       p.out_dtype,
                       {3, {p.batch, p.m, p.n}},
                       {p.out.batch_stride, p.out.pitch, 1}}};
  layouts_coalesce(layouts, 1);
  const Layout &out = layouts[0];
  if (out.shape.dims[out.shape.rank - 1] % LANES == 0 && allows_lanes(out, LANES))
    return visit(queue, layouts, LANES, Visitor<T, LANES>{members...});
  return visit(queue, layouts, 1, Visitor<T, 1>{members...});
}

}  // namespace

tycho_status finish_activation(Queue queue, const GemmProblem *problem, const GemmTask *task) {
  if (problem->activation == TYCHO_ACTIVATION_RELU) {
    return with_float(problem->out_dtype, [&](auto value) {
      return visit_result<Relu, decltype(value)>(queue, *problem, task->out);
    });
  }
  Product product = {*problem, task->a, task->b, task->bias, static_cast<float>(task->alpha)};
  return with_float32_or_half(problem->out_dtype, [&](auto value) {
    return visit_result<NanRepair, decltype(value)>(queue, *problem, task->out, product);
  });
}
