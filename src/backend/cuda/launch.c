// Launching a kernel. It goes straight to the driver, since the runtime would look the function up each time.
//
// The two number their errors alike.
#include "backend/cuda/driver.h"

typedef struct Loaded {
  const void *kernel;
  int device;
  bool configured;
  CUfunction function;
} Loaded;

enum { REMEMBERED = 127 };
static Loaded remembered[REMEMBERED];  // kernels are queued one at a time: see backend.h

static cudaError_t load(Loaded **result, int device, const void *kernel) {
  Loaded *loaded = *result = &remembered[((uintptr_t)kernel + (uintptr_t)device) % REMEMBERED];
  if (loaded->kernel == kernel && loaded->device == device) return cudaSuccess;
  CUfunction function = NULL;
  cudaError_t error = cudaGetFuncBySymbol(&function, kernel);
  if (error == cudaSuccess) *loaded = (Loaded){kernel, device, false, function};
  return error;
}

static cudaError_t launch(Queue queue, const void *kernel, dim3 grid, dim3 block, void **arguments) {
  Loaded *loaded = NULL;
  cudaError_t error = load(&loaded, queue.device, kernel);
  if (error != cudaSuccess) return error;
  return (cudaError_t)driver.LaunchKernel(loaded->function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                          0, queue.native, arguments, NULL);
}

__attribute__((flatten, hot)) tycho_status cuda_launch(Queue queue, const void *kernel, dim3 grid, dim3 block,
                                                       void **arguments) {
  return ON_DEVICE(queue.device, "launching a kernel", launch(queue, kernel, grid, block, arguments));
}

// A multiprocessor must drain before it divides its memory anew between L1 and shared memory, so kernels that
// are to overlap all ask for one division.
static CUresult configure(Loaded *loaded, bool chained) {
  enum { SHARED_PERCENT = 50 };
  int fixed = 0;
  CUfunction function = loaded->function;
  CUresult result = driver.FuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  if (!result) {
    result = driver.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     MAX_SHARED_BYTES - fixed);
  }
  if (!result && chained)
    result =
        driver.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, SHARED_PERCENT);
  loaded->configured = !result;
  return result;
}

static cudaError_t launch_shaped(Queue queue, const void *kernel, const LaunchShape *shape,
                                 void **arguments) {
  Loaded *loaded = NULL;
  cudaError_t error = load(&loaded, queue.device, kernel);
  if (!error && !loaded->configured) error = (cudaError_t)configure(loaded, shape->link != LINK_NEVER);
  if (error) return error;
  CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                             .value.programmaticStreamSerializationAllowed = 1};
  CUlaunchConfig config = {shape->blocks,
                           1,
                           1,
                           shape->threads,
                           1,
                           1,
                           shape->shared,
                           queue.native,
                           &early,
                           shape->link >= LINK_OVERLAPS};
  return (cudaError_t)driver.LaunchKernelEx(&config, loaded->function, arguments, NULL);
}

tycho_status cuda_launch_shaped(Queue queue, const void *kernel, const LaunchShape *shape, void **arguments) {
  return ON_DEVICE(queue.device, "launching a kernel", launch_shaped(queue, kernel, shape, arguments));
}
