// How Lua calls into the binding, and how the binding answers.
//
// Any allocation by Lua can run a finalizer, and a script's finalizer can free any handle. So a function
// first does whatever allocates (the calls marked "Allocates"), then takes objects out of their handles, and
// uses them before it allocates again. It holds nothing that a handle does not own, so it may raise anywhere.
#ifndef TYCHO_BIND_CALL_H
#define TYCHO_BIND_CALL_H

#include <lauxlib.h>
#include <lua.h>

#include "bind/stack.h"
#include "tycho/tycho.h"

typedef struct Call {
  lua_State *L;
  State *state;
  const char *name;
  tycho_status status;
  int given, arity;  // the arguments past `given` are padding
  bool is_method;
  uint16_t operation;             // its row in the table of operations, if it has one
  uint8_t options[OPTION_COUNT];  // the stack index of each option's value; 0 where it is absent
} Call;

// Its arguments are padded with nils up to `arity`. Lists of these end with an empty entry.
typedef struct Function {
  const char *name;
  int (*body)(Call *call);
  int arity;
} Function;

// The arity of a function that takes any number of arguments. In its calls, the arity is that number.
enum { VARIADIC = -1 };

// What a body returns: the top `results` values, or the failure of the C API.
int call_result(Call *call, tycho_status status, int results);

// Returns the failure of the C API from a body.
#define CHECK(call, expression)                                    \
  do {                                                             \
    tycho_status failure = (expression);                           \
    if (failure != TYCHO_OK) return call_result(call, failure, 0); \
  } while (0)

__attribute__((cold)) void rename_origin(const char *name);

// Errors and profiles show this name in place of the one that the function is registered under.
static inline void call_rename(Call *call, const char *name) {
  call->name = name;
  if (call->state->origin_readers) rename_origin(name);
}

// Raises a failure at once. After call_result, a lack of memory would run the body again.
void call_must(const Call *call, tycho_status status);

// Raises "script.lua:12: tycho: KIND: name: message".
_Noreturn void call_raise(const Call *call, tycho_status kind, const char *format, ...)
    __attribute__((cold, format(printf, 3, 4)));

// Raises "<name> must be <expected>, got <the value at index>".
_Noreturn void call_expected(const Call *call, int index, const char *name, const char *expected)
    __attribute__((cold, noinline));

#endif
