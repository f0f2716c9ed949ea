// The vectorised part of what follows a matrix product.
#ifndef TYCHO_BACKEND_CPU_EPILOGUE_H
#define TYCHO_BACKEND_CPU_EPILOGUE_H

#include <stdint.h>

#include "backend/cpu/simd/dispatch.h"

// Computes the row-major positions [begin, end) of an EpilogueTask whose `out` is a float.
SIMD_DECLARE(void, float_epilogue, (const void *context, int64_t begin, int64_t end));

#endif
