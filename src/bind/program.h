// Programs, in private handles.
#ifndef TYCHO_BIND_PROGRAM_H
#define TYCHO_BIND_PROGRAM_H

#include "bind/call_key.h"

// The fields of such a handle's environment. The kinds are a byte for each result. The last results are for
// the placeholders that the function has kept, which the first run turns into real arrays. A program
// without guards serves only one call.
enum { PROGRAM_KINDS = 1, PROGRAM_KEPT, PROGRAM_GUARDS };

// Pushes a closed one. Allocates.
Handle *program_handle_push(const Call *call);

// NULL unless the value is the open handle of a program.
Handle *program_handle_at(const Call *call, int index);

// Whether the function that it was recorded from would do the same again. Does not allocate.
bool program_is_current(const Call *call, int index);

// Runs the program at `index` on the key's arrays, pushes its results, and returns their number. Allocates.
int program_run(Call *call, int index, CallKey *key);

#endif
