// The C side of lua/tycho/cdata.lua, whose `inspect` describes one value.
#include "bind/cdata.h"

#include <string.h>

#include "bind/arguments.h"

typedef enum Form { FORM_OTHER, FORM_POINTER, FORM_ARRAY, FORM_INT64, FORM_UINT64 } Form;

static void *to_address(int64_t value) {
  return (void *)(uintptr_t)value;  // NOLINT(performance-no-int-to-ptr): Lua holds addresses as numbers
}

// A script can write 64-bit integers even where it has no FFI, and there their text, such as "-5LL", tells
// them. With the FFI a text proves nothing, since any struct can be given a `__tostring`.
static Form form_by_text(lua_State *L, int index) {
  if (!luaL_callmeta(L, index, "__tostring")) return FORM_OTHER;
  const char *text = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
  const char *digits = text + (*text == '-'), *suffix = digits + strspn(digits, "0123456789");
  Form form = strcmp(suffix, "LL") == 0 ? FORM_INT64 : strcmp(suffix, "ULL") == 0 ? FORM_UINT64 : FORM_OTHER;
  lua_pop(L, 1);
  return suffix == digits ? FORM_OTHER : form;
}

static Form form_by_type(const Call *call, int index, FfiArray *found) {
  lua_State *L = call->L;
  lua_rawgeti(L, LUA_REGISTRYINDEX, call->state->inspect_cdata);
  lua_pushvalue(L, index);
  lua_call(L, 1, 5);
  Form form = (Form)lua_tointeger(L, -5);
  *found = (FfiArray){
      .data = to_address(lua_tointeger(L, -4)),
      .nbytes = (size_t)lua_tointeger(L, -3),
      .dtype = read_dtype(call, -2, "dtype", TYCHO_DTYPE_NONE),
      .writable = lua_toboolean(L, -1),
  };
  lua_pop(L, 5);
  return form;
}

// `found` gets what applies to the form.
static Form inspect(const Call *call, int index, FfiArray *found) {
  lua_State *L = call->L;
  if (!is_cdata(call->L, index)) return FORM_OTHER;
  int value = index < 0 ? lua_gettop(L) + 1 + index : index;
  bool has_ffi = call->state->inspect_cdata != LUA_NOREF;
  Form form = has_ffi ? form_by_type(call, value, found) : form_by_text(L, value);
  if (form == FORM_INT64 || form == FORM_UINT64)
    memcpy(&found->data, lua_topointer(L, value), sizeof found->data);
  return form;
}

FfiArray read_ffi_array(const Call *call, int index, const char *name) {
  if (call->state->inspect_cdata == LUA_NOREF)
    call_raise(call, TYCHO_ERROR_UNSUPPORTED, "%s is an FFI value, which this state cannot use as a buffer",
               name);
  FfiArray array;
  Form form = inspect(call, index, &array);
  if (form == FORM_ARRAY) return array;
  if (form != FORM_POINTER) call_expected(call, index, name, "an FFI array");
  call_raise(call, TYCHO_ERROR_ARGUMENT,
             "%s is an FFI pointer, whose size is unknown; pass an array, or use tycho.wrapper():memcpy",
             name);
}

tycho_buffer read_ffi_buffer(const Call *call, int index, const char *name) {
  FfiArray found;
  Form form = inspect(call, index, &found);
  if (form == FORM_ARRAY) return (tycho_buffer){found.data, found.dtype, !found.writable};
  if (form != FORM_POINTER) call_expected(call, index, name, "an array, a pointer or a 64-bit integer");
  return (tycho_buffer){.data = found.data};
}

void *read_address(const Call *call, int index, const char *name) {
  FfiArray found;
  if (inspect(call, index, &found) != FORM_OTHER) return found.data;
  if (lua_type(call->L, index) != LUA_TNUMBER)
    call_expected(call, index, name, "an integer, or an FFI array or pointer");
  return to_address((int64_t)read_size(call, index, name));
}

bool to_scalar(const Call *call, int index, tycho_scalar *scalar) {
  int type = lua_type(call->L, index);
  if (type == LUA_TNUMBER || type == LUA_TBOOLEAN) {
    scalar->kind = TYCHO_SCALAR_FLOAT;
    scalar->as.f = type == LUA_TNUMBER ? lua_tonumber(call->L, index) : lua_toboolean(call->L, index);
    return true;
  }
  FfiArray unused;
  Form form = inspect(call, index, &unused);
  if (form != FORM_INT64 && form != FORM_UINT64) return false;
  scalar->kind = form == FORM_INT64 ? TYCHO_SCALAR_SIGNED : TYCHO_SCALAR_UNSIGNED;
  memcpy(&scalar->as, lua_topointer(call->L, index), sizeof scalar->as);
  return true;
}
