// Loading a .npz file, or whatever else an input turns into. It unpacks to at most 1,032 times its size.
#include "load_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  check_loading(memory_file(data, size), 1032 * size);
  return 0;
}
