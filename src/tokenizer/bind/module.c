// `require("tycho.tokenizer")`. Any allocation by Lua can run a finalizer that frees a handle, so a function
// pushes what it needs first, then looks into `self`, and builds its result in a buffer that only it can
// reach.
#include "base/lua_limits.h"
#include "bind/messages.h"
#include "tokenizer/bind/frame.h"
#include "tokenizer/decoder.h"
#include "tokenizer/tokenizer.h"

// About what a token costs, with its merge.
#define BYTES_PER_TOKEN 96

typedef struct ObjectType {
  const char *name;
  const char *key;  // of its metatable in the registry
} ObjectType;

static const ObjectType TOKENIZER = {"Tokenizer", "tycho.Tokenizer"};
static const ObjectType DECODER = {"Decoder", "tycho.Decoder"};
static const ObjectType RESULT = {"private", "tycho.TokenizerResult"};

// The userdata of all three types. All zero is a closed one.
typedef struct Object {
  Tokenizer *tokenizer;  // a reference
  size_t size;           // a Tokenizer's, which outlives `free`
  Decoder decoder;
  Buffer result;
} Object;

static Object *push_object(lua_State *L, const ObjectType *type) {
  Object *object = lua_newuserdata(L, sizeof *object);
  *object = (Object){0};
  luaL_setmetatable(L, type->key);
  return object;
}

static void close_object(Object *object) {
  tokenizer_release(object->tokenizer);
  object->tokenizer = NULL;
  buffer_free(&object->result);
}

static Object *take_self(lua_State *L, const ObjectType *type) {
  Object *self = luaL_testudata(L, 1, type->key);
  if (self) return self;
  raise_error(L, TYCHO_ERROR_ARGUMENT, "self must be a %s; call a method with a colon", type->name);
}

static Tokenizer *take_open(lua_State *L, const ObjectType *type) {
  Tokenizer *tokenizer = take_self(L, type)->tokenizer;
  if (!tokenizer) raise_error(L, TYCHO_ERROR_ARGUMENT, "self is a freed %s", type->name);
  return tokenizer;
}

// Starts a method with that many arguments, counting `self`.
static void begin(lua_State *L, const ObjectType *type, int count) {
  take_self(L, type);
  take_arguments(L, count, true);
}

static Buffer *push_result(lua_State *L) {
  return &push_object(L, &RESULT)->result;
}

static int return_text(lua_State *L, Buffer *result) {
  Text text = buffer_text(result);
  lua_pushlstring(L, text.bytes, text.length);
  buffer_free(result);
  return 1;
}

static int return_ids(lua_State *L, Buffer *result) {
  size_t count = BUFFER_COUNT(result, uint32_t);
  if (count > LONGEST_LUA_LIST)
    raise_error(L, TYCHO_ERROR_MEMORY, "a table holds at most 2^27 ids, got %zu", count);
  lua_createtable(L, (int)count, 0);
  for (int i = 0; i < (int)count; i++) {
    lua_pushnumber(L, ((const uint32_t *)result->data)[i]);
    lua_rawseti(L, -2, i + 1);
  }
  buffer_free(result);
  return 1;
}

// The collector cannot see a tokenizer's megabytes, and would let dropped ones pile up.
static void pace_collector(lua_State *L, const State *state, size_t bytes) {
  if ((!state || state->auto_collect) && lua_gc(L, LUA_GCISRUNNING, 0))
    lua_gc(L, LUA_GCSTEP, (int)(bytes >> 10));
}

static int load(lua_State *L) {
  const State *state = find_state(L);
  if (state && state->restricted)
    raise_error(L, TYCHO_ERROR_UNSUPPORTED, "a restricted state reads no files");
  take_arguments(L, 1, false);
  Text path = take_text(L, 1, "path");
  if (strlen(path.bytes) != path.length)
    raise_error(L, TYCHO_ERROR_ARGUMENT, "path must not contain a zero byte");
  Object *object = push_object(L, &TOKENIZER);
  raise_if_failed(L, tokenizer_load(&object->tokenizer, path.bytes));
  object->size = vocabulary_size(&object->tokenizer->vocabulary);
  pace_collector(L, state, object->size * BYTES_PER_TOKEN);
  return 1;
}

static int encode(lua_State *L) {
  begin(L, &TOKENIZER, 3);
  Text text = take_text(L, 2, "text");
  bool add_special_tokens = take_flag_option(L, 3, "add_special_tokens", true);
  Buffer *ids = push_result(L);
  raise_if_failed(L, tokenizer_encode(take_open(L, &TOKENIZER), ids, text, add_special_tokens));
  return return_ids(L, ids);
}

static int decode(lua_State *L) {
  begin(L, &TOKENIZER, 3);
  Decoder decoder = {.skip_special_tokens = take_flag_option(L, 3, "skip_special_tokens", false)};
  Buffer *text = push_result(L);
  const Vocabulary *vocabulary = &take_open(L, &TOKENIZER)->vocabulary;
  size_t count = take_list_length(L, 2, "ids");
  for (int i = 1; i <= (int)count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 2, i);
    raise_if_failed(L, decoder_push(&decoder, text, vocabulary, take_id(L, -1, "each id")));
  }
  raise_if_failed(L, decoder_finish(&decoder, text));
  return return_text(L, text);
}

static int token_of_id(lua_State *L) {
  begin(L, &TOKENIZER, 2);
  Buffer *copy = push_result(L);
  const Vocabulary *vocabulary = &take_open(L, &TOKENIZER)->vocabulary;
  const Token *token = vocabulary_token(vocabulary, take_id(L, 2, "id"));
  lua_pushnil(L);
  if (!token) return 1;
  Text spelling = vocabulary_text(vocabulary, token->spelling);
  raise_if_failed(L, buffer_append(copy, spelling.bytes, spelling.length));
  return return_text(L, copy);
}

static int id_of_token(lua_State *L) {
  begin(L, &TOKENIZER, 2);
  Text spelling = take_text(L, 2, "token");
  uint32_t id = vocabulary_find(&take_open(L, &TOKENIZER)->vocabulary, spelling);
  lua_pushnil(L);
  if (id != NO_ID) lua_pushnumber(L, id);
  return 1;
}

static int new_decoder(lua_State *L) {
  begin(L, &TOKENIZER, 2);
  Object *object = push_object(L, &DECODER);
  object->decoder.skip_special_tokens = take_flag_option(L, 2, "skip_special_tokens", false);
  object->tokenizer = tokenizer_retain(take_open(L, &TOKENIZER));
  return 1;
}

static int push(lua_State *L) {
  begin(L, &DECODER, 2);
  uint64_t id = take_id(L, 2, "id");
  Buffer *text = push_result(L);
  const Vocabulary *vocabulary = &take_open(L, &DECODER)->vocabulary;
  raise_if_failed(L, decoder_push(&take_self(L, &DECODER)->decoder, text, vocabulary, id));
  return return_text(L, text);
}

static int finish(lua_State *L) {
  begin(L, &DECODER, 1);
  Buffer *text = push_result(L);
  take_open(L, &DECODER);
  raise_if_failed(L, decoder_finish(&take_self(L, &DECODER)->decoder, text));
  return return_text(L, text);
}

// For the functions that a Tokenizer and a Decoder share.
static const ObjectType *type_of_self(lua_State *L) {
  return luaL_testudata(L, 1, DECODER.key) ? &DECODER : &TOKENIZER;
}

static int free_object(lua_State *L) {
  begin(L, type_of_self(L), 1);
  close_object(lua_touserdata(L, 1));
  return 0;
}

static int describe(lua_State *L) {
  const ObjectType *type = type_of_self(L);
  const Object *self = take_self(L, type);
  const char *detail = "freed";
  if (self->tokenizer)
    detail = lua_pushfstring(L, "%d ids", (int)vocabulary_size(&self->tokenizer->vocabulary));
  lua_pushfstring(L, "%s(%s): %p", type->name, detail, (const void *)self);
  return 1;
}

static int refuse_assignment(lua_State *L) {
  raise_error(L, TYCHO_ERROR_ARGUMENT, READ_ONLY, assigned_key(L));
}

// The upvalue is the table of methods.
static int find_member(lua_State *L) {
  lua_settop(L, 2);
  lua_pushliteral(L, "size");
  const Object *tokenizer = lua_rawequal(L, 2, 3) ? luaL_testudata(L, 1, TOKENIZER.key) : NULL;
  if (tokenizer) {
    lua_pushnumber(L, (double)tokenizer->size);
  } else {
    lua_pushvalue(L, 2);
    lua_rawget(L, lua_upvalueindex(1));
  }
  return 1;
}

// Never raises: an error from a finalizer can crash LuaJIT. The upvalue is the type's key.
static int finalize(lua_State *L) {
  Object *object = luaL_testudata(L, 1, lua_tostring(L, lua_upvalueindex(1)));
  if (object) close_object(object);
  return 0;
}

static const luaL_Reg FUNCTIONS[] = {{"load", load}, {0}};
static const luaL_Reg TOKENIZER_METHODS[] = {
    {"encode", encode},
    {"decode", decode},
    {"decoder", new_decoder},
    {"token", token_of_id},
    {"id", id_of_token},
    {"free", free_object},
    {0},
};
static const luaL_Reg DECODER_METHODS[] = {{"push", push}, {"finish", finish}, {"free", free_object}, {0}};
static const luaL_Reg NO_METHODS[] = {{0}};
static const luaL_Reg METAMETHODS[] = {{"__tostring", describe}, {"__newindex", refuse_assignment}, {0}};

// Objects from an earlier `require` keep their metatable. The registry gets a new one only when it is whole.
static void register_type(lua_State *L, const ObjectType *type, const luaL_Reg *methods) {
  luaL_getmetatable(L, type->key);
  if (!lua_isnil(L, -1)) return;
  lua_newtable(L);
  set_named_functions(L, METAMETHODS);
  lua_pushstring(L, type->name);
  lua_setfield(L, -2, "__metatable");
  lua_pushstring(L, type->key);
  lua_pushcclosure(L, finalize, 1);
  lua_setfield(L, -2, "__gc");
  lua_newtable(L);
  set_named_functions(L, methods);
  lua_pushcclosure(L, find_member, 1);
  lua_setfield(L, -2, "__index");
  lua_setfield(L, LUA_REGISTRYINDEX, type->key);
}

TYCHO_API int luaopen_tycho_tokenizer(lua_State *L);

int luaopen_tycho_tokenizer(lua_State *L) {
  register_type(L, &TOKENIZER, TOKENIZER_METHODS);
  register_type(L, &DECODER, DECODER_METHODS);
  register_type(L, &RESULT, NO_METHODS);
  lua_newtable(L);
  set_named_functions(L, FUNCTIONS);
  return 1;
}
