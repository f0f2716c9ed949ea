// The headers that Tycho's generated kernels may include. cmake/embed.cmake compiles them into the library.
#ifndef TYCHO_BACKEND_CUDA_HEADERS_H
#define TYCHO_BACKEND_CUDA_HEADERS_H

#include "base/embedded.h"

extern const EmbeddedFiles cuda_headers;

#endif
