// Explicit ordering on the device: recording events, and making a stream wait for an event or another stream.
#ifndef TYCHO_CORE_ORDERING_H
#define TYCHO_CORE_ORDERING_H

#include "core/recording.h"

// Before the launch of a recording: waits for the events that it waits for.
tycho_status stream_await_events(tycho_stream *stream, const Recording *recording);

// After it: records the events that it records, unless nobody else holds them. They then tell no time. The
// launch cannot be undone, so a failure is deferred.
void stream_record_events(tycho_stream *stream, const Recording *recording);

#endif
