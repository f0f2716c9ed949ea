// The host's memory, and OpenBLAS's version.
#include <cblas.h>
#include <stdio.h>

#include "backend/cpu/cpu.h"
#include "base/host.h"

tycho_status cpu_device_properties(int device, tycho_device_properties *properties) {
  *properties = (tycho_device_properties){.memory = host_memory_bytes()};
  return TYCHO_OK;
}

// With the processor that it has chosen its kernels for.
static tycho_status openblas_version(char *version, size_t size) {
  char number[32];
  TRY(cpu_gemm_version(number, sizeof number));
  (void)snprintf(version, size, "%s (%s)", number, openblas_get_corename());
  return TYCHO_OK;
}

const Library cpu_libraries[] = {{"openblas", openblas_version}, {0}};
