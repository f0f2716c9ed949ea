// Tycho in a Lua state, for hosts and for Lua modules written in C. These functions are in libtycho_lua,
// which takes LuaJIT's functions from the program. tycho.h does not include this header.
#ifndef TYCHO_LUA_H
#define TYCHO_LUA_H

#include "tycho/status.h"

struct lua_State;

typedef struct tycho_lua_options {
  // Leaves out raw pointers, files, kernels, foreign calls and the pools' limits, for the life of the state.
  // It is refused if Tycho is already open there without it.
  bool restricted;
} tycho_lua_options;

// Pushes the module and lets `require` find it, without reading a file. The state needs the base and string
// libraries. It may be repeated. It never raises, and pushes nothing if it fails. `options` may be NULL.
TYCHO_API tycho_status tycho_lua_open(struct lua_State *L, const tycho_lua_options *options);

// Pushes a model that shares the weights and the tokenizer of the one at `index` in another state. In a
// restricted state it can do all that needs no file. Tycho must be open in both, and no other thread may be
// using either. It never raises, and pushes nothing if it fails.
TYCHO_API tycho_status tycho_lua_share_model(struct lua_State *L, struct lua_State *from, int index);

// The object at `index`, or NULL if that value is freed or of another type. These never raise.
//
// The result is borrowed from the script, which can free it whenever Lua runs or allocates. Retain it to keep
// it for longer, even past lua_close.
TYCHO_API tycho_array *tycho_lua_to_array(struct lua_State *L, int index);
TYCHO_API tycho_device *tycho_lua_to_device(struct lua_State *L, int index);
TYCHO_API tycho_event *tycho_lua_to_event(struct lua_State *L, int index);
TYCHO_API tycho_gemm_plan *tycho_lua_to_gemm_plan(struct lua_State *L, int index);
TYCHO_API tycho_graph *tycho_lua_to_graph(struct lua_State *L, int index);
TYCHO_API tycho_index *tycho_lua_to_index(struct lua_State *L, int index);
TYCHO_API tycho_quantized *tycho_lua_to_quantized(struct lua_State *L, int index);
TYCHO_API tycho_stream *tycho_lua_to_stream(struct lua_State *L, int index);

// All the functions below can raise a Lua error, as those of lauxlib.h do. They do so unless Tycho is open in
// the state, through tycho_lua_open or `require("tycho")`.

// The same, but an `argument` error in place of NULL.
TYCHO_API tycho_array *tycho_lua_check_array(struct lua_State *L, int index);
TYCHO_API tycho_device *tycho_lua_check_device(struct lua_State *L, int index);
TYCHO_API tycho_event *tycho_lua_check_event(struct lua_State *L, int index);
TYCHO_API tycho_gemm_plan *tycho_lua_check_gemm_plan(struct lua_State *L, int index);
TYCHO_API tycho_graph *tycho_lua_check_graph(struct lua_State *L, int index);
TYCHO_API tycho_index *tycho_lua_check_index(struct lua_State *L, int index);
TYCHO_API tycho_quantized *tycho_lua_check_quantized(struct lua_State *L, int index);
TYCHO_API tycho_stream *tycho_lua_check_stream(struct lua_State *L, int index);

// Pushes a handle with a reference of its own, or nil for NULL. An array joins the script's current scope.
TYCHO_API void tycho_lua_push_array(struct lua_State *L, tycho_array *array);
TYCHO_API void tycho_lua_push_device(struct lua_State *L, tycho_device *device);
TYCHO_API void tycho_lua_push_event(struct lua_State *L, tycho_event *event);
TYCHO_API void tycho_lua_push_gemm_plan(struct lua_State *L, tycho_gemm_plan *plan);
TYCHO_API void tycho_lua_push_graph(struct lua_State *L, tycho_graph *graph);
TYCHO_API void tycho_lua_push_index(struct lua_State *L, tycho_index *index);
TYCHO_API void tycho_lua_push_quantized(struct lua_State *L, tycho_quantized *array);
TYCHO_API void tycho_lua_push_stream(struct lua_State *L, tycho_stream *stream);

// What `tycho.device()` and `tycho.current_stream()` give in the coroutine `L`: borrowed, and never NULL.
// A NULL `device` is the current one.
TYCHO_API tycho_device *tycho_lua_current_device(struct lua_State *L);
TYCHO_API tycho_stream *tycho_lua_current_stream(struct lua_State *L, tycho_device *device);

// Unless `status` is TYCHO_OK, raises it with tycho_error_message(), in the form of Tycho's own errors.
TYCHO_API void tycho_lua_check_status(struct lua_State *L, tycho_status status);

#endif
