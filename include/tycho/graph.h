// Graphs: work that is recorded once and launched many times.
#ifndef TYCHO_GRAPH_H
#define TYCHO_GRAPH_H

#include "tycho/status.h"

// Until the matching end, the work that this thread queues is recorded and not run, on whichever stream of
// one device. Calls that wait or read values are refused meanwhile. An inner capture makes a graph of its
// own.
TYCHO_API tycho_status tycho_capture_begin(void);

// Ends the innermost capture, also when it fails. With a NULL `graph` the recording is discarded.
TYCHO_API tycho_status tycho_capture_end(tycho_graph **graph);

// Fails with TYCHO_ERROR_UNSUPPORTED while this thread captures. `action` is for the message: "a wait".
TYCHO_API tycho_status tycho_capture_refuse(const char *action);

// A graph holds all that its work uses. Releasing it does not affect queued launches.
TYCHO_API tycho_graph *tycho_graph_retain(tycho_graph *graph);
TYCHO_API void tycho_graph_release(tycho_graph *graph);

TYCHO_API tycho_device *tycho_graph_device(const tycho_graph *graph);  // NULL if it has no work

// Fails if an array that the graph uses has since been resized past its capacity.
TYCHO_API tycho_status tycho_graph_launch(tycho_stream *stream, tycho_graph *graph);

#endif
