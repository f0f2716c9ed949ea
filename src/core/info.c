// The properties of devices, and the versions of the backends' libraries.
#include "tycho/info.h"

#include <string.h>

#include "base/status.h"
#include "core/device.h"

static const Library *library_at(int position) {
  const Backend *backends[] = {gpu_backend(), &cpu_backend};
  for (size_t i = 0; i < sizeof backends / sizeof(void *); i++) {
    if (!backends[i]) continue;
    for (const Library *library = backends[i]->libraries; library->name; library++) {
      if (position-- == 0) return library;
    }
  }
  return NULL;
}

const char *tycho_library_at(int position) {
  const Library *library = position < 0 ? NULL : library_at(position);
  return library ? library->name : NULL;
}

tycho_status tycho_library_version(char *version, size_t size, const char *name) {
  REQUIRE(version);
  REQUIRE(name);
  const Library *library = NULL;
  for (int position = 0; (library = library_at(position)); position++) {
    if (strcmp(library->name, name) == 0) return library->version(version, size);
  }
  return FAIL(ARGUMENT, "this build uses no library named '%.40s'", name);
}

tycho_status tycho_device_get_properties(tycho_device_properties *properties, const tycho_device *device) {
  REQUIRE(properties);
  REQUIRE(device);
  return device->backend->device_properties(device->index, properties);
}
