// Arity and errors.
#include "bind/frame.h"
#include "bind/interrupts.h"

#include "base/printing.h"
#include "bind/messages.h"

void call_raise(const Call *call, tycho_status kind, const char *format, ...) {
  lua_State *L = call->L;
  char message[TYCHO_MESSAGE_SIZE], source[TYCHO_SOURCE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  vformat_text(message, sizeof message, format, arguments);
  va_end(arguments);
  bool lacks_object = call->is_method && lua_type(L, 1) != LUA_TUSERDATA;
  if (call->state->origin_readers) call->state->exchange_origin(NULL);
  if (kind == TYCHO_ERROR_INTERRUPTED) interrupts_deliver(L);
  find_source(L, find_state(L), source);
  lua_pushfstring(L, "%s%stycho: %s: %s: %s%s", source, *source ? ": " : "", tycho_status_name(kind),
                  call->name, message, lacks_object ? "; call a method with a colon" : "");
  lua_error(L);
  __builtin_unreachable();
}

// Tycho's objects hide their metatables behind the names of their types.
static const char *type_name(lua_State *L, int index) {
  const char *plain = luaL_typename(L, index);
  bool is_hidden = lua_type(L, index) == LUA_TUSERDATA && luaL_getmetafield(L, index, "__metatable");
  return is_hidden && lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : plain;
}

void call_expected(const Call *call, int index, const char *name, const char *expected) {
  lua_State *L = call->L;
  char actual[64];
  if (lua_type(L, index) == LUA_TNUMBER) {
    double number = lua_tonumber(L, index);
    format_text(actual, sizeof actual, number == number ? "%.16g" : "NaN", number);
  } else if (lua_type(L, index) == LUA_TSTRING) {
    format_text(actual, sizeof actual, "the string \"%.40s\"", lua_tostring(L, index));
  } else {
    format_text(actual, sizeof actual, "%s", type_name(L, index));
  }
  call_raise(call, TYCHO_ERROR_ARGUMENT, "%s must be %s, got %s", name, expected, actual);
}

void frame_fit_arguments(Call *call, int count) {
  if (call->arity == VARIADIC) call->arity = count;
  for (; count > call->arity; count--, lua_pop(call->L, 1)) {
    if (lua_isnil(call->L, count)) continue;
    call_raise(call, TYCHO_ERROR_ARGUMENT,
               "expected at most %d arguments, got %d; a shape, axes or options go in one table",
               call->arity - call->is_method, count - call->is_method);
  }
  call->given = count;
  for (; count < call->arity; count++) lua_pushnil(call->L);
}

void frame_set_function(lua_State *L, State *state, const Function *function, bool is_method, int operation,
                        lua_CFunction dispatch) {
  Call call = {.state = state,
               .name = function->name,
               .given = function->arity,
               .arity = function->arity,
               .is_method = is_method,
               .operation = (uint16_t)operation};
  *(Bound *)lua_newuserdata(L, sizeof(Bound)) = (Bound){call, function->body};
  lua_pushcclosure(L, dispatch, 1);
  lua_setfield(L, -2, function->name);
}
