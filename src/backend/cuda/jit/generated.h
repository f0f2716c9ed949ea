// Tycho's own kernels that are compiled at their first use, and then kept in the kernel cache. They are those
// with too many variants to build ahead, and those that need Hopper's sm_90a.
#ifndef TYCHO_BACKEND_CUDA_GENERATED_H
#define TYCHO_BACKEND_CUDA_GENERATED_H

#include "backend/cuda/cuda.h"

#ifdef __cplusplus
extern "C" {
#endif

// Whether NVRTC is installed. Where it is not, callers use a kernel that was built ahead, if they have one.
bool cuda_can_generate(void);

// Gives the kernel `name`, such as "attend<__half, 128>", of a source that may include the backend's headers.
// It stays loaded for the rest of the process, and asking for it again costs one hash of the two texts.
tycho_status cuda_generate(DeviceFunction **function, int device, const char *source, const char *name);

#ifdef __cplusplus
}

template <class... Arguments>
tycho_status launch(Queue queue, LaunchShape shape, DeviceFunction *function, Arguments... arguments) {
  void *pointers[] = {&arguments...};
  return cuda_launch_function(queue, function, &shape, pointers);
}
#endif

#endif
