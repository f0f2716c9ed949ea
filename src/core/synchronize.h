// The host's waits for devices, streams and events.
#ifndef TYCHO_CORE_SYNCHRONIZE_H
#define TYCHO_CORE_SYNCHRONIZE_H

#include "tycho/stream.h"

// These block as the public calls do, but leave a bad index to be reported by the program's own waits.
tycho_status stream_finish(tycho_stream *stream);
tycho_status event_finish(tycho_event *event);

#endif
