// Streams and events.
#ifndef TYCHO_STREAM_H
#define TYCHO_STREAM_H

#include "tycho/status.h"

#define TYCHO_STREAM_NAME_SIZE 64  // with the terminator

// A lower priority runs first, and 0 is the usual one. It is a hint, clamped to what the device offers.
TYCHO_API tycho_status tycho_stream_create(tycho_stream **stream, tycho_device *device, int priority);

// Uses a cudaStream_t that must outlive the result, and never destroys it. Unchecked.
TYCHO_API tycho_status tycho_stream_borrow(tycho_stream **stream, tycho_device *device, void *native);

// A reference to the device's default stream, which is Tycho's own and non-blocking.
TYCHO_API tycho_status tycho_stream_default(tycho_stream **stream, tycho_device *device);

TYCHO_API tycho_stream *tycho_stream_retain(tycho_stream *stream);
TYCHO_API void tycho_stream_release(tycho_stream *stream);

TYCHO_API tycho_device *tycho_stream_device(const tycho_stream *stream);
TYCHO_API void *tycho_stream_native(const tycho_stream *stream);

// What profiles call it. It is empty at first, and must not be set while another thread uses the stream.
TYCHO_API tycho_status tycho_stream_set_name(tycho_stream *stream, const char *name);
TYCHO_API const char *tycho_stream_name(const tycho_stream *stream);

// On a batch-invariant stream, a row of a result has the same bits whatever other rows are computed with it.
// Graphs and programs keep the setting that they were recorded with. It is off at first, and must not be set
// while another thread uses the stream.
TYCHO_API void tycho_stream_set_batch_invariant(tycho_stream *stream, bool batch_invariant);
TYCHO_API bool tycho_stream_batch_invariant(const tycho_stream *stream);

// How many times automatic ordering has made this stream wait for another.
TYCHO_API uint64_t tycho_stream_inserted_waits(const tycho_stream *stream);

TYCHO_API tycho_status tycho_stream_synchronize(tycho_stream *stream);  // blocks
TYCHO_API tycho_status tycho_stream_query(tycho_stream *stream, bool *idle);

// A descriptor for an event loop, which is readable while the stream is idle or has failed. It belongs to the
// stream: neither read nor close it. Ask again after queuing work on the native stream yourself.
TYCHO_API tycho_status tycho_stream_fd(tycho_stream *stream, int *fd);

// Later work on `stream` waits for what the other has recorded or queued so far.
TYCHO_API tycho_status tycho_stream_wait_event(tycho_stream *stream, tycho_event *event);
TYCHO_API tycho_status tycho_stream_wait_stream(tycho_stream *stream, tycho_stream *other);

// Declares the arrays of the work that the caller is about to queue on the native stream, before the next
// call of Tycho by any thread.
TYCHO_API tycho_status tycho_stream_touch(tycho_stream *stream, const tycho_array *const *writes,
                                          size_t write_count, const tycho_array *const *reads,
                                          size_t read_count);

// The same with no such condition: calls `launcher` now, which queues the work on `native`, and returns what
// it returns. It can be captured, and `native` then records. On the CPU device the call blocks until the
// arrays are ready, and `native` is NULL.
TYCHO_API tycho_status tycho_stream_launch(tycho_stream *stream, const tycho_array *const *writes,
                                           size_t write_count, const tycho_array *const *reads,
                                           size_t read_count,
                                           tycho_status (*launcher)(void *native, void *context),
                                           void *context);

// Runs `function` on another thread, in stream order. It may call neither Tycho nor CUDA. If it is
// captured, every launch of the graph runs it.
TYCHO_API tycho_status tycho_stream_enqueue(tycho_stream *stream, void (*function)(void *), void *context);

TYCHO_API tycho_status tycho_event_create(tycho_event **event, tycho_device *device);
TYCHO_API tycho_event *tycho_event_retain(tycho_event *event);
TYCHO_API void tycho_event_release(tycho_event *event);
TYCHO_API tycho_device *tycho_event_device(const tycho_event *event);

// An event that was never recorded counts as done.
TYCHO_API tycho_status tycho_event_record(tycho_stream *stream, tycho_event *event);
TYCHO_API tycho_status tycho_event_synchronize(tycho_event *event);  // blocks
TYCHO_API tycho_status tycho_event_query(tycho_event *event, bool *done);

// As tycho_stream_fd. It is readable while the event is done.
TYCHO_API tycho_status tycho_event_fd(tycho_event *event, int *fd);

// Overrides that, if the event has a descriptor, until it is recorded or asked for the descriptor again.
TYCHO_API void tycho_event_set_readable(tycho_event *event, bool readable);

// Blocks until both events are done.
TYCHO_API tycho_status tycho_event_elapsed_ms(double *ms, tycho_event *start, tycho_event *stop);

#endif
