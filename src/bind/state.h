// What the binding keeps for each Lua state. It lives in a userdata that the registry holds.
#ifndef TYCHO_BIND_STATE_H
#define TYCHO_BIND_STATE_H

#include "tycho/tycho.h"

// The option names of the calls that are bound by hand, in the order in which messages list them.
// clang-format off
#define FOR_EACH_OPTION(X)                                                                                \
  X(out) X(m) X(n) X(k) X(batch) X(dtype) X(b_dtype) X(out_dtype) X(compute) X(trans_a) X(trans_b)        \
  X(bias) X(activation) X(c) X(alpha) X(beta) X(scale_a) X(scale_b) X(scale_out) X(seed) X(priority)      \
  X(batch_invariant) \
  X(ptr) X(owner) X(writable) X(reads) X(writes) X(pinned) X(metadata) X(compress) X(quiet) X(atol)       \
  X(rtol) X(equal_nan) X(source) X(library) X(name) X(names) X(signature) X(destructor) X(include) X(flags)        \
  X(arch) X(cache) X(grid) X(block) X(shared) X(add_special_tokens) X(skip_special_tokens)     \
  X(split_special_tokens) X(pair) X(offsets) X(after) \
  X(group) X(activations) X(activation_group) X(activation_scale) X(scales)                               \
  X(rows) X(axis) X(endpoint) X(device) X(stream)
// clang-format on

#define OPTION_CONSTANT(name) OPTION_##name,
typedef enum Option { FOR_EACH_OPTION(OPTION_CONSTANT) OPTION_COUNT } Option;

// A bit for each option.
__extension__ typedef unsigned __int128 OptionSet;
_Static_assert(OPTION_COUNT <= 8 * sizeof(OptionSet), "a set has a bit for each option");

typedef enum Kind {
  KIND_DEVICE_ARRAY,
  KIND_HOST_ARRAY,
  KIND_QUANTIZED,
  KIND_STREAM,
  KIND_EVENT,
  KIND_GEMM_PLAN,
  KIND_INDEX,
  KIND_GRAPH,
  KIND_COMPILED,
  KIND_KERNEL,
  KIND_FOREIGN,
  KIND_FOREIGN_STATE,
  KIND_DEVICE,
  KIND_PRIVATE,  // something of the binding's own that must not leak when Lua raises
  KIND_COUNT,
} Kind;

// Each kind has two metatables: see handle_free.
enum { WITH_FINALIZER, WITHOUT_FINALIZER };

// The bytes in use on one device, by tycho_space, that the last collection could not free.
typedef struct Survivors {
  tycho_device *device;
  size_t bytes[2];
} Survivors;

#define MAX_WATCHED_DEVICES 32

// How the names of the Lua code that the binding itself holds begin.
#define OWN_CHUNK "=[tycho]"

// Why a state tells the core where its calls come from.
enum { FOR_PROFILE = 1, FOR_TRACKING = 2 };

typedef struct State {
  int origin_readers;
  const struct Type *types[KIND_COUNT];

  // References into the registry:
  int metatables[2][KIND_COUNT];
  int contexts;         // coroutine -> its current streams and scope; LUA_NOREF until one has any
  int devices;          // device id -> its Device
  int default_streams;  // device id -> a Stream
  int inspect_cdata;    // from lua/tycho/cdata.lua; LUA_NOREF in a state without the FFI
  int core;             // the module `tycho.core`
  int new_handle;       // exchange_new_handle

  // Addresses of values that the registry holds, for comparing without a look-up:
  const void *metatable_addresses[2][KIND_COUNT];
  const void *option_names[OPTION_COUNT];
  const char *lua_folder;  // the chunk name that Tycho's own Lua files start with

  tycho_device *default_device;                        // found on first need
  __typeof__(tycho_origin_exchange) *exchange_origin;  // for frame.c, which does not link libtycho
  uint64_t drawn_seeds;                                // a recording that draws one serves only one call
  int open_recordings;  // of compiled functions, during which no garbage is collected
  bool auto_collect, restricted;
  bool reuses_coroutines;  // whether the host is nginx: see context.c
  Survivors survivors[MAX_WATCHED_DEVICES];
  struct Ledger *ledger;  // NULL until the first DeviceView with an owner
} State;

#endif
