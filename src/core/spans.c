// Recording spans.
#include "core/spans.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/status.h"
#include "core/origin.h"
#include "core/work.h"

static _Thread_local tycho_profile *current;
static atomic_int open_profiles;  // of all threads; cheaper to read than a library's thread-local variable

tycho_profile *current_profile(void) {
  return __builtin_expect(atomic_load_explicit(&open_profiles, memory_order_relaxed), 0) ? current : NULL;
}

void set_current_profile(tycho_profile *profile) {
  current = profile;
  open_profiles += profile ? 1 : -1;
}

bool profile_check(tycho_profile *profile, tycho_status status) {
  if (status && !profile->failure) {
    profile->failure = status;
    (void)snprintf(profile->message, sizeof profile->message, "%s", tycho_error_message());
  }
  return !status;
}

static tycho_status find_track(Track **track, tycho_profile *profile, const Timeline *timeline) {
  Track **latest = &profile->latest_tracks[timeline->id];
  if (!*latest || (*latest)->claim != timeline->claims) {
    *latest = list_append_new(&profile->tracks, sizeof **latest);
    if (!*latest) return OUT_OF_HOST_MEMORY();
    (*latest)->claim = timeline->claims;
    (*latest)->stream.device = timeline->device;
    memcpy((*latest)->stream.name, timeline->name, sizeof timeline->name);
  }
  *track = *latest;
  return TYCHO_OK;
}

static Span *add_span(tycho_profile *profile, tycho_span_kind kind, const char *name, size_t array_room) {
  if (profile->spans.count == TYCHO_MAX_SPANS) profile->totals.dropped++;
  if (profile->failure || profile->totals.dropped) return NULL;
  size_t name_size = strlen(name) + 1;
  Span *span = list_append_new(&profile->spans, sizeof *span + array_room * sizeof *span->arrays + name_size);
  if (!profile_check(profile, span ? TYCHO_OK : OUT_OF_HOST_MEMORY())) return NULL;
  tycho_span *record = &span->record;
  record->kind = kind;
  record->name = memcpy(span->arrays + array_room, name, name_size);
  record->arrays = span->arrays;
  record->queued_ms = record->start_ms = clock_ms() - profile->totals.clock_ms;
  const tycho_origin *origin = current_origin();
  if (origin) record->origin = *origin;
  return span;
}

static const tycho_span *last_operation_up_to(const Track *track, uint64_t ticket) {
  size_t low = 0, high = track->operations.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (((const Span *)track->operations.items[middle])->ticket <= ticket) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low ? &((const Span *)track->operations.items[low - 1])->record : NULL;
}

// An event can outlive its stream, whose timeline another one then has.
static tycho_status note_awaited(Span *span, tycho_profile *profile, Stamp awaited) {
  if (!awaited.timeline) return TYCHO_OK;
  if (awaited.timeline->claims > 1 && awaited.ticket <= awaited.timeline->inherited) return TYCHO_OK;
  Track *track = NULL;
  TRY(find_track(&track, profile, awaited.timeline));
  span->record.awaited_stream = &track->stream;
  span->record.awaited = last_operation_up_to(track, awaited.ticket);
  return TYCHO_OK;
}

static void do_nothing(void *context) {}

// Both fences are made first, so that making them is no part of the span.
static tycho_status start_on(Span *span, tycho_profile *profile, const Timeline *timeline) {
  TRY(find_track(&span->track, profile, timeline));
  span->record.stream = &span->track->stream;
  span->queue = timeline->queue;
  const Backend *backend = timeline->device->backend;
  TRY(backend->fence_create(&span->start, span->queue.device, true));
  TRY(backend->fence_create(&span->stop, span->queue.device, true));
  // An idle queue of the CPU would pass the fence at once, and waking its thread can take milliseconds.
  if (backend->memory_is_hosts) TRY(backend->queue_call(span->queue, do_nothing, NULL));
  return backend->fence_record(span->start, span->queue);
}

static tycho_status stop(Span *span) {
  span->closed = true;
  return span->track->stream.device->backend->fence_record(span->stop, span->queue);
}

__attribute__((cold, noinline)) void span_open_work(const Timeline *timeline, const Work *work) {
  tycho_profile *profile = current_profile();
  if (!profile || !work->name) return;
  size_t room = 0;
  for (size_t i = 0; i < work->access_count; i++) room += work->accesses[i].layout != NULL;
  Span *span = add_span(profile, TYCHO_SPAN_OPERATION, work->name, room);
  if (!span) return;
  for (const Access *access = work->accesses; span->record.array_count < room; access++) {
    if (!access->layout) continue;
    span->arrays[span->record.array_count++] =
        (tycho_span_array){access->layout->shape, access->layout->dtype, access->writes};
  }
  if (!profile_check(profile, start_on(span, profile, timeline))) return;
  span->work = work;
  span->outer = profile->innermost;
  profile->innermost = span;
}

__attribute__((cold, noinline)) void span_close_work(const Timeline *timeline, const Work *work,
                                                     bool queued) {
  tycho_profile *profile = current_profile();
  Span *span = profile ? profile->innermost : NULL;
  if (!span || span->work != work) return;
  profile->innermost = span->outer;
  span->ticket = timeline->queued + 1;
  if (queued && profile_check(profile, stop(span)))
    profile_check(profile, list_append(&span->track->operations, span));
}

Span *span_open_wait(const Timeline *timeline, Stamp awaited, tycho_span_kind kind) {
  tycho_profile *profile = current_profile();
  Span *span = profile ? add_span(profile, kind, "wait", 0) : NULL;
  bool opened = span && profile_check(profile, note_awaited(span, profile, awaited)) &&
                profile_check(profile, start_on(span, profile, timeline));
  return opened ? span : NULL;
}

Span *span_open_block(const char *name, Stamp awaited) {
  tycho_profile *profile = current_profile();
  Span *span = profile && !profile->is_blocked ? add_span(profile, TYCHO_SPAN_BLOCK, name, 0) : NULL;
  if (!span || !profile_check(profile, note_awaited(span, profile, awaited))) return NULL;
  profile->is_blocked = true;
  return span;
}

tycho_status span_close(Span *span, tycho_status status) {
  if (!span) return status;
  tycho_profile *profile = current;
  if (span->track) {
    if (!status) profile_check(profile, stop(span));
  } else {
    span->record.duration_ms = clock_ms() - profile->totals.clock_ms - span->record.start_ms;
    span->closed = true;
    profile->is_blocked = false;
  }
  return status;
}
