// The core returns lent memory on any thread, even after the state has closed, and must not touch Lua. So its
// callback only moves the loan to a list in a ledger, which the state and its open loans keep alive together.
#include "bind/loans.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/status.h"
#include "bind/closing.h"

typedef struct Loan {
  struct Ledger *ledger;
  Handle *sentinel;
  int anchor;  // of the sentinel, which holds the owner
  struct Loan *next;
} Loan;

typedef struct Ledger {
  atomic_size_t references;
  _Atomic(Loan *) returned;
} Ledger;

// `L` is NULL once the state has gone.
static void clear_returned(lua_State *L, Ledger *ledger) {
  for (Loan *loan = atomic_exchange(&ledger->returned, NULL), *next = NULL; loan; loan = next) {
    next = loan->next;
    if (L) {
      loan->sentinel->object.any = NULL;
      luaL_unref(L, LUA_REGISTRYINDEX, loan->anchor);
    }
    free(loan);
  }
}

static void ledger_release(Ledger *ledger) {
  if (atomic_fetch_sub(&ledger->references, 1) != 1) return;
  clear_returned(NULL, ledger);
  free(ledger);
}

static void return_loan(void *context) {
  Loan *loan = context;
  Ledger *ledger = loan->ledger;
  loan->next = atomic_load(&ledger->returned);
  while (!atomic_compare_exchange_weak(&ledger->returned, &loan->next, loan)) continue;
  ledger_release(ledger);
}

// It waits for the owner's users before the finalizer of a userdata owner. Nothing can come before that of a
// cdata.
static Handle *push_sentinel_for(const Call *call, int owner) {
  Handle *sentinel = push_sentinel(call);
  lua_createtable(call->L, 1, 0);
  lua_pushvalue(call->L, owner);
  lua_rawseti(call->L, -2, 1);
  lua_setfenv(call->L, -2);
  return sentinel;
}

void loan_open(const Call *call, int index, tycho_wrap_options *options) {
  State *state = call->state;
  if (!state->ledger && (state->ledger = malloc(sizeof(Ledger)))) *state->ledger = (Ledger){.references = 1};
  Handle *sentinel = push_sentinel_for(call, index);
  int anchor = luaL_ref(call->L, LUA_REGISTRYINDEX);
  Loan *loan = state->ledger ? malloc(sizeof *loan) : NULL;
  if (!loan) {
    luaL_unref(call->L, LUA_REGISTRYINDEX, anchor);
    call_raise(call, TYCHO_ERROR_MEMORY, NO_HOST_MEMORY);
  }
  *loan = (Loan){.ledger = state->ledger, .sentinel = sentinel, .anchor = anchor};
  sentinel->object.device = options->device;
  atomic_fetch_add(&state->ledger->references, 1);
  options->release = return_loan;
  options->context = loan;
}

void loans_settle(lua_State *L, State *state) {
  Ledger *ledger = state->ledger;
  if (ledger && atomic_load_explicit(&ledger->returned, memory_order_relaxed)) clear_returned(L, ledger);
}

void loans_close(State *state) {
  Ledger *ledger = state->ledger;
  if (!ledger) return;
  state->ledger = NULL;
  ledger_release(ledger);
}
