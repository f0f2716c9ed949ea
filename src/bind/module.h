// The module `tycho.core`, and the lists of functions that make it up, apart from those in array.h.
#ifndef TYCHO_BIND_MODULE_H
#define TYCHO_BIND_MODULE_H

#include "bind/call.h"

extern const Function device_functions[], dtype_functions[], stream_functions[], event_constructors[],
    gemm_plan_constructors[];
extern const Function memory_functions[], io_functions[], kernel_constructors[], foreign_constructors[],
    dlpack_constructors[];

// For Tycho's own Lua files.
extern const Function internal_functions[], capture_functions[], compile_functions[], program_functions[],
    recording_functions[], wrapper_functions[], json_functions[], text_file_functions[], gguf_functions[],
    timer_functions[], info_functions[], profile_functions[], census_functions[], table_functions[],
    worker_functions[];

// Creates the metatables, and adds each type's method table to the table on top of the stack, by name.
void register_metatables(lua_State *L, State *state);

// Pushes the module. It is made once for each state, and only then does `restricted` count.
void push_core(lua_State *L, bool restricted);

// The same as a loader. It is exported for tycho/core.so alone.
TYCHO_API int tycho_lua_private_open_core(lua_State *L);

#endif
