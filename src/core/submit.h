// The one way to queue work.
#ifndef TYCHO_CORE_SUBMIT_H
#define TYCHO_CORE_SUBMIT_H

#include "core/stream.h"
#include "core/work.h"

struct Flow;

// Orders the stream after the work that the accesses conflict with, launches, and remembers the accesses.
// During a capture, records it instead.
tycho_status submit(tycho_stream *stream, const Work *work);

// The same for the launch of a graph, whose steps have that flow. The launch gets a fault slot for each of
// theirs.
tycho_status submit_graph(tycho_stream *stream, const Work *work, const struct Flow *flow);

// submit in two halves, for code that runs in between without the core's lock, and so may call Tycho. It
// queues its work on `native`, which is never NULL, and during a capture is not the stream's. The work cannot
// be taken back by then, so the second half defers a failure.
tycho_status submit_begin(tycho_stream *stream, void **native, const Work *work);
void submit_end(tycho_stream *stream, const Work *work);

// Notes that the work which the stream has so far may make these accesses. It defers a failure.
void submit_declare(tycho_stream *stream, const Access *accesses, size_t count);

#endif
