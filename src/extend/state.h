// The states that foreign functions return. The handle of one is its token.
#ifndef TYCHO_EXTEND_STATE_H
#define TYCHO_EXTEND_STATE_H

#include "extend/arguments.h"
#include "tycho/foreign.h"

// An empty state, which holds the states among `arguments`. `destructor` may be NULL.
tycho_status state_create(tycho_foreign_state **state, void (*destructor)(void *), tycho_device *device,
                          const Arguments *arguments);

// A new reference to the state of `pointer`: the empty one, or an argument that the function returned.
// `writer` is the stream on which the call has queued work, or NULL.
tycho_foreign_state *state_fill(tycho_foreign_state *empty, void *pointer, tycho_stream *writer);

PORTABLE tycho_array *state_token(const tycho_foreign_state *state) {
  return (tycho_array *)state;
}

// Calls code of the user's, with the device current.
void call_on_device(const tycho_device *device, void (*function)(void *), void *context);

#endif
