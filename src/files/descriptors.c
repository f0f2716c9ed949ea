// The stand-ins are made when the library is loaded, so they also cover what the GPU's driver and the hub
// open. Child processes inherit them.
#include "files/descriptors.h"

#include <fcntl.h>
#include <unistd.h>

__attribute__((constructor)) void reserve_standard_descriptors(void) {
  for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++) {
    if (fcntl(standard, F_GETFD) >= 0) continue;
    int stand_in = open("/dev/null", O_PATH);       // takes the lowest free number
    if (stand_in > STDERR_FILENO) close(stand_in);  // another thread was quicker
  }
}
