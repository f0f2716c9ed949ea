// Several threads each open, use and close states at once, and all their scripts add to one array.
#include "states.h"

enum { THREADS = 4, STATES = 10, ADDITIONS = 10 };  // the script says 10 too

static tycho_array *total;

static void *work(void *unused) {
  for (int i = 0; i < STATES; i++) {
    lua_State *L = new_state();
    tycho_lua_push_array(L, total);
    lua_setglobal(L, "total");
    run(L, ONE_OF_EACH
        "for i = 1, 10 do\n"
        "  stream:use(tycho.scope, function()\n"
        "    assert(x:mul(i):matmul(x):sum():item() == 512 * i)\n"
        "    total:add(1, { out = total })\n"
        "  end)\n"
        "end\n"
        "local name = tostring({})\n"
        "assert(select(2, pcall(tycho.device, name)):find(name, 1, true))\n"
        "graph:launch(stream)");
    lua_close(L);
  }
  return NULL;
}

int main(void) {
  total = new_matrix(NULL, 4, 4, 0);
  run_threads(work, THREADS);
  CHECK(all_equal(NULL, total, THREADS * STATES * ADDITIONS));
  tycho_array_release(total);
  check_nothing_leaked();
  return 0;
}
