// `require("tycho.tokenizer")`: loading, the small members of the handles, and their metatables.
#include "bind/frame.h"
#include "bind/messages.h"
#include "bind/sharing.h"
#include "tokenizer/bind/characters.h"
#include "tokenizer/bind/methods.h"
#include "tokenizer/gguf/translation.h"

// About what a token costs, with its merge.
#define BYTES_PER_TOKEN 96

#define CHAT_MODULE "tycho.chat"
#define GGUF_MODULE "tycho.tokenizer.gguf"  // internal, for saving a model
#define OWN_STATE_KEY "tycho.tokenizer.state"

// The collector cannot see a tokenizer's megabytes, and would let dropped ones pile up.
static void pace_collector(lua_State *L, const State *state, size_t bytes) {
  if ((!state || state->auto_collect) && lua_gc(L, LUA_GCISRUNNING, 0))
    lua_gc(L, LUA_GCSTEP, (int)(bytes >> 10));
}

static const char *read_path(const Call *call) {
  const State *state = find_state(call->L);
  if (state && state->restricted)
    call_raise(call, TYCHO_ERROR_UNSUPPORTED, "a restricted state reads no files");
  return read_string(call, 1, "path");
}

static int load(Call *call) {
  lua_State *L = call->L;
  const char *path = read_path(call);
  Object *object = push_object(L, &TOKENIZER);
  raise_if_failed(call, tokenizer_load(&object->tokenizer, path));
  object->size = vocabulary_size(&object->tokenizer->vocabulary);
  pace_collector(L, find_state(L), object->size * BYTES_PER_TOKEN + CACHED_WORDS * sizeof(CachedWord));
  return 1;
}

// See SHARE_TOKENIZER_KEY.
static int share(lua_State *L) {
  const Object *other = lua_touserdata(L, 1);
  if (!other->tokenizer) return luaL_error(L, "a freed Tokenizer cannot go to another state");
  Object *object = push_object(L, &TOKENIZER);
  object->tokenizer = tokenizer_retain(other->tokenizer);
  object->size = other->size;
  return 1;
}

// The text of the tokenizer.json that a GGUF file stands for.
static int translate(Call *call) {
  const char *path = read_path(call);
  Object *object = push_object(call->L, &RESULT);
  Translation translation = {0};
  tycho_status status = gguf_translate(&translation, path, true);
  object->result = translation.text;
  translation.text = (Buffer){0};
  translation_free(&translation);
  raise_if_failed(call, status);
  return return_text(call->L, object);
}

static int token_of_id(Call *call) {
  lua_State *L = call->L;
  Object *copy = push_object(L, &RESULT);
  const Vocabulary *vocabulary = &read_open(call, &TOKENIZER)->vocabulary;
  const Token *token = vocabulary_token(vocabulary, read_size(call, 2, "id"));
  lua_pushnil(L);
  if (!token) return 1;
  Text spelling = vocabulary_text(vocabulary, token->spelling);
  raise_if_failed(call, buffer_append_text(&copy->result, spelling));
  return return_text(L, copy);
}

static int id_of_token(Call *call) {
  read_self(call, &TOKENIZER);
  Text spelling = read_text(call, 2, "token");
  uint32_t id = vocabulary_find(&read_open(call, &TOKENIZER)->vocabulary, spelling);
  lua_pushnil(call->L);
  if (id != NO_ID) lua_pushnumber(call->L, id);
  return 1;
}

// For the functions that a Tokenizer and a Decoder share.
static const ObjectType *type_of_self(lua_State *L) {
  return luaL_testudata(L, 1, DECODER.key) ? &DECODER : &TOKENIZER;
}

static int free_object(Call *call) {
  close_object(read_self(call, type_of_self(call->L)));
  return 0;
}

static int describe(Call *call) {
  lua_State *L = call->L;
  const ObjectType *type = type_of_self(L);
  const Object *self = read_self(call, type);
  const char *detail = "freed";
  if (self->tokenizer)
    detail = lua_pushfstring(L, "%d ids", (int)vocabulary_size(&self->tokenizer->vocabulary));
  lua_pushfstring(L, "%s(%s): %p", type->name, detail, (const void *)self);
  return 1;
}

static int refuse_assignment(Call *call) {
  call_raise(call, TYCHO_ERROR_ARGUMENT, READ_ONLY, assigned_key(call->L));
}

static void push_texts(lua_State *L, const Json *object) {
  lua_newtable(L);
  const char *key;
  Json *text;
  FOR_EACH_MEMBER(object, key, text) {
    lua_pushstring(L, json_text(text));
    lua_setfield(L, -2, key);
  }
}

// A second reference keeps the tokenizer alive while Lua allocates.
static const Tokenizer *push_reference(lua_State *L, const Object *self) {
  Object *reference = push_object(L, &RESULT);
  if (self->tokenizer) reference->tokenizer = tokenizer_retain(self->tokenizer);
  return reference->tokenizer;
}

static bool push_property(lua_State *L, const Object *self, const char *name) {
  if (strcmp(name, "size") == 0) {
    lua_pushnumber(L, (double)self->size);
    return true;
  }
  bool is_folder = strcmp(name, "folder") == 0, is_roles = strcmp(name, "special_tokens") == 0;
  if (!is_folder && !is_roles && strcmp(name, "gguf_templates") != 0) return false;
  const Tokenizer *tokenizer = push_reference(L, self);
  if (!tokenizer) return false;
  if (is_roles || (!is_folder && tokenizer->chat_templates)) {
    push_texts(L, is_roles ? tokenizer->roles : tokenizer->chat_templates);
  } else {
    lua_pushstring(L, is_folder ? tokenizer->folder : NULL);
  }
  close_object(lua_touserdata(L, -2));
  return true;
}

// Its module is loaded at the first use.
static bool push_method_written_in_lua(lua_State *L, const char *name) {
  if (strcmp(name, "apply_chat_template") != 0) return false;
  luaL_findtable(L, LUA_REGISTRYINDEX, "_LOADED", 0);
  lua_getfield(L, -1, CHAT_MODULE);
  if (!lua_istable(L, -1)) {
    lua_pushliteral(L, "require");
    lua_rawget(L, LUA_GLOBALSINDEX);
    if (lua_isnil(L, -1)) return false;
    lua_pushliteral(L, CHAT_MODULE);
    lua_call(L, 1, 1);
  }
  lua_getfield(L, -1, name);
  return true;
}

// The upvalue is the table of methods.
static int find_member(lua_State *L) {
  lua_settop(L, 2);
  lua_pushvalue(L, 2);
  lua_rawget(L, lua_upvalueindex(1));
  const Object *self = lua_isnil(L, -1) ? luaL_testudata(L, 1, TOKENIZER.key) : NULL;
  if (!self || lua_type(L, 2) != LUA_TSTRING) return 1;
  const char *name = lua_tostring(L, 2);
  if (strlen(name) != lua_objlen(L, 2) ||
      !(push_property(L, self, name) || push_method_written_in_lua(L, name)))
    lua_pushnil(L);
  return 1;
}

// Never raises: an error from a finalizer can crash LuaJIT. The upvalue is the type's key.
static int finalize(lua_State *L) {
  Object *object = luaL_testudata(L, 1, lua_tostring(L, lua_upvalueindex(1)));
  if (object) close_object(object);
  return 0;
}

static const Function FUNCTIONS[] = {{"load", load, 1}, {0}};
static const Function GGUF_FUNCTIONS[] = {{"translate", translate, 1}, {0}};
static const Function TOKENIZER_METHODS[] = {
    {"encode", bound_encode, 3},
    {"encode_batch", bound_encode_batch, 3},
    {"decode", bound_decode, VARIADIC},
    {"decoder", bound_new_decoder, 2},
    {"token", token_of_id, 2},
    {"bytes", bound_bytes, 2},
    {"id", id_of_token, 2},
    {"free", free_object, 1},
    {0},
};
static const Function DECODER_METHODS[] = {
    {"push", bound_push, 2}, {"finish", bound_finish, 1}, {"free", free_object, 1}, {0}};
static const Function NO_METHODS[] = {{0}};
static const Function METAMETHODS[] = {
    {"__tostring", describe, 1}, {"__newindex", refuse_assignment, 3}, {0}};

static int dispatch(lua_State *L) {
  Call call;
  return frame_begin(&call, L)->body(&call);
}

static void add_functions(lua_State *L, State *state, const Function *functions, bool are_methods) {
  for (const Function *function = functions; function->name; function++)
    frame_set_function(L, state, function, are_methods, 0, dispatch);
}

// The module works without `tycho.core`, so it has a State of its own, for the names of options.
static State *own_state(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, OWN_STATE_KEY);
  State *state = lua_touserdata(L, -1);
  if (state) return state;
  state = lua_newuserdata(L, sizeof *state);
  *state = (State){0};
  register_options(L, state);
  lua_setfield(L, LUA_REGISTRYINDEX, OWN_STATE_KEY);
  return state;
}

// Objects from an earlier `require` keep their metatable. The registry gets a new one only when it is whole.
static void register_type(lua_State *L, State *state, const ObjectType *type, const Function *methods) {
  luaL_getmetatable(L, type->key);
  if (!lua_isnil(L, -1)) return;
  lua_newtable(L);
  add_functions(L, state, METAMETHODS, false);
  lua_pushstring(L, type->name);
  lua_setfield(L, -2, "__metatable");
  lua_pushstring(L, type->key);
  lua_pushcclosure(L, finalize, 1);
  lua_setfield(L, -2, "__gc");
  lua_newtable(L);
  add_functions(L, state, methods, true);
  lua_pushcclosure(L, find_member, 1);
  lua_setfield(L, -2, "__index");
  lua_setfield(L, LUA_REGISTRYINDEX, type->key);
}

TYCHO_API int luaopen_tycho_tokenizer(lua_State *L);

int luaopen_tycho_tokenizer(lua_State *L) {
  State *state = own_state(L);
  register_type(L, state, &TOKENIZER, TOKENIZER_METHODS);
  register_type(L, state, &DECODER, DECODER_METHODS);
  register_type(L, state, &RESULT, NO_METHODS);
  register_characters(L);
  lua_pushcfunction(L, share);
  lua_setfield(L, LUA_REGISTRYINDEX, SHARE_TOKENIZER_KEY);
  luaL_findtable(L, LUA_REGISTRYINDEX, "_LOADED", 0);
  lua_newtable(L);
  add_functions(L, state, GGUF_FUNCTIONS, false);
  lua_setfield(L, -2, GGUF_MODULE);
  lua_newtable(L);
  add_functions(L, state, FUNCTIONS, false);
  return 1;
}
