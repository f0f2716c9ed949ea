// Naming the product kernels that are compiled on demand.
#include "backend/cuda/gemm/kernel_name.h"

#include <stdarg.h>
#include <stdio.h>

const char *element_type_name(tycho_dtype dtype) {
  return dtype == TYCHO_FLOAT32 ? "float" : dtype == TYCHO_FLOAT16 ? "__half" : "__nv_bfloat16";
}

tycho_status find_product_kernel(DeviceFunction **kernel, int device, const char *header, const char *format,
                                 ...) {
  char source[128], name[192];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  (void)snprintf(source, sizeof source, "#include \"backend/cuda/gemm/%s.cuh\"", header);
  return cuda_generate(kernel, device, source, name);
}
