// The GEMV's epilogue: c, the bias, the fused steps and their stores. A thread takes two columns of one row.
//
// The next kernel waits for this, so addresses and angles are computed before the sums are ready.
#ifndef TYCHO_BACKEND_CUDA_GEMV_FINISH_CUH
#define TYCHO_BACKEND_CUDA_GEMV_FINISH_CUH

#include "backend/cuda/gemm/gemv.h"
#include "backend/cuda/gemm/steps.cuh"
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

template <class T>
class Finisher {
 public:
  __device__ Finisher(const FusedProduct &task, int distance, Addresses *addresses)
      : task(task), distance(distance), addresses(addresses) {}

  // Reads only constants, and writes only a fault.
  __device__ void locate(int row, int first_column) const {
#pragma unroll 1
    for (int side = 0; side < 2; side++) {
      int column = first_column + side * distance;
      addresses->columns[side] = column < task.n ? find_addresses(row, column) : Addresses::Column{};
    }
    if (range_has(&task.ropes[0], first_column) || range_has(&task.ropes[1], first_column))
      addresses->turn = Turn::of(task.angles, row, first_column % distance);
  }

  // Starts loading the other operands. They are converted only when needed, so the loads do not stall yet.
  __device__ void fetch() {
#pragma unroll
    for (int side = 0; side < 2; side++) {
      if (task.c.data) c[side] = load(addresses->columns[side].c);
      if (auto *at = reinterpret_cast<const Bits *>(addresses->columns[side].other)) other[side] = __ldcg(at);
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
      if (task.ropes[0].out.data) {
        at.turn.apply(values);
      } else {
        values[0] = fused_activation(task.activation.operation, values[0]);
        if (!task.activation.gates) values[1] = fused_activation(task.activation.operation, values[1]);
      }
      store_both(&Addresses::Column::second);
    }
    if (task.binary.out.data) {
      values[0] =
          combined(task.binary.multiplies, values[0], task.activation.gates ? values[1] : to_float(other[0]));
      values[1] = combined(task.binary.multiplies, values[1], to_float(other[1]));
    }
    store_both(&Addresses::Column::third);
  }

 private:
  using Bits = std::conditional_t<sizeof(T) == sizeof(float), uint32_t, uint16_t>;

  __device__ Addresses::Column find_addresses(int row, int column) const {
    int64_t size = task.wide ? sizeof(float) : sizeof(T);
    auto in = [&](Strip strip) {
      return strip.data ? strip.data + (row * strip.pitch + column) * size : nullptr;
    };
    Addresses::Column places = {in(task.out), nullptr, nullptr, -0.0F, in(task.c), in(task.binary.other)};
    if (task.bias) places.bias = to_float(load(task.bias + column * size));
    if (!task.activation.gates || column < distance) {
      places.second = in(task.activation.out);
      places.third = in(task.binary.out);
    }
    if (task.ropes[0].out.data) places.second = find_in_ranges<T>(task.ropes, row, column);
    places.third = find_scatter_target<T>(task, row, column, places.third);
    return places;
  }

  __device__ uint32_t load(const char *at) const {
    if (!at) return 0;
    return task.wide ? __ldcg(reinterpret_cast<const uint32_t *>(at))
                     : __ldcg(reinterpret_cast<const Bits *>(at));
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

  const FusedProduct &task;
  int distance;
  Addresses *addresses;
  uint32_t c[2] = {}, other[2] = {};
};

#endif
