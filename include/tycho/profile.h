// Recording what one thread queues, what its streams wait for, and where it blocks.
#ifndef TYCHO_PROFILE_H
#define TYCHO_PROFILE_H

#include "tycho/array.h"
#include "tycho/origin.h"
#include "tycho/stream.h"

// A profile only counts the spans after these.
#define TYCHO_MAX_SPANS 250000

// A finished recording. It has a single owner, and holds no stream or array.
typedef struct tycho_profile tycho_profile;

typedef struct tycho_profiled_stream {
  tycho_device *device;
  char name[TYCHO_STREAM_NAME_SIZE];  // empty if it has none
} tycho_profiled_stream;

typedef struct tycho_span_array {
  tycho_shape shape;
  tycho_dtype dtype;
  bool written;
} tycho_span_array;

typedef enum tycho_span_kind {
  TYCHO_SPAN_OPERATION,
  TYCHO_SPAN_INSERTED_WAIT,   // of a stream, by automatic ordering
  TYCHO_SPAN_REQUESTED_WAIT,  // of a stream, by the program
  TYCHO_SPAN_BLOCK,           // of the host. Its name is "wait", "allocate" or "trim"
} tycho_span_kind;

// A stretch of time, in milliseconds since the profile began.
typedef struct tycho_span {
  tycho_span_kind kind;
  const char *name;
  tycho_origin origin;
  double queued_ms, start_ms, duration_ms;
  const tycho_profiled_stream *stream;          // NULL for a block
  const tycho_profiled_stream *awaited_stream;  // of a wait, or of a block on one stream
  const struct tycho_span *awaited;             // the last operation that it waited for, if that is recorded
  const tycho_span_array *arrays;               // of an operation
  size_t array_count;
} tycho_span;

typedef struct tycho_profile_totals {
  double clock_ms;   // CLOCK_MONOTONIC when it began
  double wall_ms;    // from then until it was ended and its work was done
  uint64_t dropped;  // spans past the limit
} tycho_profile_totals;

// Blocks until all queued work has ended, then starts recording the calling thread. Profiles do not nest.
TYCHO_API tycho_status tycho_profile_begin(void);

// Ends that, also when it fails, and blocks until the recorded work is done. NULL discards it at once.
TYCHO_API tycho_status tycho_profile_end(tycho_profile **profile);

TYCHO_API void tycho_profile_release(tycho_profile *profile);

TYCHO_API tycho_profile_totals tycho_profile_get_totals(const tycho_profile *profile);

// In the order of their calls, and NULL past the last. They live as long as the profile.
TYCHO_API const tycho_span *tycho_profile_span_at(const tycho_profile *profile, size_t position);

// Marks a region for NVTX tools such as Nsight Systems. In a build without CUDA these do nothing.
TYCHO_API uint64_t tycho_range_begin(const char *name);
TYCHO_API void tycho_range_end(uint64_t range);

#endif
