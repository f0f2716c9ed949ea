// The life of events.
#include "core/event.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/lock.h"

tycho_status tycho_event_create(tycho_event **event, tycho_device *device) {
  REQUIRE(event);
  REQUIRE(device);
  tycho_event *result = malloc(sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  *result = (tycho_event){.references = 1, .device = device};
  tycho_status status = device->backend->fence_create(&result->fence, device->index, true);
  if (status) {
    free(result);
    return status;
  }
  device_count_object(device, 1);
  *event = result;
  return TYCHO_OK;
}

tycho_event *tycho_event_retain(tycho_event *event) {
  references_add(&event->references);
  return event;
}

void tycho_event_release(tycho_event *event) {
  if (!event || !references_drop(&event->references)) return;
  if (event->notifier) {
    core_lock();
    notifier_close(event->notifier);
    core_unlock();
  }
  device_end_object(event->device, event->device->backend->fence_destroy(event->fence));
  free(event->seen.tickets);
  free(event);
}

tycho_device *tycho_event_device(const tycho_event *event) {
  return event->device;
}

tycho_status tycho_event_fd(tycho_event *event, int *fd) {
  REQUIRE(event);
  REQUIRE(fd);
  core_lock();
  tycho_status status = notifier_open(&event->notifier, fd, event->device->backend, (Queue){0}, event->fence);
  core_unlock();
  return status;
}

void tycho_event_set_readable(tycho_event *event, bool readable) {
  core_lock();
  notifier_set(event->notifier, readable);
  core_unlock();
}
