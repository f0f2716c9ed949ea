// What a program is made of. It does not change once it is recorded, so any threads can run it.
#ifndef TYCHO_CORE_PROGRAM_H
#define TYCHO_CORE_PROGRAM_H

#include "core/array.h"
#include "core/recording.h"
#include "tycho/program.h"

// An input or a result.
typedef struct Terminal {
  View view;       // of the placeholder
  Buffer *buffer;  // NULL if it has no element
  size_t leader;   // for an input: the one that places its buffer, which inputs that overlap share
  bool owner;      // for a result
} Terminal;

struct tycho_program {
  References references;
  size_t input_count, result_count;
  Terminal *inputs, *results;
  List kernels;                                   // of Step, in order
  List homes;                                     // the buffers that a run allocates
  List constants;                                 // of Buffer
  bool writes_outside;                            // an input or a constant
  unsigned earlier_refusals;                      // refusals_in_programs when its recording began
  size_t workspace, most_accesses, largest_task;  // among its steps and kernels
  Recording recording;
};

#endif
