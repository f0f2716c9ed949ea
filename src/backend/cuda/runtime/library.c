// The toolkit's large libraries, which are loaded on first use.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "backend/cuda/cuda.h"

tycho_status cuda_open_library(void **library, const char *file, const char *title) {
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", TYCHO_CUDA_LIBRARY_DIR, file);
  *library = dlopen(file, RTLD_NOW);
  if (!*library) *library = dlopen(path, RTLD_NOW);
  if (*library) return TYCHO_OK;
  return FAIL(DEVICE, "cannot load %s; add its folder to LD_LIBRARY_PATH (%s)", title, dlerror());
}

tycho_status cuda_find_function(void *pointer, void *library, const char *name) {
  *(void **)pointer = dlsym(library, name);
  return *(void **)pointer ? TYCHO_OK : FAIL(DEVICE, "the installed CUDA has no %s", name);
}
