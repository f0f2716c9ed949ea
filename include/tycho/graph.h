// Graphs: work that is recorded once and launched many times.
#ifndef TYCHO_GRAPH_H
#define TYCHO_GRAPH_H

#include "tycho/status.h"

// Until the matching end, the work that this thread queues is recorded and not run, on whichever stream of
// one device. Calls that wait or read values are refused meanwhile. An inner capture makes a graph of its
// own.
TYCHO_API tycho_status tycho_capture_begin(void);

// For a host with a garbage collector: whether the innermost capture has made arrays that are not yet
// released, besides the `known` ones and their views. Collecting them before the end saves the graph from
// storing them.
TYCHO_API bool tycho_capture_has_other_results(const tycho_array *const *known, size_t count);

// Ends the innermost capture, also when it fails. With a NULL `graph` the recording is discarded. An array
// that the capture made, and that has been released by now, is computed only as far as other work needs it.
TYCHO_API tycho_status tycho_capture_end(tycho_graph **graph);

// Fails with TYCHO_ERROR_UNSUPPORTED while this thread captures. `action` is for the message: "a wait".
TYCHO_API tycho_status tycho_capture_refuse(const char *action);

// A graph holds all that its work uses. Releasing it does not affect queued launches.
TYCHO_API tycho_graph *tycho_graph_retain(tycho_graph *graph);
TYCHO_API void tycho_graph_release(tycho_graph *graph);

TYCHO_API tycho_device *tycho_graph_device(const tycho_graph *graph);  // NULL if it has no work

// What fusion made of the recorded work.
typedef struct tycho_fusion_info {
  size_t steps, kernels;
  const char
      *listing;  // a line for each kernel, with the names of its steps; valid as long as what it describes
} tycho_fusion_info;

TYCHO_API tycho_fusion_info tycho_graph_get_info(const tycho_graph *graph);

// Fails if an array that the graph uses has since been resized past its capacity.
TYCHO_API tycho_status tycho_graph_launch(tycho_stream *stream, tycho_graph *graph);

#endif
