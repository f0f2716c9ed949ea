// The upvalues, globals and fields that a function may read, by itself or through the functions that it
// calls.
#ifndef TYCHO_BIND_DEPENDENCIES_H
#define TYCHO_BIND_DEPENDENCIES_H

#include "bind/guards.h"

// Guards them as they are now, starting from the keys of the table at `roots`. Returns false if no guard can
// tell that a call would do the same again, as when the code reads the time or a coroutine. Allocates.
bool guard_dependencies(const Call *call, Guards *guards, int roots);

#endif
