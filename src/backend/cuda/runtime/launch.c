// Launching a kernel. It goes straight to the driver, since the runtime would look the function up each time.
//
// The two number their errors alike.
#include "backend/cuda/runtime/driver.h"

typedef struct Loaded {
  const void *kernel;
  DeviceFunction function;
} Loaded;

enum { REMEMBERED = 127 };
static Loaded remembered[REMEMBERED];  // kernels are queued one at a time: see backend.h

static cudaError_t load(DeviceFunction **function, int device, const void *kernel) {
  Loaded *loaded = &remembered[((uintptr_t)kernel + (uintptr_t)device) % REMEMBERED];
  *function = &loaded->function;
  if (loaded->kernel == kernel && loaded->function.device == device) return cudaSuccess;
  CUfunction handle = NULL;
  cudaError_t error = cudaGetFuncBySymbol(&handle, kernel);
  if (error == cudaSuccess) *loaded = (Loaded){kernel, {.device = device, .handle = handle}};
  return error;
}

static cudaError_t launch(Queue queue, const void *kernel, dim3 grid, dim3 block, void **arguments) {
  DeviceFunction *loaded = NULL;
  cudaError_t error = load(&loaded, queue.device, kernel);
  if (error != cudaSuccess) return error;
  return (cudaError_t)driver.LaunchKernel(loaded->handle, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                          0, queue.native, arguments, NULL);
}

__attribute__((flatten, hot)) tycho_status cuda_launch(Queue queue, const void *kernel, dim3 grid, dim3 block,
                                                       void **arguments) {
  return ON_DEVICE(queue.device, "launching a kernel", launch(queue, kernel, grid, block, arguments));
}

// A multiprocessor must drain before its shared memory carveout can change, so kernels that are to overlap
// all ask for the same one. Code that was built for an older GPU cannot use programmatic dependent launch.
static CUresult configure(DeviceFunction *loaded, bool chained) {
  enum { HOPPER = 90 };
  int fixed = 0, built_for = 0;
  CUfunction function = loaded->handle;
  CUresult result = driver.FuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  if (!result) result = driver.FuncGetAttribute(&built_for, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
  if (!result) {
    result = driver.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     cuda_shared_bytes(loaded->device) - fixed);
  }
  if (!result && chained) {
    result = driver.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                     CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
  }
  loaded->configured = !result;
  loaded->static_bytes = fixed;
  loaded->may_start_early = built_for >= HOPPER;
  return result;
}

// A block goes wherever there is room, and a kernel is as slow as a multiprocessor that gets several of its
// blocks. So each kernel of a chain leaves room for just one block of a later one, and does so everywhere.
static void make_even(CUlaunchConfig *config, const DeviceFunction *loaded) {
  unsigned blocks = (unsigned)cuda_multiprocessors(loaded->device);
  unsigned bytes = (unsigned)(cuda_half_shared_bytes(loaded->device) - loaded->static_bytes);
  if (config->gridDimX < blocks) config->gridDimX = blocks;
  if (config->sharedMemBytes < bytes) config->sharedMemBytes = bytes;
}

static cudaError_t launch_function(Queue queue, DeviceFunction *loaded, const LaunchShape *shape,
                                   void **arguments) {
  CUresult result = loaded->configured ? CUDA_SUCCESS : configure(loaded, shape->link != LINK_NEVER);
  if (result) return (cudaError_t)result;
  CUlaunchAttribute attributes[2];
  CUlaunchConfig config = {.gridDimX = shape->blocks,
                           .blockDimX = shape->threads,
                           .sharedMemBytes = shape->shared,
                           .hStream = queue.native,
                           .attrs = attributes};
  if (shape->link >= LINK_OVERLAPS && loaded->may_start_early) {
    attributes[config.numAttrs++] =
        (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                            .value.programmaticStreamSerializationAllowed = 1};
  }
  if (shape->cluster > 1) {
    attributes[config.numAttrs++] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                        .value.clusterDim = {shape->cluster, 1, 1}};
  }
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  if (shape->even) make_even(&config, loaded);
  return (cudaError_t)driver.LaunchKernelEx(&config, loaded->handle, arguments, NULL);
}

tycho_status cuda_launch_function(Queue queue, DeviceFunction *function, const LaunchShape *shape,
                                  void **arguments) {
  return ON_DEVICE(queue.device, "launching a kernel", launch_function(queue, function, shape, arguments));
}

static cudaError_t launch_shaped(Queue queue, const void *kernel, const LaunchShape *shape,
                                 void **arguments) {
  DeviceFunction *loaded = NULL;
  cudaError_t error = load(&loaded, queue.device, kernel);
  return error ? error : launch_function(queue, loaded, shape, arguments);
}

tycho_status cuda_launch_shaped(Queue queue, const void *kernel, const LaunchShape *shape, void **arguments) {
  return ON_DEVICE(queue.device, "launching a kernel", launch_shaped(queue, kernel, shape, arguments));
}
