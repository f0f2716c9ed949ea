// Chains: finds the consecutive kernels that can overlap, and those among them that may read their constants
// before the earlier ones have ended.
#include "graph/passes.h"

enum { MAX_CHAIN_WRITES = 1024 };  // bounds the search among them; a longer chain starts anew

typedef struct Chain {
  Step *last;  // NULL if there is none
  size_t write_count;
  Extent writes[MAX_CHAIN_WRITES];
} Chain;

static bool is_written(const Chain *chain, Extent extent) {
  for (size_t i = 0; i < chain->write_count; i++) {
    if (extents_overlap(chain->writes[i], extent)) return true;
  }
  return false;
}

// An address that no access covers is taken to be written.
static bool is_constant(const Chain *chain, const Step *kernel, uintptr_t address) {
  bool found = false;
  for (const BufferAccess *access = kernel->accesses; access < kernel->accesses + kernel->access_count;
       access++) {
    if (access->writes || !extent_contains(access->extent, (Extent){address, address + 1})) continue;
    if (is_written(chain, access->extent)) return false;
    found = true;
  }
  return found;
}

static Link link_to(const Chain *chain, const Step *kernel, const Constants *constants) {
  for (int i = 0; i < MAX_CONSTANTS; i++) {
    uintptr_t address = (uintptr_t)constants->addresses[i];
    if (address && !is_constant(chain, kernel, address)) return LINK_OVERLAPS;
  }
  return LINK_AHEAD;
}

static void extend(Chain *chain, Step *kernel, const Constants *constants) {
  bool has_room = chain->write_count + kernel->access_count <= MAX_CHAIN_WRITES;
  if (chain->last && chain->last->lane == kernel->lane && has_room) {
    chain->last->chaining.followed = true;
    kernel->chaining.link = link_to(chain, kernel, constants);
    // Such a kernel waits for the earlier ones before it lets the next one start.
    if (kernel->chaining.link == LINK_OVERLAPS) chain->write_count = 0;
  } else {
    chain->write_count = 0;
    kernel->chaining.link = LINK_NONE;
  }
  chain->last = kernel;
  for (size_t i = 0; i < kernel->access_count; i++) {
    if (kernel->accesses[i].writes) chain->writes[chain->write_count++] = kernel->accesses[i].extent;
  }
}

void link_kernels(Steps steps, Target target) {
  Chain chain = {.last = NULL};
  for (size_t at = 0; at < steps.count; at++) {
    Step *kernel = kernel_at(steps.items[at]);
    if (!kernel) continue;
    Constants constants = {0};
    if (can_be_link(target, kernel, &constants)) {
      extend(&chain, kernel, &constants);
    } else {
      chain.last = NULL;
    }
  }
}
