// Programs: work that is recorded once, and then runs on any arrays of the same layouts, with the same bits
// as the calls that were recorded. Lua's tycho.compile keeps a cache of them.
#ifndef TYCHO_PROGRAM_H
#define TYCHO_PROGRAM_H

#include "tycho/graph.h"

// Starts a capture, as tycho_capture_begin does, and gives a new placeholder for each input. A placeholder is
// an array without memory, and so is every array that this thread makes until the matching end. Any other
// array that the work uses is a constant of the program, which holds it and reads it at each run.
TYCHO_API tycho_status tycho_program_begin(tycho_array **placeholders, const tycho_array *const *inputs,
                                           size_t count);

// Ends the recording, also when it fails. With a NULL `program` it is discarded. The results must have been
// made during it. From then on its placeholders can only be released.
TYCHO_API tycho_status tycho_program_end(tycho_program **program, const tycho_array *const *results,
                                         size_t count);

typedef enum tycho_placeholder {
  TYCHO_PLACEHOLDER_NONE,   // the array has memory, or never had an element
  TYCHO_PLACEHOLDER_INPUT,  // of this thread's innermost recording, as is the next
  TYCHO_PLACEHOLDER_MADE,
  TYCHO_PLACEHOLDER_OTHER,  // of another recording, which may have ended
} tycho_placeholder;

TYCHO_API tycho_placeholder tycho_array_placeholder(const tycho_array *array);

TYCHO_API tycho_program *tycho_program_retain(tycho_program *program);
TYCHO_API void tycho_program_release(tycho_program *program);

TYCHO_API tycho_device *tycho_program_device(const tycho_program *program);  // NULL if it has no work
TYCHO_API tycho_fusion_info tycho_program_get_info(const tycho_program *program);

// Whether the array shares its storage with a constant.
TYCHO_API bool tycho_program_uses(const tycho_program *program, const tycho_array *array);

// Whether it can run on these inputs. They must be like the recorded ones in dtype, shape, strides and place,
// and where it matters in alignment and in how they overlap. No constant may have been resized past its
// capacity. It refuses even the recorded inputs if one overlaps a constant, and either is written.
TYCHO_API bool tycho_program_accepts(const tycho_program *program, const tycho_array *const *inputs,
                                     size_t count);

// Queues all the work on one stream, and gives new arrays.
TYCHO_API tycho_status tycho_program_run(tycho_stream *stream, tycho_array **results, size_t result_count,
                                         const tycho_program *program, const tycho_array *const *inputs,
                                         size_t count);

#endif
