// The userdata of `tycho.tokenizer`. Any allocation by Lua can run a finalizer that frees a handle, so a
// function pushes what it needs first, then looks into `self`, and builds its result in an object that only
// it can reach.
#ifndef TYCHO_TOKENIZER_BIND_OBJECT_H
#define TYCHO_TOKENIZER_BIND_OBJECT_H

#include "bind/arguments.h"
#include "tokenizer/decoders/decoder.h"
#include "tokenizer/tokenizer.h"

typedef struct ObjectType {
  const char *name;
  const char *key;  // of its metatable in the registry
} ObjectType;

extern const ObjectType TOKENIZER, DECODER, RESULT;

// The userdata of all three types. All zero is a closed one.
typedef struct Object {
  Tokenizer *tokenizer;  // a reference
  size_t size;           // a Tokenizer's, which outlives `free`
  Decoder decoder;
  Buffer result, details, marks;
} Object;

Object *push_object(lua_State *L, const ObjectType *type);
void close_object(Object *object);

Object *read_self(const Call *call, const ObjectType *type);
Tokenizer *read_open(const Call *call, const ObjectType *type);

// Unlike a name, a text may hold zero bytes.
Text read_text(const Call *call, int index, const char *name);

// The length of a list. It raises for any other value.
int read_list(const Call *call, int index, const char *name, const char *expected);

// Pushes the object's result as a string, and closes the object.
int return_text(lua_State *L, Object *object);

static inline void raise_if_failed(const Call *call, tycho_status status) {
  if (status) call_raise(call, status, "%s", tycho_error_message());
}

#endif
