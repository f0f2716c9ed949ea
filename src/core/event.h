// What graphs need of events.
#ifndef TYCHO_CORE_EVENT_H
#define TYCHO_CORE_EVENT_H

#include "tycho/stream.h"

// Records an event after the launch of a graph that holds it, unless nobody else does. It then tells no time.
// The launch cannot be undone, so a failure is parked.
void event_follow_graph(tycho_stream *stream, tycho_event *event);

#endif
