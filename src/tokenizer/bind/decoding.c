// `decode`, `bytes`, `decoder`, and the methods of a Decoder.
#include "bind/frame.h"
#include "tokenizer/bind/methods.h"

// This module does not link the library of arrays, so it knows them by the names that hide their metatables.
static bool is_array(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA || !luaL_getmetafield(L, index, "__metatable")) return false;
  const char *name = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
  return strcmp(name, "DeviceArray") == 0 || strcmp(name, "HostArray") == 0;
}

// Puts a list of its values in the place of an array.
static void convert_array(const Call *call, int index, const char *name) {
  lua_State *L = call->L;
  lua_getfield(L, index, "ndim");
  lua_getfield(L, index, "dtype");
  const char *dtype = lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
  if (lua_tointeger(L, -2) != 1 || !strstr(dtype, "int"))
    call_raise(call, TYCHO_ERROR_ARGUMENT, "%s must have one axis and an integer dtype, got %d and %s", name,
               (int)lua_tointeger(L, -2), dtype);
  lua_getfield(L, index, "table");
  lua_pushvalue(L, index);
  lua_call(L, 1, 1);
  lua_replace(L, index);
}

// Pushes an object with an open decoder.
static Object *push_decoder(const Call *call, const ObjectType *type) {
  Object *object = push_object(call->L, type);
  object->decoder.skip_special_tokens =
      read_flag(call, OPTION(call, skip_special_tokens), "skip_special_tokens");
  object->decoder.is_stream = type == &DECODER;
  Tokenizer *tokenizer = object->tokenizer = tokenizer_retain(read_open(call, &TOKENIZER));
  raise_if_failed(call, decoder_open(&object->decoder, &tokenizer->decoder, &tokenizer->vocabulary));
  return object;
}

static void push_ids(const Call *call, Decoder *decoder, int index, const char *name) {
  lua_State *L = call->L;
  int top = lua_gettop(L);
  if (is_array(L, index)) convert_array(call, index, name);
  lua_settop(L, top);
  for (int i = 1, count = read_list(call, index, name, "a list of integers or an array"); i <= count;
       i++, lua_pop(L, 1)) {
    lua_rawgeti(L, index, i);
    raise_if_failed(call, decoder_push(decoder, read_size(call, -1, "each id")));
  }
}

static bool is_list(lua_State *L, int index) {
  return lua_istable(L, index) && sequence_length(L, index) >= 0;
}

static int return_decoded(lua_State *L, Object *work) {
  work->result = work->decoder.text;
  work->decoder.text = (Buffer){0};
  return return_text(L, work);
}

// In `decode(encode(...))`, the offsets and the type ids may follow the ids.
int bound_decode(Call *call) {
  if (call->given != 4 || !is_list(call->L, 3) || !is_list(call->L, 4)) {
    call->arity = 3;
    frame_fit_arguments(call, lua_gettop(call->L));
    read_options(call, 3, ALLOW(skip_special_tokens));
  }
  Object *work = push_decoder(call, &RESULT);
  push_ids(call, &work->decoder, 2, "ids");
  raise_if_failed(call, decoder_finish(&work->decoder));
  return return_decoded(call->L, work);
}

int bound_bytes(Call *call) {
  Object *work = push_decoder(call, &RESULT);
  uint64_t id = read_size(call, 2, "id");
  const Token *token = vocabulary_token(work->decoder.vocabulary, id);
  if (!token || token->special) {
    close_object(work);
    lua_pushnil(call->L);
    return 1;
  }
  raise_if_failed(call, decoder_token_bytes(&work->decoder, id));
  return return_decoded(call->L, work);
}

int bound_new_decoder(Call *call) {
  read_options(call, 2, ALLOW(skip_special_tokens) | ALLOW(after));
  Object *object = push_decoder(call, &DECODER);
  if (OPTION(call, after)) push_ids(call, &object->decoder, OPTION(call, after), "after");
  decoder_forget_text(&object->decoder);
  return 1;
}

// A finalizer can free the decoder while Lua makes the string, so Lua gets a copy.
static void push_new_text(const Call *call, const Decoder *decoder) {
  char copy[256];
  size_t length = decoder->text.size;
  if (length <= sizeof copy) {
    lua_pushlstring(call->L, memcpy(copy, buffer_text(&decoder->text).bytes, length), length);
    return;
  }
  Object *work = push_object(call->L, &RESULT);
  read_open(call, &DECODER);
  raise_if_failed(call, buffer_append_text(&work->result, buffer_text(&decoder->text)));
  return_text(call->L, work);
}

// The decoder moves on only once Lua has had the memory for the text. Without an id, it finishes.
static int step(const Call *call, Decoder *decoder, const uint64_t *id) {
  read_open(call, &DECODER);
  raise_if_failed(call, decoder_begin(decoder));
  raise_if_failed(call, id ? decoder_push(decoder, *id) : decoder_finish(decoder));
  push_new_text(call, decoder);
  decoder_commit(decoder);
  return 1;
}

int bound_push(Call *call) {
  Object *self = read_self(call, &DECODER);
  return step(call, &self->decoder, &(uint64_t){read_size(call, 2, "id")});
}

int bound_finish(Call *call) {
  return step(call, &read_self(call, &DECODER)->decoder, NULL);
}
