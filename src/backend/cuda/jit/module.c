// Loading and launching kernels that NVRTC compiled.
//
// Unloading waits for the device, which a release must not. So it is left to the next call that waits anyway.
#include "backend/cuda/jit/module.h"

#include <stdatomic.h>
#include <stdlib.h>

static _Atomic(Module *) given_up[MAX_GPUS];

void cuda_kernel_unload(Module *module) {
  _Atomic(Module *) *list = &given_up[module->device];
  module->next = atomic_load(list);
  while (!atomic_compare_exchange_weak(list, &module->next, module)) continue;
}

tycho_status cuda_sweep_kernels(int device) {
  tycho_status status = TYCHO_OK;
  for (Module *module = atomic_exchange(&given_up[device], NULL), *next = NULL; module; module = next) {
    next = module->next;
    if (!status && module->code) status = ON_DRIVER(device, "unloading a kernel", ModuleUnload(module->code));
    free(module);
  }
  return status;
}

static tycho_status get_attribute(int *value, const Module *module, CUfunction_attribute attribute) {
  return ON_DRIVER(module->device, "inspecting a kernel",
                   FuncGetAttribute(value, attribute, module->function));
}

// Without being asked, CUDA allows 48 KiB.
static tycho_status raise_limits(KernelLimits *limits, const Module *module) {
  int threads = 0, fixed = 0, shared = cuda_shared_bytes(module->device);
  TRY(get_attribute(&threads, module, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  TRY(get_attribute(&fixed, module, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  *limits = (KernelLimits){threads, (size_t)(shared - fixed)};
  return ON_DRIVER(
      module->device, "giving a kernel shared memory",
      FuncSetAttribute(module->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared - fixed));
}

static tycho_status check_loaded(CUresult result, const char *action) {
  if (result != CUDA_ERROR_NO_BINARY_FOR_GPU) return cuda_check((cudaError_t)result, action);
  return FAIL(UNSUPPORTED, "this GPU cannot run code for the kernel's arch");
}

tycho_status cuda_module_load(Module *module, KernelLimits *limits, const KernelImage *image) {
  const char *action = "loading a kernel";
  CUmodule code = NULL;
  TRY(IN_CONTEXT(module->device, check_loaded, action,
                 driver.ModuleLoadData(&code, kernel_image_at(image, sizeof *image))));
  module->code = code;
  TRY(IN_CONTEXT(
      module->device, check_loaded, action,
      driver.ModuleGetFunction(&module->function, code, kernel_image_at(image, image->symbol_at))));
  return raise_limits(limits, module);
}

tycho_status cuda_kernel_load(Module **module, KernelLimits *limits, int device, const KernelImage *image) {
  TRY(cuda_unless_recording(device, cuda_sweep_kernels));
  Module *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (Module){.device = device};
  tycho_status status = cuda_module_load(result, limits, image);
  if (status) cuda_kernel_unload(result);
  *module = status ? NULL : result;
  return status;
}

__attribute__((flatten, hot)) tycho_status cuda_kernel_launch(Queue queue, const KernelTask *task) {
  const uint32_t *grid = task->grid, *block = task->block;
  return ON_DRIVER(queue.device, "launching a kernel",
                   LaunchKernel(task->module->function, grid[0], grid[1], grid[2], block[0], block[1],
                                block[2], task->shared, queue.native, task->arguments, NULL));
}
