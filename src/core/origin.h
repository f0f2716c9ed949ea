// The calling thread's origin.
#ifndef TYCHO_CORE_ORIGIN_H
#define TYCHO_CORE_ORIGIN_H

#include "tycho/origin.h"

// May be NULL for an unknown one.
const tycho_origin *current_origin(void);

#endif
