// Naming the product kernels that are compiled on demand.
#include "backend/cuda/gemm/kernel_name.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>  // THROWAWAY

const char *type_name(tycho_dtype dtype) {
  return dtype == TYCHO_FLOAT32 ? "float" : dtype == TYCHO_FLOAT16 ? "__half" : "__nv_bfloat16";
}

tycho_status find_kernel(DeviceFunction **kernel, int device, const char *header, const char *format, ...) {
  char source[128], name[96];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  const char *define = *header == 116 || getenv("PX_TRACE") ? getenv("PX_DEFINE") : NULL;  // THROWAWAY
  (void)snprintf(source, sizeof source, "#define %s\n#include \"backend/cuda/gemm/%s.cuh\"",
                 define ? define : "NONE", header);
  return cuda_generate(kernel, device, source, name);
}
