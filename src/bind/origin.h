// Where in the script a call comes from.
#ifndef TYCHO_BIND_ORIGIN_H
#define TYCHO_BIND_ORIGIN_H

#include "bind/call.h"

// Writes "script.lua:12" for the nearest Lua function that is not one of Tycho's, or else the empty string.
void find_source(const Call *call, char source[TYCHO_SOURCE_SIZE]);

// Its tag is the innermost range of the running coroutine, or 0.
tycho_origin origin_of(const Call *call);

#endif
