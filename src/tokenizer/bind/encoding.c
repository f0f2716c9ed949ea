// `encode` and `encode_batch`.
#include <inttypes.h>

#include "base/lua_limits.h"
#include "tokenizer/bind/methods.h"
#include "tokenizer/encode.h"

#define ALLOW_ENCODING (ALLOW(add_special_tokens) | ALLOW(split_special_tokens) | ALLOW(offsets))

// The ids, the offsets and the type ids.
enum { ALL_RESULTS = 3 };

static bool read_flag_or(const Call *call, int index, const char *name, bool fallback) {
  return index ? read_flag(call, index, name) : fallback;
}

static Request read_request(const Call *call, bool has_ranges) {
  bool splits = read_open(call, &TOKENIZER)->splits_special_tokens;
  return (Request){
      .plain.everywhere = !has_ranges && read_flag_or(call, OPTION(call, split_special_tokens),
                                                      "split_special_tokens", splits),
      .add_special_tokens = read_flag_or(call, OPTION(call, add_special_tokens), "add_special_tokens", true),
  };
}

// Pushes the two items of the list on top of the stack.
static void unpack_two(const Call *call, const char *name, const char *expected) {
  int list = lua_gettop(call->L);
  if (read_list(call, list, name, expected) != 2)
    call_raise(call, TYCHO_ERROR_ARGUMENT, "%s must be %s, got a list of another length", name, expected);
  lua_rawgeti(call->L, list, 1);
  lua_rawgeti(call->L, list, 2);
}

static const char *mark_ranges(const Call *call, Buffer *marks, int ranges, size_t length) {
  lua_State *L = call->L;
  int count = read_list(call, ranges, "split_special_tokens", "a list");
  raise_if_failed(call, buffer_reserve(marks, length));
  memset(marks->data, 0, length);
  for (int i = 1; i <= count; i++, lua_pop(L, 3)) {
    lua_rawgeti(L, ranges, i);
    unpack_two(call, "each range", "{ first, last }");
    int64_t first = read_integer(call, -2, "each end of a range"),
            last = read_integer(call, -1, "each end of a range");
    if (first < 1 || last < first - 1 || last > (int64_t)length)
      call_raise(call, TYCHO_ERROR_ARGUMENT,
                 "the range { %" PRId64 ", %" PRId64 " } must lie within the text's %zu bytes", first, last,
                 length);
    memset((char *)marks->data + first - 1, 1, (size_t)(last - first + 1));
  }
  return marks->data;
}

static void set_number(lua_State *L, int position, uint32_t number) {
  lua_pushnumber(L, number);
  lua_rawseti(L, -2, position);
}

static void push_details(lua_State *L, const Detail *details, int count, bool is_pair) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_createtable(L, 2 + is_pair, 0);
    set_number(L, 1, details[i].origin.start + 1);
    set_number(L, 2, details[i].origin.stop);
    if (is_pair) set_number(L, 3, details[i].sequence);
    lua_rawseti(L, -2, i + 1);
  }
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) set_number(L, i + 1, details[i].type_id);
}

static tycho_status encode_into(Object *work, const Call *call, const Request *request, int results) {
  work->result.size = work->details.size = 0;
  TRY(tokenizer_encode(read_open(call, &TOKENIZER), &work->result,
                       results == ALL_RESULTS ? &work->details : NULL, request));
  size_t count = BUFFER_COUNT(&work->result, uint32_t);
  return count > LONGEST_LUA_LIST ? FAIL(MEMORY, "a table holds at most 2^27 ids, got %zu", count) : TYCHO_OK;
}

static void push_results(lua_State *L, const Object *work, const Request *request, int results) {
  int count = (int)BUFFER_COUNT(&work->result, uint32_t);
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) set_number(L, i + 1, ((const uint32_t *)work->result.data)[i]);
  if (results == ALL_RESULTS) push_details(L, work->details.data, count, request->is_pair);
}

int bound_encode(Call *call) {
  lua_State *L = call->L;
  read_self(call, &TOKENIZER);
  Text text = read_text(call, 2, "text");
  read_options(call, 3, ALLOW_ENCODING | ALLOW(pair));
  Object *work = push_object(L, &RESULT);
  int pair = OPTION(call, pair), splits = OPTION(call, split_special_tokens);
  bool has_ranges = splits && lua_istable(L, splits);
  Request request = read_request(call, has_ranges);
  request.texts[0] = text;
  request.is_pair = pair != 0;
  if (pair) request.texts[1] = read_text(call, pair, "pair");
  if (has_ranges) request.plain.marks = mark_ranges(call, &work->marks, splits, text.length);
  int results = read_flag_or(call, OPTION(call, offsets), "offsets", pair || splits) ? ALL_RESULTS : 1;
  raise_if_failed(call, encode_into(work, call, &request, results));
  push_results(L, work, &request, results);
  close_object(work);
  return results;
}

static bool has_pair(lua_State *L, int list, int count) {
  bool found = false;
  for (int i = 1; !found && i <= count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, list, i);
    found = lua_istable(L, -1);
  }
  return found;
}

// Leaves the strings on the stack.
static void read_item(const Call *call, Request *request, int position) {
  lua_rawgeti(call->L, 2, position);
  bool is_pair = request->is_pair = lua_type(call->L, -1) != LUA_TSTRING;
  if (is_pair) unpack_two(call, "each text", "a string or a pair of strings");
  request->texts[0] = read_text(call, is_pair ? -2 : -1, "each text of a pair");
  if (is_pair) request->texts[1] = read_text(call, -1, "each text of a pair");
}

int bound_encode_batch(Call *call) {
  lua_State *L = call->L;
  read_self(call, &TOKENIZER);
  read_options(call, 3, ALLOW_ENCODING);
  int count = read_list(call, 2, "texts", "a list");
  Object *work = push_object(L, &RESULT);
  Request request = read_request(call, false);
  int results = read_flag_or(call, OPTION(call, offsets), "offsets", has_pair(L, 2, count)) ? ALL_RESULTS : 1;
  for (int i = 0; i < results; i++) lua_createtable(L, count, 0);
  for (int position = 1, top = lua_gettop(L); position <= count; position++, lua_settop(L, top)) {
    read_item(call, &request, position);
    tycho_status status = encode_into(work, call, &request, results);
    if (status) call_raise(call, status, "text %d: %s", position, tycho_error_message());
    push_results(L, work, &request, results);
    for (int i = 0; i < results; i++) lua_rawseti(L, top - i, position);
  }
  close_object(work);
  return results;
}
