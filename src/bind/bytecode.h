// Which variables a Lua function reads, from its bytecode. The functions that it defines count as part of it.
//
// A variable that is only assigned, or only counted up as in `calls = calls + 1`, is not read.
#ifndef TYCHO_BIND_BYTECODE_H
#define TYCHO_BIND_BYTECODE_H

#include "bind/call.h"

// The positive indices of tables, which gain keys with the value true.
typedef struct Reads {
  int upvalues;  // their numbers
  int globals;   // their names
  int names;     // of fields and globals, and every other string that the code has as a value
  int counters;  // the names of the fields that it counts up
} Reads;

// What else the code does.
enum { CODE_CONCATENATES = 1, CODE_COMPUTES_KEYS = 2 };

// For the function at `index`. Returns those flags. Allocates.
int bytecode_list_reads(const Call *call, int index, Reads reads);

#endif
