// Copies through indices.
#ifndef TYCHO_INDEXED_H
#define TYCHO_INDEXED_H

#include "tycho/array.h"

#endif
