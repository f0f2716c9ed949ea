// Where a reduction, a softmax or a norm gets its input: from memory, or from a fused expression. Both run
// the same kernel template, so they add in the same order.
//
// A source is the kernel's first parameter. The kernel calls `enter` before it touches memory, and `read`
// once for each pack of its input, since an expression also stores its outputs then.
#ifndef TYCHO_BACKEND_CUDA_SOURCES_CUH
#define TYCHO_BACKEND_CUDA_SOURCES_CUH

#include "backend/cuda/jit/generated.h"
#include "backend/cuda/ops/program.h"
#include "backend/cuda/vectors.cuh"

static_assert(WIDEST_LOAD_BYTES == VECTOR_BYTES);

template <class T, int N>
T element_of(Vector<T, N>);

template <class Pack>
using ElementOf = decltype(element_of(Pack{}));

struct InMemory {
  static constexpr bool IS_COMPUTED = false;
  static constexpr int PACK_BYTES = 0;  // the registers that the inputs of one pack take, beside the pack

  __device__ void enter() const {}

  // Reads packs that lie `jump` packs apart. One that is not present is filled with `padding`.
  template <class T, int N, int COUNT, class Present>
  __device__ __forceinline__ void read(Vector<T, N> (&packs)[COUNT], const Vector<T, N> *first, int64_t jump,
                                       Present is_present, T padding) const {
#pragma unroll
    for (int i = 0; i < COUNT; i++, first += jump) packs[i] = load_or(first, is_present(i), padding);
  }
};

template <class Source, class T, int N>
__device__ __forceinline__ Vector<T, N> read_one(const Source &source, const Vector<T, N> *address) {
  Vector<T, N> pack[1];
  source.read(
      pack, address, 0, [](int) { return true; }, T{});
  return pack[0];
}

// Launches `kernel`, or with a producer the `generated` one.
template <class... Parameters>
tycho_status launch_from(Queue queue, const Producer *producer, const ProgramKernel &generated,
                         unsigned blocks, void (*kernel)(InMemory, Parameters...), Parameters... arguments) {
  if (!producer) return launch(queue, blocks, THREADS, kernel, InMemory{}, arguments...);
  void *pointers[] = {nullptr, &arguments...};
  return cuda_launch_program(queue, producer, &generated, {blocks, THREADS}, pointers);
}

// Whether so many elements outgrow the caches, so that a kernel with just the registers that it needs pays.
inline bool is_worth_compiling(int64_t elements) {
  return elements >= 1 << 22 && cuda_can_generate();
}

// For a kernel that is generated even without a producer.
template <class... Arguments>
tycho_status launch_generated(Queue queue, const Producer *producer, const ProgramKernel &kernel,
                              tycho_dtype dtype, LaunchShape shape, Arguments... arguments) {
  void *pointers[] = {nullptr, &arguments...};
  return cuda_launch_consumer(queue, producer, &kernel, dtype, shape, pointers);
}

#endif
