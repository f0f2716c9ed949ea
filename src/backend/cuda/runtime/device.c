// GPUs and their contexts.
//
// Contexts are switched through the driver. cudaSetDevice would create a context on the device that it goes
// back to, and cannot restore a context that is not a primary one.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#include "backend/cuda/runtime/driver.h"
#include "base/fork.h"

enum { OLDEST_GENERATION = 8 };

typedef struct Gpu {
  int generation, capability, multiprocessors;
  int shared, reserved_shared;  // the bytes of a multiprocessor, and those that CUDA takes of each block
} Gpu;

static Gpu gpus[MAX_GPUS];

Driver driver;

static tycho_status load_driver(void) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) return FAIL(DEVICE, "no NVIDIA driver is installed (%s)", dlerror());
#define FIND(name) TRY(cuda_find_function(&driver.name, library, "cu" #name));
  FOR_EACH_DRIVER_FUNCTION(FIND)
  return TYCHO_OK;
}

tycho_status cuda_device_count(int *count) {
  TRY(load_driver());
  TRY(cuda_check(cudaGetDeviceCount(count), "counting the GPUs"));
  if (*count == 0) return FAIL(DEVICE, "the driver shows no GPU");
  if (*count > MAX_GPUS) *count = MAX_GPUS;
  return fork_watch(cuda_forget_contexts);
}

tycho_status cuda_device_name(int device, char *name, size_t size) {
  struct cudaDeviceProp properties;
  TRY(cuda_check(cudaGetDeviceProperties(&properties, device), "reading the GPU's properties"));
  gpus[device].generation = properties.major;
  gpus[device].capability = 10 * properties.major + properties.minor;
  gpus[device].multiprocessors = properties.multiProcessorCount;
  gpus[device].shared = (int)properties.sharedMemPerMultiprocessor;
  gpus[device].reserved_shared = (int)properties.reservedSharedMemPerBlock;
  (void)snprintf(name, size, "%s", properties.name);
  return TYCHO_OK;
}

int cuda_generation(int device) {
  return gpus[device].generation;
}

int cuda_capability(int device) {
  return gpus[device].capability;
}

int cuda_multiprocessors(int device) {
  return gpus[device].multiprocessors;
}

int cuda_shared_bytes(int device) {
  return gpus[device].shared - gpus[device].reserved_shared;
}

// Blocks without any of their own still need the reserved bytes, so this leaves room for four.
int cuda_half_shared_bytes(int device) {
  return gpus[device].shared / 2 - 3 * gpus[device].reserved_shared;
}

bool cuda_has_clusters(int device) {
#ifdef TYCHO_CUDA_OLD_PTX
  return false;  // the kernels may have been compiled from PTX that lacks Hopper's instructions
#endif
  return cuda_generation(device) >= 9;
}

// See chain.cuh. Before the driver of CUDA 12.3 a graph cannot hold the dependency between two links.
bool cuda_has_chains(int device) {
  int version = 0;
  return cuda_has_clusters(device) && cudaDriverGetVersion(&version) == cudaSuccess && version >= 12030;
}

__attribute__((cold, noinline)) static tycho_status open_context(CUcontext *context, int device) {
  if (cuda_device_loss(device)) return FAIL(DEVICE, "%s", cuda_device_loss(device));
  int generation = gpus[device].generation;
  if (generation < OLDEST_GENERATION) {
    return FAIL(DEVICE,
                "cuda:%d has compute capability %d.x, and Tycho needs 8.0; TYCHO_DEVICE=cpu runs without it",
                device, generation);
  }
  CUdevice handle = 0;
  CUresult result = driver.DeviceGet(&handle, device);
  if (result == CUDA_SUCCESS) result = driver.DevicePrimaryCtxRetain(context, handle);
  if (result != CUDA_SUCCESS) {
    return FAIL(DEVICE, "creating a context on cuda:%d failed: %s", device,
                cudaGetErrorString((cudaError_t)result));
  }
  cuda_contexts[device] = *context;
  return TYCHO_OK;
}

tycho_status cuda_enter(ContextSwitch *change, int device) {
  CUcontext wanted = cuda_contexts[device], current = NULL;
  if (!wanted) TRY(open_context(&wanted, device));
  // These fail only in a process that has lost CUDA, which the call that follows then reports.
  (void)driver.CtxGetCurrent(&current);
  if (current != wanted) (void)driver.CtxSetCurrent(wanted);
  // To the runtime, a thread without a context is on device 0 already.
  *change =
      (ContextSwitch){.needs_undoing = current != wanted && (current || device != 0), .previous = current};
  return TYCHO_OK;
}

void cuda_leave(ContextSwitch change) {
  if (change.needs_undoing) (void)driver.CtxSetCurrent(change.previous);
}

void cuda_device_call(int device, void (*function)(void *), void *context) {
  ContextSwitch change = {0};
  (void)cuda_enter(&change, device);  // a function that needs the context meets the failure itself
  function(context);
  cuda_leave(change);
}
