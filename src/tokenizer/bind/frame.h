// Errors and strict arguments, in the manner of src/bind. That code lives in libtycho_lua, which a program
// that only tokenizes should not have to load.
#ifndef TYCHO_TOKENIZER_BIND_FRAME_H
#define TYCHO_TOKENIZER_BIND_FRAME_H

#include <lauxlib.h>

#include "bind/stack.h"
#include "tokenizer/buffer.h"

// Sets fields of the table on top. Each function gets its name as an upvalue, for the calls below.
void set_named_functions(lua_State *L, const luaL_Reg *functions);

_Noreturn void raise_error(lua_State *L, tycho_status kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void raise_if_failed(lua_State *L, tycho_status status);

// Refuses surplus arguments, and pads missing ones with nil.
void take_arguments(lua_State *L, int count, bool is_method);

// None of these lets the collector run, unless it raises.
Text take_text(lua_State *L, int index, const char *name);
uint64_t take_id(lua_State *L, int index, const char *name);
size_t take_list_length(lua_State *L, int index, const char *name);

// Reads a table of options that may hold just this one.
bool take_flag_option(lua_State *L, int index, const char *name, bool fallback);

#endif
