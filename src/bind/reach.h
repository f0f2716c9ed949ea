// The arrays that a function can reach through upvalues, globals and tables. They tell whether it has kept an
// array that it made, and which variables must not change if its recording is to stay right.
//
// No script gets to see what the search finds, or it could read the upvalues of its host's functions.
#ifndef TYCHO_BIND_REACH_H
#define TYCHO_BIND_REACH_H

#include "bind/guards.h"

// Pushes a private handle with what can be reached from the keys of the table at `roots`. Allocates.
void reach_search(const Call *call, int roots);

// These take such a handle at a positive index, and raise for any other value.

// Pushes the list of the arrays.
void reach_push_arrays(const Call *call, int reach);
bool reach_includes(const Call *call, int reach, int index);

// Guards every way to the constants of the program, by whatever keys the code has found them. Allocates.
void reach_guard_constants(const Call *call, Guards *guards, int reach, const tycho_program *program);

#endif
