// The reductions of fold.h. They share their kernels, which choose the formula once for each batch, and call
// what is long and rare out of line. That keeps the build short.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/reduce.cuh"

namespace {

__device__ __noinline__ Partial merged(Accumulator accumulator, Partial a, Partial b, double parameter) {
  return partial_merge(accumulator, a, b, parameter);
}

__device__ __noinline__ double result_of(Reduction kind, Partial partial, double parameter) {
  return without_payload(fold_result(kind, partial, parameter));
}

__device__ __noinline__ double exact_weight(Accumulator accumulator, double term, double pivot,
                                            double parameter) {
  return fold_weight(accumulator, term, pivot, parameter);
}

// fold_weight, in the precision of the terms. Only a weight near 1 matters, and there the hardware's
// approximate exponential is within two steps of float32.
template <Accumulator ACCUMULATOR, class W>
__device__ W weight_of(W term, W pivot, double parameter) {
  if constexpr (std::is_same_v<W, float>) {
    float weight = ACCUMULATOR == ACCUMULATE_EXPONENTIALS
                       ? __expf(term - pivot)
                       : exp2f(static_cast<float>(parameter) * __log2f(term / pivot));
    return term == pivot ? 1 : weight;
  } else if constexpr (ACCUMULATOR == ACCUMULATE_POWERS) {
    return exact_weight(ACCUMULATOR, term, pivot, parameter);
  } else {
    return fold_weight(ACCUMULATOR, term, pivot, parameter);
  }
}

template <class T>
struct Fold {
  using Item = T;
  using State = Partial;
  using W = Wide<T>;
  Item padding{};
  Reduction kind;
  Accumulator accumulator;
  Partial nothing;
  double parameter;

  explicit Fold(const ReduceTask &task)
      : kind(task.reduction),
        accumulator(fold_accumulator(kind)),
        nothing(partial_of_nothing(accumulator)),
        parameter(task.parameter) {}

  template <Reduction KIND>
  __device__ static double term_of(Item item) {
    return fold_term(KIND, static_cast<W>(item));
  }

  // Raises the pivot to the batch's largest term, and then adds the weights.
  template <Reduction KIND, Accumulator ACCUMULATOR, int COUNT, class Batch>
  __device__ void add_weights(Partial &partial, const Item (&items)[COUNT], Batch batch) const {
    W terms[COUNT], pivot = partial.pivot, sum = 0;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      terms[i] = term_of<KIND>(items[i]);
      if (batch.has(i)) pivot = fmax(pivot, terms[i]);
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
      W weight = weight_of<ACCUMULATOR>(terms[i], pivot, parameter);
      if (batch.has(i)) sum += weight;
    }
    if (pivot != partial.pivot && partial.total != 0)
      partial.total *= exact_weight(ACCUMULATOR, partial.pivot, pivot, parameter);
    partial.total += sum;
    partial.pivot = pivot;
  }

  template <Reduction KIND, Accumulator ACCUMULATOR, int COUNT, class Batch>
  __device__ void add_as(Partial &partial, const Item (&items)[COUNT], Batch batch) const {
    // Sums have a reducer of their own, and only the squares of float64 need scaling.
    if constexpr (KIND == REDUCE_SUM || KIND == REDUCE_MEAN ||
                  (ACCUMULATOR == ACCUMULATE_SQUARES && sizeof(T) < 8)) {
      return;
    } else if constexpr (ACCUMULATOR >= ACCUMULATE_EXPONENTIALS) {
      add_weights<KIND, ACCUMULATOR>(partial, items, batch);
    } else {
      if (ACCUMULATOR == ACCUMULATE_MOMENTS && partial.count == 0) partial.pivot = term_of<KIND>(items[0]);
#pragma unroll
      for (int i = 0; i < COUNT; i++) {
        if (!batch.has(i)) break;
        double term = term_of<KIND>(items[i]);
        partial.total = fold_step(ACCUMULATOR, partial.total, term, partial.pivot, parameter);
        if (ACCUMULATOR == ACCUMULATE_MOMENTS) partial.deviations += term - partial.pivot;
      }
    }
  }

  template <int COUNT, class Batch>
  __device__ void add(Partial &partial, const Item (&items)[COUNT], Batch batch) const {
#define ADD_AS(name, accumulator, term, result) \
  case REDUCE_##name: add_as<REDUCE_##name, ACCUMULATE_##accumulator>(partial, items, batch); break;
    switch (kind) {
      FOR_EACH_FOLD(ADD_AS)
      default: break;
    }
#undef ADD_AS
    int count = 0;
#pragma unroll
    for (int i = 0; i < COUNT; i++) count += batch.has(i);
    partial.count += count;
  }

  __device__ Partial merge(Partial a, Partial b) const {
    return merged(accumulator, a, b, parameter);
  }

  __device__ void finish(char *out, const char *, Partial partial) const {
    *reinterpret_cast<T *>(out) = static_cast<T>(result_of(kind, partial, parameter));
  }
};

}  // namespace

tycho_status launch_fold(Queue queue, const ReduceTask &task, void *workspace) {
  return with_float(task.x.starts.dtype, [&](auto value) {
    return reduction::run<Fold<decltype(value)>>(queue, task, workspace);
  });
}
