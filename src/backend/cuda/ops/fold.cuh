// The reductions of fold.h. Those with one kind of state share their kernels, which choose the formula once
// for each batch, and call what is long and rare out of line. That keeps the build short.
#ifndef TYCHO_BACKEND_CUDA_FOLD_CUH
#define TYCHO_BACKEND_CUDA_FOLD_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/reduce.cuh"

inline __device__ __noinline__ Partial merged(Accumulator accumulator, Partial a, Partial b,
                                              double parameter) {
  return partial_merge(accumulator, a, b, parameter);
}

inline __device__ __noinline__ double result_of(Reduction kind, Partial partial, double parameter) {
  return without_payload(fold_result(kind, partial, parameter));
}

inline __device__ __noinline__ double exact_weight(Accumulator accumulator, double term, double pivot,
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

// The three kinds of state: a total, moments, and a total that follows the largest term.
enum class Family { PLAIN, MOMENTS, SCALED };

__host__ __device__ constexpr Family family_of(Accumulator accumulator) {
  return is_plain(accumulator)          ? Family::PLAIN
         : follows_largest(accumulator) ? Family::SCALED
                                        : Family::MOMENTS;
}

// A generated kernel is compiled for ONLY one reduction, which takes half the time.
template <class T, Family FAMILY, int ONLY = -1>
struct Fold {
  static constexpr const char *HEADER = "backend/cuda/ops/fold.cuh";
  static constexpr bool PLAIN = FAMILY == Family::PLAIN;
  using Item = T;
  using State = std::conditional_t<PLAIN, double, Partial>;
  using W = Wide<T>;
  Item padding{};
  Reduction kind;
  Accumulator accumulator;
  State nothing;
  double parameter, count;

  explicit Fold(const ReduceTask &task)
      : kind(task.reduction),
        accumulator(fold_accumulator(kind)),
        parameter(task.parameter),
        count(reduced_count(&task)) {
    if constexpr (PLAIN) {
      nothing = partial_of_nothing(accumulator).total;
    } else {
      nothing = partial_of_nothing(accumulator);
    }
  }

  const char *name() const {
#define NAME_OF(name, accumulator, term, result) \
  "Fold<Element, family_of(ACCUMULATE_" #accumulator "), REDUCE_" #name ">",
    static const char *const NAMES[] = {FOR_EACH_FOLD(NAME_OF)};
#undef NAME_OF
    return NAMES[kind];
  }

  __device__ Reduction own_kind() const {
    return ONLY < 0 ? kind : static_cast<Reduction>(ONLY);
  }

  __device__ Accumulator own_accumulator() const {
    return ONLY < 0 ? accumulator : fold_accumulator(own_kind());
  }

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
  __device__ void add_as(State &state, const Item (&items)[COUNT], Batch batch) const {
    // Sums have a reducer of their own, and only the squares of float64 need scaling.
    if constexpr (family_of(ACCUMULATOR) != FAMILY || (ONLY >= 0 && KIND != ONLY) || KIND == REDUCE_SUM ||
                  KIND == REDUCE_MEAN || (ACCUMULATOR == ACCUMULATE_SQUARES && sizeof(T) < 8)) {
      return;
    } else if constexpr (FAMILY == Family::SCALED) {
      add_weights<KIND, ACCUMULATOR>(state, items, batch);
    } else {
#pragma unroll
      for (int i = 0; i < COUNT; i++) {
        if (!batch.has(i)) break;
        double term = term_of<KIND>(items[i]);
        if constexpr (PLAIN) {
          state = fold_step(ACCUMULATOR, state, term, 0, parameter);
        } else {
          if (i == 0 && state.count == 0) state.pivot = term;
          state.total = fold_step(ACCUMULATOR, state.total, term, state.pivot, parameter);
          state.deviations += term - state.pivot;
        }
      }
    }
  }

  template <int COUNT, class Batch>
  __device__ void add(State &state, const Item (&items)[COUNT], Batch batch) const {
#define ADD_AS(name, accumulator, term, result) \
  case REDUCE_##name: add_as<REDUCE_##name, ACCUMULATE_##accumulator>(state, items, batch); break;
    switch (own_kind()) {
      FOR_EACH_FOLD(ADD_AS)
      default: break;
    }
#undef ADD_AS
    if constexpr (!PLAIN) {
      int present = 0;
#pragma unroll
      for (int i = 0; i < COUNT; i++) present += batch.has(i);
      state.count += present;
    }
  }

  __device__ State merge(State a, State b) const {
    if constexpr (PLAIN) {
      return own_accumulator() == ACCUMULATE_ADD        ? fold_step(ACCUMULATE_ADD, a, b, 0, 0)
             : own_accumulator() == ACCUMULATE_MULTIPLY ? fold_step(ACCUMULATE_MULTIPLY, a, b, 0, 0)
                                                        : fold_step(ACCUMULATE_LARGEST, a, b, 0, 0);
    } else if constexpr (FAMILY == Family::MOMENTS) {
      return partial_merge(ACCUMULATE_MOMENTS, a, b, 0);
    } else {
      return merged(own_accumulator(), a, b, parameter);
    }
  }

  __device__ void finish(char *out, State state) const {
    Partial partial;
    if constexpr (PLAIN) {
      partial = {state, 0, count, 0};
    } else {
      partial = state;
    }
    *reinterpret_cast<T *>(out) = static_cast<T>(result_of(own_kind(), partial, parameter));
  }
};

#endif
