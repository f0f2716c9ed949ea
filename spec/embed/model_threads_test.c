// Restricted states on several threads use one model and its tokenizer at once, after the state that loaded
// it in the background has been closed. Each frees its own share while the others go on.
#include "states.h"

enum { THREADS = 3 };

static lua_State *guests[THREADS];

#define WORK                                                                                             \
  "function work()\n"                                                                                    \
  "  local scheduler, lines = model:scheduler({ max_sequences = 2 }), {}\n"                              \
  "  for i = 1, 100 do\n"                                                                                \
  "    lines[i] = model.tokenizer:decode(model.tokenizer:encode(('The %dth star'):format(i * 7919)))\n"  \
  "  end\n"                                                                                              \
  "  local request = scheduler:submit('A word:', { schema = { type = 'string' }, max_tokens = 6 })\n"    \
  "  return table.concat(lines) .. model:generate('The stars', { max_tokens = 6 }) .. request:await()\n" \
  "end\n"

static void *work(void *number) {
  lua_State *L = guests[*(int *)number];
  run(L, WORK "assert(work() == expected) model.tokenizer:free() model:free()");
  lua_close(L);
  return NULL;
}

static lua_State *new_guest(lua_State *host) {
  lua_State *L = lua_newstate(allocate, NULL);
  CHECK(L != NULL);
  luaL_openlibs(L);
  OK(tycho_lua_open(L, &(tycho_lua_options){.restricted = true}));
  OK(tycho_lua_share_model(L, host, -2));
  lua_setglobal(L, "model");
  lua_pushlstring(L, lua_tostring(host, -1), lua_objlen(host, -1));
  lua_setglobal(L, "expected");
  return L;
}

int main(void) {
  lua_State *host = new_state();
  run(host, WORK
      "model = require('tycho.models').load_async('spec/models/fixtures/llama'):await()\n"
      "return model, work()");
  for (int i = 0; i < THREADS; i++) guests[i] = new_guest(host);
  lua_close(host);
  run_threads(work, THREADS);
  check_nothing_leaked();
  return 0;
}
