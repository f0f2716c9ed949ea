// What `info` gives for a Graph and for a compiled function.
#ifndef TYCHO_BIND_FUSION_INFO_H
#define TYCHO_BIND_FUSION_INFO_H

#include "bind/call.h"

// Replaces the listing on top of the stack by `{ steps, kernels }`, which prints with it. Allocates.
void push_fusion_info(lua_State *L, size_t steps, size_t kernels);

#endif
