// Reading what lua_dump writes in LuaJIT 2.1: a header, and then the prototypes, with the function's own
// last. Each has its instructions, its upvalues, its constants, and unless it is stripped its debug data.
#include "bind/bytecode.h"

#include <string.h>

enum { DUMP_VERSION = 2, DUMP_STRIPPED = 2, UPVALUE_IS_LOCAL = 0x8000, FIRST_LETTER = 7 };

// The tag of a string is this plus its length.
enum { CONSTANT_FUNCTION, CONSTANT_TABLE, CONSTANT_COMPLEX = 4, TAG_STRING };
enum { ENTRY_INTEGER = 3, ENTRY_NUMBER };

enum {
  OP_ADDVN = 22,
  OP_CAT = 38,
  OP_KSTR = 39,
  OP_UGET = 45,
  OP_USETV = 46,
  OP_GGET = 54,
  OP_GSET = 55,
  OP_TGETV = 56,
  OP_TGETS = 57,
  OP_TSETS = 61,
};

typedef struct Instruction {
  uint32_t op, a, c, d;
} Instruction;

typedef struct Prototype {
  uint32_t length, upvalue_count, constant_count;
  const uint8_t *code, *upvalues, *constants;
  const uint8_t *locals;  // NULL if it is stripped
  bool is_outermost;
} Prototype;

static uint32_t read_leb128(const uint8_t **at) {
  uint32_t value = 0;
  for (int shift = 0;; shift += 7) {
    uint8_t byte = *(*at)++;
    value |= (uint32_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
}

static void skip_leb128(const uint8_t **at, uint32_t count) {
  while (count--) read_leb128(at);
}

static const uint8_t *after_name(const uint8_t *name) {
  return name + strlen((const char *)name) + 1;
}

static Prototype read_prototype(const uint8_t *at, const uint8_t *end, bool is_stripped) {
  Prototype prototype = {.upvalue_count = at[3], .is_outermost = *end == 0};
  at += 4;
  prototype.constant_count = read_leb128(&at);
  skip_leb128(&at, 1);
  prototype.length = read_leb128(&at);
  uint32_t debug_size = is_stripped ? 0 : read_leb128(&at);
  if (debug_size) {
    skip_leb128(&at, 1);
    uint32_t lines = read_leb128(&at);
    size_t line_size = lines < 1 << 8 ? 1 : lines < 1 << 16 ? 2 : 4;
    prototype.locals = end - debug_size + prototype.length * line_size;
    for (uint32_t i = 0; i < prototype.upvalue_count; i++) prototype.locals = after_name(prototype.locals);
  }
  prototype.code = at;
  prototype.upvalues = at + prototype.length * sizeof(uint32_t);
  prototype.constants = prototype.upvalues + prototype.upvalue_count * sizeof(uint16_t);
  return prototype;
}

static Instruction instruction_at(const Prototype *prototype, uint32_t at) {
  uint32_t word = 0;
  if (at < prototype->length) memcpy(&word, prototype->code + at * sizeof word, sizeof word);
  return (Instruction){word & 0xff, word >> 8 & 0xff, word >> 16 & 0xff, word >> 16};
}

// Debug data counts a header as the first instruction.
static bool may_start_local(const Prototype *prototype, uint32_t at) {
  const uint8_t *local = prototype->locals;
  if (!local) return true;
  for (uint32_t start = 0; *local; skip_leb128(&local, 1)) {
    local = *local < FIRST_LETTER ? local + 1 : after_name(local);
    start += read_leb128(&local);
    if (start == at + 1) return true;
  }
  return false;
}

// Whether the instruction starts `v = v + number`, and not `local t = v + number; v = t`.
static bool only_counts(const Prototype *prototype, uint32_t at) {
  Instruction get = instruction_at(prototype, at), add = instruction_at(prototype, at + 1),
              set = instruction_at(prototype, at + 2);
  bool sets_it = (get.op == OP_UGET && set.op == OP_USETV && set.a == get.d && set.d == get.a) ||
                 (get.op == OP_GGET && set.op == OP_GSET && set.d == get.d && set.a == get.a) ||
                 (get.op == OP_TGETS && set.op == OP_TSETS && set.c == get.c && set.a == get.a);
  return sets_it && add.op == OP_ADDVN && add.a == get.a && !may_start_local(prototype, at + 1) &&
         !may_start_local(prototype, at + 2);
}

// Pops the key.
static void add_key(lua_State *L, int set) {
  lua_pushboolean(L, true);
  lua_rawset(L, set);
}

static void add_upvalue(lua_State *L, Reads reads, uint32_t index) {
  lua_pushinteger(L, (lua_Integer)index + 1);
  add_key(L, reads.upvalues);
}

static void push_string(lua_State *L, const uint8_t **at, uint32_t tag) {
  lua_pushlstring(L, (const char *)*at, tag - TAG_STRING);
  *at += tag - TAG_STRING;
}

// The constant part of a table constructor: a list, and then keys and values in turn.
static void add_template(lua_State *L, Reads reads, const uint8_t **at) {
  uint32_t listed = read_leb128(at), count = listed + 2 * read_leb128(at);
  for (uint32_t i = 0; i < count; i++) {
    uint32_t tag = read_leb128(at);
    if (tag < TAG_STRING) {
      skip_leb128(at, tag == ENTRY_NUMBER ? 2 : tag == ENTRY_INTEGER);
    } else if (i >= listed && (i - listed) % 2 == 0) {
      *at += tag - TAG_STRING;
    } else {
      push_string(L, at, tag);
      add_key(L, reads.names);
    }
  }
}

// Pushes a table of the strings among the constants, by their operand.
static void push_strings(lua_State *L, Reads reads, const Prototype *prototype) {
  lua_newtable(L);
  const uint8_t *at = prototype->constants;
  for (int operand = (int)prototype->constant_count; operand-- > 0;) {
    uint32_t tag = read_leb128(&at);
    if (tag >= TAG_STRING) {
      push_string(L, &at, tag);
      lua_rawseti(L, -2, operand);
    } else if (tag == CONSTANT_TABLE) {
      add_template(L, reads, &at);
    } else if (tag != CONSTANT_FUNCTION) {
      skip_leb128(&at, tag == CONSTANT_COMPLEX ? 4 : 2);
    }
  }
}

// The strings are on top of the stack.
static void add_string(lua_State *L, int set, uint32_t operand) {
  lua_rawgeti(L, -1, (int)operand);
  add_key(L, set);
}

// An inner function may read any upvalue that is passed on to it.
static void add_passed_upvalues(lua_State *L, Reads reads, const Prototype *inner) {
  for (uint32_t i = 0; i < inner->upvalue_count; i++) {
    uint16_t source = 0;
    memcpy(&source, inner->upvalues + i * sizeof source, sizeof source);
    if (!(source & UPVALUE_IS_LOCAL)) add_upvalue(L, reads, source);
  }
}

static int add_prototype(lua_State *L, Reads reads, const Prototype *prototype) {
  if (!prototype->is_outermost) add_passed_upvalues(L, reads, prototype);
  push_strings(L, reads, prototype);
  int flags = 0;
  for (uint32_t at = 0; at < prototype->length; at++) {
    Instruction now = instruction_at(prototype, at);
    if (only_counts(prototype, at)) {
      if (now.op == OP_TGETS) add_string(L, reads.counters, now.c);
      continue;
    }
    if (now.op == OP_UGET && prototype->is_outermost) add_upvalue(L, reads, now.d);
    if (now.op == OP_GGET) add_string(L, reads.globals, now.d);
    if (now.op == OP_GGET || now.op == OP_KSTR) add_string(L, reads.names, now.d);
    if (now.op == OP_TGETS) add_string(L, reads.names, now.c);
    if (now.op == OP_CAT) flags |= CODE_CONCATENATES;
    if (now.op == OP_TGETV) flags |= CODE_COMPUTES_KEYS;
  }
  lua_pop(L, 1);
  return flags;
}

static int add_to_buffer(lua_State *L, const void *bytes, size_t size, void *buffer) {
  luaL_addlstring(buffer, bytes, size);
  return 0;
}

static const uint8_t *push_dump(const Call *call, int index) {
  lua_State *L = call->L;
  luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
  lua_pushvalue(L, index);
  luaL_Buffer buffer;
  luaL_buffinit(L, &buffer);
  int status = lua_dump(L, add_to_buffer, &buffer);
  luaL_pushresult(&buffer);
  lua_remove(L, -2);
  const uint8_t *dump = (const uint8_t *)lua_tostring(L, -1);
  if (status) call_raise(call, TYCHO_ERROR_MEMORY, "cannot allocate host memory for the function's bytecode");
  if (dump[3] != DUMP_VERSION)
    call_raise(call, TYCHO_ERROR_UNSUPPORTED, "it needs the bytecode of LuaJIT 2.1");
  return dump;
}

int bytecode_list_reads(const Call *call, int index, Reads reads) {
  const uint8_t *at = push_dump(call, index) + 4;
  bool is_stripped = read_leb128(&at) & DUMP_STRIPPED;
  int flags = 0;
  uint32_t name_size = is_stripped ? 0 : read_leb128(&at);
  at += name_size;
  for (uint32_t size = 0; (size = read_leb128(&at)); at += size) {
    Prototype prototype = read_prototype(at, at + size, is_stripped);
    flags |= add_prototype(call->L, reads, &prototype);
  }
  lua_pop(call->L, 1);
  return flags;
}
