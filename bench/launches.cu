// Launches as C++ writes them, for bare.c.
#include <cstdint>

namespace {

__global__ void empty_kernel() {}

// As in cases/extending.lua.
__global__ void scale_kernel(float *out, const float *x, int64_t n, float scale) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) out[i] = scale * x[i];
}

constexpr int READ_THREADS = 256, READ_LOADS = 8;

__device__ unsigned read_sink;

// The store almost never happens, but the compiler cannot know that, and so keeps the loads.
__global__ void read_kernel(const uint4 *src, size_t count) {
  size_t first = size_t{blockIdx.x} * READ_THREADS * READ_LOADS + threadIdx.x;
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < READ_LOADS; i++) {
    uint4 loaded = __ldg(src + min(first + i * READ_THREADS, count - 1));
    bits ^= loaded.x ^ loaded.y ^ loaded.z ^ loaded.w;
  }
  if (bits == 1) read_sink = bits;
}

}  // namespace

extern "C" void launch_empty_kernel(cudaStream_t stream) {
  empty_kernel<<<1, 32, 0, stream>>>();
}

extern "C" void launch_scale_kernel(cudaStream_t stream, float *out, const float *x) {
  scale_kernel<<<16, 256, 0, stream>>>(out, x, 4096, 2);
}

extern "C" void launch_read_kernel(cudaStream_t stream, const void *src, size_t nbytes) {
  size_t count = nbytes / sizeof(uint4);
  auto blocks = static_cast<unsigned>((count - 1) / (READ_THREADS * READ_LOADS) + 1);
  read_kernel<<<blocks, READ_THREADS, 0, stream>>>(static_cast<const uint4 *>(src), count);
}
