// Where in the script a call comes from.
#ifndef TYCHO_BIND_ORIGIN_H
#define TYCHO_BIND_ORIGIN_H

#include "bind/call.h"

// Its tag is the innermost range of the running coroutine, or 0.
tycho_origin origin_of(const Call *call);

#endif
