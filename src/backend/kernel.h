// Kernels that are compiled at run time: their source, what the compiler makes of it, and their launches.
#ifndef TYCHO_BACKEND_KERNEL_H
#define TYCHO_BACKEND_KERNEL_H

#include "base/portable.h"
#include "tycho/kernel.h"

// A parameter as the compiler saw it.
typedef struct KernelParameter {
  tycho_dtype dtype;  // its own or, for a pointer, the elements'; TYCHO_DTYPE_NONE for any other type
  uint32_t is_pointer, is_const;
  uint32_t size;  // for a pointer, the alignment that it needs
} KernelParameter;

// One block of the heap with no address in it, so that it can be stored as it is.
typedef struct KernelImage {
  uint64_t size;               // of the whole block
  uint64_t symbol_at, log_at;  // where two strings lie, behind the code
  uint64_t parameter_count;    // may be more than there is room for
  KernelParameter parameters[TYCHO_MAX_PARAMETERS];
} KernelImage;

PORTABLE char *kernel_image_at(const KernelImage *image, uint64_t offset) {
  return (char *)image + offset;
}

typedef struct KernelSource {
  tycho_kernel_config config;  // with an arch, and lists that are not NULL
  uint32_t dtypes;             // a bit for each dtype of the signature, whose C type the source may then name
  bool is_generated;           // it is Tycho's own, and includes the headers that the library holds
} KernelSource;

// A kernel that a device has loaded.
typedef struct Module Module;

// What a launch of it may ask for.
typedef struct KernelLimits {
  int64_t threads;
  size_t shared;
} KernelLimits;

typedef struct KernelTask {
  const Module *module;
  uint32_t grid[3], block[3], shared;
  void **arguments;
} KernelTask;

#endif
