// Ordering Tycho's work with that of a DLPack peer, through the peer's stream.
#include "base/status.h"
#include "core/lock.h"
#include "core/submit.h"
#include "io/dlpack/dlpack.h"

enum { PER_THREAD_STREAM = 2 };

static tycho_status await_conflicts(tycho_stream *stream, const View *view) {
  void *unused = NULL;
  Access access = access_to(view, view->writable);
  return submit_begin(stream, &unused, &(Work){.accesses = &access, .access_count = 1});
}

static tycho_status add_use(tycho_stream *stream, const View *view) {
  Uses *uses = &view->storage->uses;
  Timeline *timeline = stream->timeline;
  TRY(uses_reserve(uses, 1));
  timeline->queued++;
  uses_add_unordered(uses, (Use){timeline_latest(timeline), layout_extent(&view->layout), view->writable});
  // An open timeline may still lack declared work. Without a fence here, one is recorded when it is needed.
  if (!timeline->open) (void)timeline_mark(timeline);
  return TYCHO_OK;
}

static tycho_status follow(tycho_stream *stream, const View *view) {
  core_lock();
  tycho_status status = add_use(stream, view);
  core_unlock();
  return status;
}

// The per-thread handle names another stream on each thread, and Tycho looks at a stream from any of them.
// The legacy stream can stand in for it, since CUDA orders the two with each other.
bool dlpack_uses_legacy(const tycho_stream *stream) {
  return !stream || (uintptr_t)stream->queue.native == PER_THREAD_STREAM;
}

static tycho_status on_peer_stream(tycho_status (*step)(tycho_stream *, const View *), tycho_device *device,
                                   tycho_stream *stream, const View *view) {
  if (layout_count(&view->layout) == 0 || (!stream && device->backend->memory_is_hosts)) return TYCHO_OK;
  if (dlpack_uses_legacy(stream)) TRY(stream_legacy(&stream, device));
  return step(stream, view);
}

tycho_status dlpack_order_peer(tycho_device *device, tycho_stream *stream, const View *view) {
  return on_peer_stream(await_conflicts, device, stream, view);
}

tycho_status dlpack_follow_peer(tycho_device *device, tycho_stream *stream, const View *view) {
  return on_peer_stream(follow, device, stream, view);
}
