// `require("faults")`: making allocations fail.
#ifndef TYCHO_SPEC_FAULTS_H
#define TYCHO_SPEC_FAULTS_H

#include <lua.h>

// Lua's allocator. The sanitizers see into it, and not into LuaJIT's own.
void *faults_allocate_for_lua(void *context, void *block, size_t old_size, size_t size);

// Redirects the allocations of those of Tycho's libraries and devices that exist by now.
int faults_open(lua_State *L);

#endif
