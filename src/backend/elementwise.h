// Operations that compute each element from those at the same position.
#ifndef TYCHO_BACKEND_ELEMENTWISE_H
#define TYCHO_BACKEND_ELEMENTWISE_H

#include "base/layout.h"

typedef struct ElementwiseTask ElementwiseTask;

#endif
