// The arguments of a compiled function, taken apart into their arrays and a key for all the rest.
//
// A key has the values of numbers and booleans, the contents of tables, and the addresses of strings and
// other objects. So whoever keeps one must keep those alive.
#ifndef TYCHO_BIND_CALL_KEY_H
#define TYCHO_BIND_CALL_KEY_H

#include "bind/handle.h"

enum { INLINE_KEY_BYTES = 2048, INLINE_ARRAYS = 64, MAX_ARRAY_ARGUMENTS = 2048 };

typedef struct CallKey {
  size_t size, array_count;
  size_t room, array_room;
  bool has_tables;  // without them, the stack keeps the handles alive
  char *bytes;
  Handle **handles;            // each once, in the order in which the key numbers them
  const tycho_array **arrays;  // of the handles
  struct {
    Handle *handles[INLINE_ARRAYS];
    const tycho_array *arrays[INLINE_ARRAYS];
    char bytes[INLINE_KEY_BYTES];
  } first;
} CallKey;

// Reads the arguments from the second on. It allocates only for large tables, before it reads, and then
// leaves a value on the stack.
void call_key_read(CallKey *key, const Call *call);

// After an allocation: takes the arrays out of their handles again.
void call_key_refresh(CallKey *key, const Call *call);

#endif
