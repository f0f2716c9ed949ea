// Making, finding and closing the objects, and reading the arguments that several methods take.
#include "tokenizer/bind/object.h"

#include "bind/messages.h"
#include "bind/sharing.h"

const ObjectType TOKENIZER = {"Tokenizer", TOKENIZER_KEY};
const ObjectType DECODER = {"Decoder", "tycho.Decoder"};
const ObjectType RESULT = {"private", "tycho.TokenizerResult"};

Object *push_object(lua_State *L, const ObjectType *type) {
  Object *object = lua_newuserdata(L, sizeof *object);
  *object = (Object){0};
  luaL_setmetatable(L, type->key);
  return object;
}

void close_object(Object *object) {
  decoder_close(&object->decoder);
  tokenizer_release(object->tokenizer);
  object->tokenizer = NULL;
  buffer_free(&object->result);
  buffer_free(&object->details);
  buffer_free(&object->marks);
}

Object *read_self(const Call *call, const ObjectType *type) {
  Object *self = luaL_testudata(call->L, 1, type->key);
  if (self) return self;
  call_raise(call, TYCHO_ERROR_ARGUMENT, "self must be a %s", type->name);
}

Tokenizer *read_open(const Call *call, const ObjectType *type) {
  Tokenizer *tokenizer = read_self(call, type)->tokenizer;
  if (!tokenizer) call_raise(call, TYCHO_ERROR_ARGUMENT, "self is a freed %s", type->name);
  return tokenizer;
}

Text read_text(const Call *call, int index, const char *name) {
  if (lua_type(call->L, index) != LUA_TSTRING) call_expected(call, index, name, "a string");
  return (Text){lua_tostring(call->L, index), lua_objlen(call->L, index)};
}

int read_list(const Call *call, int index, const char *name, const char *expected) {
  if (!lua_istable(call->L, index)) call_expected(call, index, name, expected);
  int64_t count = sequence_length(call->L, index);
  if (count < 0) call_raise(call, TYCHO_ERROR_ARGUMENT, NOT_A_LIST, name);
  return (int)count;
}

int return_text(lua_State *L, Object *object) {
  Text text = buffer_text(&object->result);
  lua_pushlstring(L, text.bytes, text.length);
  close_object(object);
  return 1;
}
