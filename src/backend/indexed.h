// Copies through indices.
#ifndef TYCHO_BACKEND_INDEXED_H
#define TYCHO_BACKEND_INDEXED_H

#include "backend/fault.h"
#include "base/layout.h"

typedef struct IndexedTask IndexedTask;

#endif
