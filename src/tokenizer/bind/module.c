// `require("tycho.tokenizer")`. Any allocation by Lua can run a finalizer that frees a handle, so a function
// pushes what it needs first, then looks into `self`, and builds its result in a buffer that only it can
// reach.
#include "base/lua_limits.h"
#include "bind/arguments.h"
#include "bind/frame.h"
#include "bind/messages.h"
#include "tokenizer/decoder.h"
#include "tokenizer/tokenizer.h"

// About what a token costs, with its merge.
#define BYTES_PER_TOKEN 96

#define CHAT_MODULE "tycho.chat"
#define OWN_STATE_KEY "tycho.tokenizer.state"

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

static Object *read_self(const Call *call, const ObjectType *type) {
  Object *self = luaL_testudata(call->L, 1, type->key);
  if (self) return self;
  call_raise(call, TYCHO_ERROR_ARGUMENT, "self must be a %s", type->name);
}

static Tokenizer *read_open(const Call *call, const ObjectType *type) {
  Tokenizer *tokenizer = read_self(call, type)->tokenizer;
  if (!tokenizer) call_raise(call, TYCHO_ERROR_ARGUMENT, "self is a freed %s", type->name);
  return tokenizer;
}

static void raise_if_failed(const Call *call, tycho_status status) {
  if (status) call_raise(call, status, "%s", tycho_error_message());
}

// Unlike a name, a text may hold zero bytes.
static Text read_text(const Call *call, int index, const char *name) {
  if (lua_type(call->L, index) != LUA_TSTRING) call_expected(call, index, name, "a string");
  return (Text){lua_tostring(call->L, index), lua_objlen(call->L, index)};
}

static Decoder read_decoder(Call *call, int index) {
  read_options(call, index, ALLOW(skip_special_tokens));
  return (Decoder){.skip_special_tokens =
                       read_flag(call, OPTION(call, skip_special_tokens), "skip_special_tokens")};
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

static int return_ids(const Call *call, Buffer *result) {
  lua_State *L = call->L;
  size_t count = BUFFER_COUNT(result, uint32_t);
  if (count > LONGEST_LUA_LIST)
    call_raise(call, TYCHO_ERROR_MEMORY, "a table holds at most 2^27 ids, got %zu", count);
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

static int load(Call *call) {
  lua_State *L = call->L;
  const State *state = find_state(L);
  if (state && state->restricted)
    call_raise(call, TYCHO_ERROR_UNSUPPORTED, "a restricted state reads no files");
  const char *path = read_string(call, 1, "path");
  Object *object = push_object(L, &TOKENIZER);
  raise_if_failed(call, tokenizer_load(&object->tokenizer, path));
  object->size = vocabulary_size(&object->tokenizer->vocabulary);
  pace_collector(L, state, object->size * BYTES_PER_TOKEN);
  return 1;
}

static int64_t read_bound(const Call *call, int range, int position) {
  lua_rawgeti(call->L, range, position);
  int64_t bound = read_integer(call, -1, "each end of a range");
  lua_pop(call->L, 1);
  return bound;
}

// Marks the bytes of the text that make no special token.
static void read_plain(const Call *call, Buffer *plain, size_t length, bool by_default) {
  lua_State *L = call->L;
  int option = OPTION(call, split_special_tokens);
  bool has_ranges = option && lua_istable(L, option);
  if (!has_ranges && !(option ? read_flag(call, option, "split_special_tokens") : by_default)) return;
  raise_if_failed(call, buffer_reserve(plain, length));
  memset(plain->data, !has_ranges, length);
  for (int i = 1; has_ranges && i <= (int)lua_objlen(L, option); i++, lua_pop(L, 1)) {
    lua_rawgeti(L, option, i);
    if (!lua_istable(L, -1)) call_expected(call, -1, "each range", "{ first, last }");
    int64_t first = read_bound(call, -1, 1), last = read_bound(call, -1, 2);
    if (first < 1 || last < first - 1 || last > (int64_t)length)
      call_raise(call, TYCHO_ERROR_ARGUMENT, "range %d must lie within the text's %zu bytes", i, length);
    memset((char *)plain->data + first - 1, 1, (size_t)(last - first + 1));
  }
}

static int encode(Call *call) {
  read_self(call, &TOKENIZER);
  Text text = read_text(call, 2, "text");
  read_options(call, 3, ALLOW(add_special_tokens) | ALLOW(split_special_tokens));
  int option = OPTION(call, add_special_tokens);
  bool add_special_tokens = !option || read_flag(call, option, "add_special_tokens");
  Buffer *plain = push_result(call->L), *ids = push_result(call->L);
  read_plain(call, plain, text.length, read_open(call, &TOKENIZER)->splits_special_tokens);
  raise_if_failed(call, tokenizer_encode(read_open(call, &TOKENIZER), ids, text, add_special_tokens, plain));
  buffer_free(plain);
  return return_ids(call, ids);
}

static int decode(Call *call) {
  lua_State *L = call->L;
  Decoder decoder = read_decoder(call, 3);
  Buffer *text = push_result(L);
  const Vocabulary *vocabulary = &read_open(call, &TOKENIZER)->vocabulary;
  if (!lua_istable(L, 2)) call_expected(call, 2, "ids", "a table of integers");
  int64_t count = sequence_length(L, 2);
  if (count < 0) call_raise(call, TYCHO_ERROR_ARGUMENT, NOT_A_LIST, "ids");
  for (int i = 1; i <= (int)count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 2, i);
    raise_if_failed(call, decoder_push(&decoder, text, vocabulary, read_size(call, -1, "each id")));
  }
  raise_if_failed(call, decoder_finish(&decoder, text));
  return return_text(L, text);
}

static int token_of_id(Call *call) {
  lua_State *L = call->L;
  Buffer *copy = push_result(L);
  const Vocabulary *vocabulary = &read_open(call, &TOKENIZER)->vocabulary;
  const Token *token = vocabulary_token(vocabulary, read_size(call, 2, "id"));
  lua_pushnil(L);
  if (!token) return 1;
  Text spelling = vocabulary_text(vocabulary, token->spelling);
  raise_if_failed(call, buffer_append(copy, spelling.bytes, spelling.length));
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

static int new_decoder(Call *call) {
  Decoder decoder = read_decoder(call, 2);
  Object *object = push_object(call->L, &DECODER);
  object->decoder = decoder;
  object->tokenizer = tokenizer_retain(read_open(call, &TOKENIZER));
  return 1;
}

// The decoder moves on only once Lua has had the memory for the text.
static int return_step(lua_State *L, Object *self, Decoder next, Buffer *text) {
  return_text(L, text);
  self->decoder = next;
  return 1;
}

static int push(Call *call) {
  Object *self = read_self(call, &DECODER);
  uint64_t id = read_size(call, 2, "id");
  Buffer *text = push_result(call->L);
  Decoder next = self->decoder;
  raise_if_failed(call, decoder_push(&next, text, &read_open(call, &DECODER)->vocabulary, id));
  return return_step(call->L, self, next, text);
}

static int finish(Call *call) {
  Object *self = read_self(call, &DECODER);
  Buffer *text = push_result(call->L);
  read_open(call, &DECODER);
  Decoder next = self->decoder;
  raise_if_failed(call, decoder_finish(&next, text));
  return return_step(call->L, self, next, text);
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

static void push_roles(lua_State *L, const Json *roles) {
  lua_newtable(L);
  const char *role;
  Json *spelling;
  FOR_EACH_MEMBER(roles, role, spelling) {
    lua_pushstring(L, json_text(spelling));
    lua_setfield(L, -2, role);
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
  bool is_folder = strcmp(name, "folder") == 0;
  if (!is_folder && strcmp(name, "special_tokens") != 0) return false;
  const Tokenizer *tokenizer = push_reference(L, self);
  if (!tokenizer) return false;
  if (is_folder) lua_pushstring(L, tokenizer->folder);
  if (!is_folder) push_roles(L, tokenizer->roles);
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
static const Function TOKENIZER_METHODS[] = {
    {"encode", encode, 3},
    {"decode", decode, 3},
    {"decoder", new_decoder, 2},
    {"token", token_of_id, 2},
    {"id", id_of_token, 2},
    {"free", free_object, 1},
    {0},
};
static const Function DECODER_METHODS[] = {
    {"push", push, 2}, {"finish", finish, 1}, {"free", free_object, 1}, {0}};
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
  lua_newtable(L);
  add_functions(L, state, FUNCTIONS, false);
  return 1;
}
