// The least that a launch can cost, for bare.c.
namespace {
__global__ void empty_kernel() {}
}  // namespace

extern "C" void launch_empty_kernel(cudaStream_t stream) {
  empty_kernel<<<1, 32, 0, stream>>>();
}
