// Explicit ordering on the device: recording events, and making a stream wait for an event or another stream.
#ifndef TYCHO_CORE_ORDERING_H
#define TYCHO_CORE_ORDERING_H

#include "tycho/stream.h"

// Records an event after the launch of a graph that holds it, unless nobody else does. It then tells no time.
// The launch cannot be undone, so a failure is deferred.
void event_follow_graph(tycho_stream *stream, tycho_event *event);

#endif
