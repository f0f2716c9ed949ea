// The version. CMake reads it from here, and the specs hold the rockspec and the manual to it.
#ifndef TYCHO_VERSION_H
#define TYCHO_VERSION_H

#include "tycho/api.h"

#define TYCHO_VERSION "0.1.0"

// The version of the library that is loaded, which can be newer than the headers.
TYCHO_API const char *tycho_version(void);

#endif
