// The GEMV's epilogue: c, the bias, the fused steps and their stores. A thread takes two columns of one row.
//
// The next kernel waits for this, so addresses and angles are computed before the sums are ready.
#ifndef TYCHO_BACKEND_CUDA_GEMV_FINISH_CUH
#define TYCHO_BACKEND_CUDA_GEMV_FINISH_CUH

#include "backend/cuda/floats.cuh"
#include "backend/cuda/gemm/gemv.h"
#include "backend/cuda/ops/evaluate.cuh"
#include "backend/cuda/ops/rope.cuh"
#include "backend/cuda/vectors.cuh"

// The addresses that a thread uses, each NULL if it is absent. They are in shared memory, to save registers.
struct alignas(VECTOR_BYTES) Addresses {
  struct alignas(VECTOR_BYTES) Column {
    char *out, *second;  // the activation's or RoPE's
    char *third;         // the binary step's or a scatter's
    float bias;
    const char *c, *other;
  } columns[2];
  Turn turn;
};

struct FusedActivations {
  __host__ __device__ static constexpr bool includes(tycho_elementwise operation) {
    return is_fused_activation(operation);
  }
};

inline __device__ float fused_activation(tycho_elementwise operation, float x) {
  float result[1];
  const float operands[ELEMENTWISE_MAX_ARITY][1] = {{x}};
  evaluate<FusedActivations>(operation, result, operands);
  return *result;
}

template <class T>
class Finisher {
 public:
  __device__ Finisher(const FusedProduct &task, Addresses *addresses) : task(task), addresses(addresses) {}

  // Reads only constants, and writes only a fault.
  __device__ void locate(int row, int first_column) const {
#pragma unroll 1
    for (int side = 0; side < 2; side++) {
      int column = first_column + side * task.distance;
      addresses->columns[side] = column < task.n ? find_addresses(row, column) : Addresses::Column{};
    }
    if (first_column < task.rope.width)
      addresses->turn = Turn::of(task.angles, row, first_column % task.distance);
  }

  // Starts loading the other operands. They are converted only when needed, so the loads do not stall yet.
  __device__ void fetch() {
#pragma unroll
    for (int side = 0; side < 2; side++) {
      if (task.c.data) c[side] = load(addresses->columns[side].c);
      if (auto *at = reinterpret_cast<const uint16_t *>(addresses->columns[side].other))
        other[side] = __ldcg(at);
    }
  }

  __device__ void finish(float (&values)[2]) const {
    const Addresses at = *addresses;
    auto store_both = [&](char *Addresses::Column::*place) {
      for (int side = 0; side < 2; side++) values[side] = store(at.columns[side].*place, values[side]);
    };
#pragma unroll
    for (int side = 0; side < 2; side++) {
      float value = __fmul_rn(task.alpha, values[side]);
      if (task.c.data) value = fmaf(task.beta, to_float(c[side]), value);
      value += at.columns[side].bias;
      values[side] = task.relu && value < 0 ? 0 : value;
    }
    if (task.wide) {
      for (int side = 0; side < 2; side++) store<float>(at.columns[side].out, values[side]);
      return;
    }
    store_both(&Addresses::Column::out);
    if (at.columns[0].second) {
      if (task.rope.width) {
        at.turn.apply(values);
      } else {
        values[0] = fused_activation(task.activation.operation, values[0]);
        if (!task.activation.gates) values[1] = fused_activation(task.activation.operation, values[1]);
      }
      store_both(&Addresses::Column::second);
    }
    if (task.binary.out.data) {
      values[0] = combined(values[0], task.activation.gates ? values[1] : to_float(other[0]));
      values[1] = combined(values[1], to_float(other[1]));
    }
    store_both(&Addresses::Column::third);
  }

 private:
  __device__ Addresses::Column find_addresses(int row, int column) const {
    int64_t size = task.wide ? sizeof(float) : sizeof(T);
    auto in = [&](Strip strip) {
      return strip.data ? strip.data + (row * strip.pitch + column) * size : nullptr;
    };
    Addresses::Column places = {in(task.out), nullptr, nullptr, -0.0F, in(task.c), in(task.binary.other)};
    if (task.bias) places.bias = to_float(load(task.bias + column * size));
    if (!task.activation.gates || column < task.distance) {
      places.second = in(column < task.rope.width ? task.rope.out : task.activation.out);
      places.third = in(task.binary.out);
    }
#pragma unroll 1
    for (int i = 0; i < PRODUCT_MAX_SCATTERS; i++) {
      const Scatter &scatter = task.scatters[i];
      if (column >= scatter.begin && column < scatter.end)
        places.third = target(scatter, task.lookups[i], row, column);
    }
    return places;
  }

  __device__ static char *target(const Scatter &scatter, const Lookup &lookup, int row, int column) {
    uint64_t entry = lookup_entry(&lookup, row);
    if (lookup_allows(&lookup, entry))
      return scatter.data + static_cast<int64_t>(entry) * lookup.row_step +
             (column - scatter.begin) * sizeof(T);
    if (scatter.fault && column == scatter.begin) lookup_report(scatter.fault, &lookup, entry);
    return nullptr;
  }

  __device__ uint32_t load(const char *at) const {
    if (!at) return 0;
    return task.wide ? __ldcg(reinterpret_cast<const uint32_t *>(at))
                     : __ldcg(reinterpret_cast<const uint16_t *>(at));
  }

  __device__ float to_float(uint32_t bits) const {
    T narrow;
    memcpy(&narrow, &bits, sizeof narrow);
    return task.wide ? __uint_as_float(bits) : static_cast<float>(narrow);
  }

  // Stores the value unless `at` is NULL, and returns it rounded to that type.
  template <class Stored = T>
  __device__ static float store(char *at, float value) {
    Stored rounded = from_float<Stored>(value);
    if (at) __stcg(reinterpret_cast<Stored *>(at), rounded);
    return static_cast<float>(rounded);
  }

  __device__ float combined(float a, float b) const {
    return task.binary.multiplies ? a * b : a + b;
  }

  const FusedProduct &task;
  Addresses *addresses;
  uint32_t c[2] = {}, other[2] = {};
};

#endif
