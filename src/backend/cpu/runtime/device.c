// The host as a device.
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "backend/cpu/cpu.h"
#include "base/fork.h"

tycho_status cpu_device_count(int *count) {
  *count = 1;
  return TYCHO_OK;
}

tycho_status cpu_device_name(int device, char *name, size_t size) {
  struct utsname host = {0};
  uname(&host);
  (void)snprintf(name, size, "%s CPU, %ld threads", host.machine, sysconf(_SC_NPROCESSORS_ONLN));
  return TYCHO_OK;
}

const char *cpu_device_loss(int device) {
  return fork_loss();
}
