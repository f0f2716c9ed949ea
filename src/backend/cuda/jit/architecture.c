// The architecture that a kernel of the user's is compiled for. The build lists those that its toolkit knows,
// because asking NVRTC would load it, which costs more than the rest of a cache hit.
#include <stdio.h>

#include "backend/cuda/cuda.h"

enum { WITHOUT_A_GPU = 90 };

static const int KNOWN[] = {TYCHO_CUDA_KNOWN_ARCHITECTURES}, JETSONS[] = {TYCHO_CUDA_JETSON_ARCHITECTURES};

static bool is_jetson(int capability) {
  for (size_t i = 0; i < sizeof JETSONS / sizeof *JETSONS; i++) {
    if (JETSONS[i] == capability) return true;
  }
  return false;
}

// The rule is that of cmake/cuda_architectures.cmake. A GPU that needs PTX is newer than the toolkit, so its
// driver is too, and accepts that PTX.
void cuda_kernel_arch(int device, char *arch, size_t size) {
  int card = device < 0 ? WITHOUT_A_GPU : cuda_capability(device), best = 0;
  for (size_t i = 0; i < sizeof KNOWN / sizeof *KNOWN; i++) {
    bool fits = KNOWN[i] == card || (KNOWN[i] < card && !is_jetson(KNOWN[i]));
    if (fits && KNOWN[i] > best) best = KNOWN[i];
  }
  bool runs_machine_code = best == card || (best / 10 == card / 10 && !is_jetson(card));
  (void)snprintf(arch, size, "%s_%d", runs_machine_code ? "sm" : "compute", best);
}
