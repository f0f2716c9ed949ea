// The kernel of an expression that only stores its outputs.
#ifndef TYCHO_BACKEND_CUDA_EXPRESSION_CUH
#define TYCHO_BACKEND_CUDA_EXPRESSION_CUH

#include "backend/cuda/ops/program.cuh"

// A thread takes DEPTH vectors, a block's width apart. The first block also takes what fills no vector.
template <class Index, int DEPTH, class Source>
__global__ void expression_kernel(const __grid_constant__ Source source, int64_t count) {
  constexpr int LANES = Source::LANES;
  Index whole = static_cast<Index>(count) / LANES * LANES, step = blockDim.x * LANES;
  Index position = blockIdx.x * (DEPTH * step) + threadIdx.x * LANES;
  source.enter();
  typename Source::template Inputs<LANES> inputs[DEPTH] = {};
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    if (position + i * step < whole) source.load(inputs[i], position + i * step);
  }
  // As a loop, it has one copy of the formulas.
#pragma unroll 1
  for (int i = 0; i < DEPTH && position < whole; i++, position += step) {
    source.evaluate(inputs[0], position);
#pragma unroll
    for (int next = 1; next < DEPTH; next++) inputs[next - 1] = inputs[next];
  }
  if (Index leftover = whole + threadIdx.x; blockIdx.x == 0 && leftover < count) {
    typename Source::template Inputs<1> input;
    source.load(input, leftover);
    source.evaluate(input, leftover);
  }
}

#endif
