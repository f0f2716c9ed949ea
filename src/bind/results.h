// Building the values that functions return. Everything here allocates.
#ifndef TYCHO_BIND_RESULTS_H
#define TYCHO_BIND_RESULTS_H

#include "bind/call.h"

// Gives the table on top of the stack a metatable that holds only `__tostring`. The registry keeps it as
// `name`.
void set_printer(lua_State *L, const char *name, lua_CFunction to_string);

// A list that prints as `{2, 3}`.
void push_integers(lua_State *L, const int64_t *values, int count);

// Whether a Lua number holds it exactly: a float, or an integer within 2^53.
bool fits_number(tycho_scalar value);

// A number, or past 2^53 a 64-bit FFI integer.
void push_scalar(lua_State *L, tycho_scalar value);

// `{ dtype, shape }`.
void push_array_form(lua_State *L, tycho_dtype dtype, const tycho_shape *shape);

// These set a field of the table on top of the stack. A NULL string, or an empty text, leaves it nil.
void set_number(lua_State *L, const char *key, double value);
void set_string(lua_State *L, const char *key, const char *value);
void set_text(lua_State *L, const char *key, const char *value);
void set_flag(lua_State *L, const char *key, bool value);

#endif
