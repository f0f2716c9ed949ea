// Elementwise operations.
#ifndef TYCHO_ELEMENTWISE_H
#define TYCHO_ELEMENTWISE_H

#include "tycho/array.h"

#endif
