// The life of a profile, and placing its streams' spans on the host's clock.
#include "tycho/profile.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/status.h"
#include "core/device.h"
#include "core/lock.h"
#include "core/spans.h"
#include "tycho/graph.h"

// A fence whose time the host knows.
typedef struct Anchor {
  tycho_device *device;
  Fence fence;
  double clock_ms;
} Anchor;

static tycho_status await_all(void) {
  core_lock();
  tycho_status status = timelines_finish(NULL);
  core_unlock();
  return status;
}

tycho_status tycho_profile_begin(void) {
  TRY(tycho_capture_refuse("a profile"));
  if (current_profile()) return FAIL(UNSUPPORTED, "this thread is already being profiled");
  TRY(await_all());
  tycho_profile *profile = calloc(1, sizeof *profile);
  if (!profile) return OUT_OF_HOST_MEMORY();
  profile->totals.clock_ms = clock_ms();
  set_current_profile(profile);
  return TYCHO_OK;
}

static const Backend *backend_of(const Track *track) {
  return track->stream.device->backend;
}

static void destroy_fence(tycho_device *device, Fence *fence) {
  if (!fence->native) return;
  tycho_status status = device->backend->fence_destroy(*fence);
  core_lock();
  device_defer_error(device, status);
  core_unlock();
  fence->native = NULL;
}

static void destroy_fences(Span *span) {
  if (!span->track) return;
  destroy_fence(span->track->stream.device, &span->start);
  destroy_fence(span->track->stream.device, &span->stop);
}

// What failed, or is still open, has no end to time.
static void drop_unclosed(List *spans) {
  size_t kept = 0;
  for (size_t i = 0; i < spans->count; i++) {
    Span *span = spans->items[i];
    if (span->closed) {
      spans->items[kept++] = span;
    } else {
      destroy_fences(span);
      free(span);
    }
  }
  spans->count = kept;
}

static tycho_status await_spans(const List *spans) {
  for (size_t i = spans->count; i-- > 0;) {
    const Span *span = spans->items[i];
    if (span->track) TRY(backend_of(span->track)->fence_synchronize(span->stop));
  }
  return TYCHO_OK;
}

// The fence is reached between two readings of the clock. If they lie far apart, the host was interrupted.
static tycho_status calibrate(Anchor *anchor, Queue idle) {
  enum { ATTEMPTS = 20 };
  static const double CLOSE_MS = 0.02;
  const Backend *backend = anchor->device->backend;
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    double before = clock_ms();
    TRY(backend->fence_record(anchor->fence, idle));
    TRY(backend->fence_synchronize(anchor->fence));
    double window = clock_ms() - before;
    anchor->clock_ms = before + window / 2;
    if (window < CLOSE_MS) break;
  }
  return TYCHO_OK;
}

static tycho_status set_anchor(Anchor *anchor) {
  const Backend *backend = anchor->device->backend;
  TRY(backend->fence_create(&anchor->fence, anchor->device->index, true));
  Queue idle;
  TRY(backend->queue_create(&idle, anchor->device->index, 0));
  tycho_status status = calibrate(anchor, idle);
  tycho_status destroyed = backend->queue_destroy(idle);
  return status ? status : destroyed;
}

// CUDA gives the time between two fences as a float, so each is measured from its neighbour on the track.
static tycho_status step_back(Track *track, Fence fence) {
  double ms = 0;
  TRY(backend_of(track)->fence_elapsed_ms(fence, track->later, &ms));
  track->later = fence;
  track->later_ms -= ms;
  return TYCHO_OK;
}

static tycho_status place_spans(const tycho_profile *profile, Anchor *anchor) {
  for (size_t i = profile->spans.count; i-- > 0;) {
    Span *span = profile->spans.items[i];
    Track *track = span->track;
    if (!track || track->stream.device != anchor->device) continue;
    if (!anchor->fence.native) TRY(set_anchor(anchor));
    if (!track->later.native) {
      track->later = anchor->fence;
      track->later_ms = anchor->clock_ms - profile->totals.clock_ms;
    }
    TRY(step_back(track, span->stop));
    double stop_ms = track->later_ms;
    TRY(step_back(track, span->start));
    span->record.start_ms = track->later_ms;
    span->record.duration_ms = stop_ms - track->later_ms;
  }
  return TYCHO_OK;
}

static tycho_status finish(tycho_profile *profile) {
  drop_unclosed(&profile->spans);
  TRY(await_spans(&profile->spans));
  if (profile->totals.dropped) TRY(await_all());
  profile->totals.wall_ms = clock_ms() - profile->totals.clock_ms;
  for (size_t i = 0; i < profile->spans.count; i++) {
    const Track *track = ((const Span *)profile->spans.items[i])->track;
    if (!track || track->later.native) continue;
    Anchor anchor = {.device = track->stream.device};
    profile_check(profile, place_spans(profile, &anchor));
    destroy_fence(anchor.device, &anchor.fence);
    TRY(profile->failure);
  }
  return TYCHO_OK;
}

tycho_status tycho_profile_end(tycho_profile **profile) {
  tycho_profile *ended = current_profile();
  if (!ended) return FAIL(ARGUMENT, "this thread has begun no profile");
  set_current_profile(NULL);
  if (profile && !ended->failure) profile_check(ended, finish(ended));
  for (size_t i = 0; i < ended->spans.count; i++) destroy_fences(ended->spans.items[i]);
  tycho_status status =
      profile && ended->failure ? tycho_error_set(ended->failure, ended->message) : TYCHO_OK;
  if (status || !profile) {
    tycho_profile_release(ended);
  } else {
    *profile = ended;
  }
  return status;
}

void tycho_profile_release(tycho_profile *profile) {
  if (!profile) return;
  for (size_t i = 0; i < profile->tracks.count; i++)
    free(((Track *)profile->tracks.items[i])->operations.items);
  list_free(&profile->tracks);
  list_free(&profile->spans);
  free(profile);
}

tycho_profile_totals tycho_profile_get_totals(const tycho_profile *profile) {
  return profile->totals;
}

const tycho_span *tycho_profile_span_at(const tycho_profile *profile, size_t position) {
  return position < profile->spans.count ? &((const Span *)profile->spans.items[position])->record : NULL;
}
