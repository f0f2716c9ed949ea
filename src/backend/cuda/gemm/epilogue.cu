// What follows a matrix product: c, the bias and the activation.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

enum { OUT, PRODUCT, C, BIAS };
constexpr int TERMS = 3;

struct Epilogue {
  tycho_dtype out_dtype, dtypes[TERMS];  // TYCHO_DTYPE_NONE for an absent term, which loads as 0
  double beta, scale;
  const float *device_scale;
  tycho_activation activation;

  __device__ void operator()(char *const (&at)[1 + TERMS], int64_t) const {
    double product = element_load(at[PRODUCT], dtypes[0]).as.f, c = element_load(at[C], dtypes[1]).as.f;
    double sum = product + (dtypes[1] ? beta * c : 0) + element_load(at[BIAS], dtypes[2]).as.f;
    double factor = device_scale ? scale * *device_scale : scale;
    element_store(at[OUT], out_dtype, scalar_float(factor * activate(activation, sum)));
  }
};

struct IntegerEpilogue {
  tycho_dtype dtypes[TERMS];
  int32_t alpha, beta;
  tycho_activation activation;

  __device__ void operator()(char *const (&at)[1 + TERMS], int64_t) const {
    auto term = [&](int which) -> int32_t {
      if (dtypes[which - 1] == TYCHO_INT8) return *reinterpret_cast<const int8_t *>(at[which]);
      return dtypes[which - 1] ? *reinterpret_cast<const int32_t *>(at[which]) : 0;
    };
    *reinterpret_cast<int32_t *>(at[OUT]) =
        integer_epilogue(activation, alpha, term(PRODUCT), beta, term(C), term(BIAS));
  }
};

// The end of a network's layer, in float32 and by vectors: no c, and any bias in the dtype of the output.
constexpr int LANES = 8;

template <class Out>
struct LayerEpilogue {
  bool has_bias;
  tycho_activation activation;

  __device__ float activated(float x) const {
    if (activation == TYCHO_ACTIVATION_RELU) return x < 0 ? 0 : x;
    if (activation != TYCHO_ACTIVATION_GELU_TANH) return x;
    // Where __expf is coarse the sigmoid is flat, so the result errs by only a few steps of x.
    return __fdividef(GATED(x), 1 + __expf(GELU_EXPONENT(float, x)));
  }

  __device__ void operator()(char *const (&at)[1 + TERMS], int64_t) const {
    auto sums = *reinterpret_cast<const Vector<float, LANES> *>(at[PRODUCT]);
    if (has_bias) {
      auto bias = *reinterpret_cast<const Vector<Out, LANES> *>(at[BIAS]);
      for (int i = 0; i < LANES; i++) sums.lanes[i] += static_cast<float>(bias.lanes[i]);
    }
    Vector<Out, LANES> out;
    for (int i = 0; i < LANES; i++) out.lanes[i] = from_float<Out>(activated(sums.lanes[i]));
    *reinterpret_cast<Vector<Out, LANES> *>(at[OUT]) = out;
  }
};

bool is_layer(const Layout (&layouts)[1 + TERMS]) {
  const Layout &out = layouts[OUT], &bias = layouts[BIAS];
  if (layouts[PRODUCT].dtype != TYCHO_FLOAT32 || layouts[C].data) return false;
  if (out.dtype == TYCHO_FLOAT64 || is_float8(out.dtype)) return false;
  if (bias.data && (bias.dtype != out.dtype || !allows_lanes(bias, LANES))) return false;
  return out.shape.dims[out.shape.rank - 1] % LANES == 0 && allows_lanes(out, LANES) &&
         allows_lanes(layouts[PRODUCT], LANES);
}

}  // namespace

tycho_status cuda_epilogue(Queue queue, const EpilogueTask *task, void *workspace, IndexFault *fault) {
  Layout layouts[] = {task->out, task->product, task->c, task->bias};
  for (Layout &layout : layouts) layout.shape = task->out.shape;
  layouts_coalesce(layouts, 1 + TERMS);
  if (task->out.dtype == TYCHO_INT32) {
    return visit(queue, layouts, 1,
                 IntegerEpilogue{{task->product.dtype, task->c.dtype, task->bias.dtype},
                                 static_cast<int32_t>(task->alpha),
                                 static_cast<int32_t>(task->beta),
                                 task->activation});
  }
  if (is_layer(layouts) && !task->batch_invariant) {  // the number of rows can decide the first
    return with_float32_or_half(task->out.dtype, [&](auto value) {
      return visit(queue, layouts, LANES,
                   LayerEpilogue<decltype(value)>{task->bias.data != nullptr, task->activation});
    });
  }
  return visit(queue, layouts, 1,
               Epilogue{task->out.dtype,
                        {task->product.dtype, task->c.dtype, task->bias.dtype},
                        task->beta,
                        task->scale,
                        task->device_scale,
                        task->activation});
}
