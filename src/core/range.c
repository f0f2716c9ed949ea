// Regions for other profilers.
#include "core/device.h"
#include "tycho/profile.h"

uint64_t tycho_range_begin(const char *name) {
  return gpu_backend() ? gpu_backend()->range_begin(name ? name : "") : 0;
}

void tycho_range_end(uint64_t range) {
  if (gpu_backend()) gpu_backend()->range_end(range);
}
