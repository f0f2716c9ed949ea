// The life of streams.
#include "core/stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "core/lock.h"
#include "core/workspace.h"

// Needs the core's lock.
static tycho_status adopt_queue(tycho_stream **stream, tycho_device *device, Queue queue, bool borrowed) {
  tycho_stream *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (tycho_stream){.references = 1, .device = device, .queue = queue, .borrowed = borrowed};
  result->is_throttled = device->backend->queue_throttle != NULL;
  tycho_status status = timeline_claim(&result->timeline, &device->retired, device, device->backend, queue);
  if (status) {
    free(result);
    return status;
  }
  result->link = &device->streams;
  result->next = device->streams;
  if (result->next) result->next->link = &result->next;
  device->streams = result;
  device->stream_count++;
  *stream = result;
  return TYCHO_OK;
}

tycho_status tycho_stream_create(tycho_stream **stream, tycho_device *device, int priority) {
  REQUIRE(stream);
  REQUIRE(device);
  Queue queue;
  TRY(device->backend->queue_create(&queue, device->index, priority));
  core_lock();
  tycho_status status = adopt_queue(stream, device, queue, false);
  if (!status) device->live_objects++;
  core_unlock();
  if (status) (void)device->backend->queue_destroy(queue);
  return status;
}

static void do_nothing(void *context) {}

// Creating a context takes long, so it must not be left to the first call under the core's lock.
static void open_context(const tycho_device *device) {
  if (device->backend->device_call) device->backend->device_call(device->index, do_nothing, NULL);
}

// Takes a reference, unless another thread has just dropped the last one.
static bool revive(tycho_stream *stream) {
  size_t count = atomic_load(&stream->references);
  while (count && !atomic_compare_exchange_weak(&stream->references, &count, count + 1)) continue;
  return count != 0;
}

static tycho_status borrow(tycho_stream **stream, tycho_device *device, void *native) {
  for (tycho_stream *own = device->streams; own; own = own->next) {
    if (own->queue.native != native || own->borrowed || !revive(own)) continue;
    *stream = own;
    return TYCHO_OK;
  }
  if (device->backend->memory_is_hosts) {
    return FAIL(ARGUMENT, "on %s only the ptr of an open Tycho stream can be borrowed, got %p", device->id,
                native);
  }
  TRY(adopt_queue(stream, device, (Queue){device->index, native}, true));
  device->live_objects++;
  return TYCHO_OK;
}

tycho_status tycho_stream_borrow(tycho_stream **stream, tycho_device *device, void *native) {
  REQUIRE(stream);
  REQUIRE(device);
  if (!native && device->backend->memory_is_hosts) return tycho_stream_default(stream, device);
  open_context(device);
  core_lock();
  tycho_status status = borrow(stream, device, native);
  core_unlock();
  return status;
}

static void set_name(tycho_stream *stream, const char *name) {
  memcpy(stream->timeline->name, name, strlen(name) + 1);
}

// Two threads may both make one, and then the later one's is dropped.
__attribute__((cold, noinline)) static tycho_status create_default(tycho_stream **stream,
                                                                   tycho_device *device) {
  tycho_stream *created = NULL;
  TRY(tycho_stream_create(&created, device, 0));
  core_lock();
  if (!device->default_stream) {
    set_name(created, "default");
    device->live_objects--;  // it is never released
    device->default_stream = created;
    created = NULL;
  }
  *stream = device->default_stream;
  core_unlock();
  tycho_stream_release(created);
  return TYCHO_OK;
}

tycho_status device_or_default(tycho_device **device, const tycho_stream *stream) {
  if (!*device && stream) *device = stream->device;
  return *device ? stream_check_device(stream, *device, "the device is") : tycho_device_find(device, NULL);
}

tycho_status stream_or_default(tycho_stream **stream, tycho_device *device) {
  if (!*stream) *stream = atomic_load_explicit(&device->default_stream, memory_order_acquire);
  return *stream ? TYCHO_OK : create_default(stream, device);
}

tycho_status stream_legacy(tycho_stream **stream, tycho_device *device) {
  *stream = atomic_load_explicit(&device->legacy_stream, memory_order_acquire);
  if (*stream) return TYCHO_OK;
  open_context(device);
  core_lock();
  *stream = device->legacy_stream;
  tycho_status status =
      *stream ? TYCHO_OK : adopt_queue(stream, device, (Queue){device->index, LEGACY_STREAM}, true);
  if (!status && !device->legacy_stream) {
    set_name(*stream, "legacy");
    // It is never released. If it counted, all later work on a single stream would pay for an event.
    device->stream_count--;
  }
  device->legacy_stream = *stream;
  core_unlock();
  return status;
}

tycho_status tycho_stream_default(tycho_stream **stream, tycho_device *device) {
  REQUIRE(stream);
  REQUIRE(device);
  tycho_stream *found = NULL;
  TRY(stream_or_default(&found, device));
  *stream = tycho_stream_retain(found);
  return TYCHO_OK;
}

tycho_stream *tycho_stream_retain(tycho_stream *stream) {
  references_add(&stream->references);
  return stream;
}

void tycho_stream_release(tycho_stream *stream) {
  // Not references_drop: `revive` reaches streams without a reference, and must see the count fall to 0.
  if (!stream || atomic_fetch_sub(&stream->references, 1) != 1) return;
  tycho_device *device = stream->device;
  core_lock();
  *stream->link = stream->next;
  if (stream->next) stream->next->link = stream->link;
  device->stream_count--;
  workspace_drop(stream);
  notifier_close(stream->notifier);
  tycho_status status = timeline_retire(stream->timeline, &device->retired);
  core_unlock();
  // If the last mark cannot be recorded the queue must stay, for whoever waits for its work later.
  if (!status && !stream->borrowed) status = device->backend->queue_destroy(stream->queue);
  device_end_object(device, status);
  free(stream);
}

tycho_device *tycho_stream_device(const tycho_stream *stream) {
  return stream->device;
}

void *tycho_stream_native(const tycho_stream *stream) {
  return stream->queue.native;
}

tycho_status tycho_stream_set_name(tycho_stream *stream, const char *name) {
  REQUIRE(stream);
  REQUIRE(name);
  if (strlen(name) >= TYCHO_STREAM_NAME_SIZE) {
    return FAIL(ARGUMENT, "a stream's name has at most %d bytes, got %zu", TYCHO_STREAM_NAME_SIZE - 1,
                strlen(name));
  }
  core_lock();
  set_name(stream, name);
  core_unlock();
  return TYCHO_OK;
}

const char *tycho_stream_name(const tycho_stream *stream) {
  return stream->timeline->name;
}

void tycho_stream_set_batch_invariant(tycho_stream *stream, bool batch_invariant) {
  stream->batch_invariant = batch_invariant;
}

bool tycho_stream_batch_invariant(const tycho_stream *stream) {
  return stream->batch_invariant;
}

uint64_t tycho_stream_inserted_waits(const tycho_stream *stream) {
  core_lock();
  uint64_t count = stream->inserted_waits;
  core_unlock();
  return count;
}

tycho_status tycho_stream_fd(tycho_stream *stream, int *fd) {
  REQUIRE(stream);
  REQUIRE(fd);
  core_lock();
  tycho_status status =
      notifier_open(&stream->notifier, fd, stream->device->backend, stream->queue, (Fence){0});
  core_unlock();
  return status;
}
