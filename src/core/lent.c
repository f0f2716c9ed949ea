// Borrowed memory that has been freed, in the order in which it was freed.
#include "core/lent.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/status.h"
#include "core/current_capture.h"
#include "core/lock.h"

typedef struct StorageList {
  Storage *first, *last;
} StorageList;

static StorageList fresh, busy;

static void list_push(StorageList *list, Storage *storage) {
  storage->next = NULL;
  *(list->first ? &list->last->next : &list->first) = storage;
  list->last = storage;
}

static Storage *list_pop(StorageList *list) {
  Storage *storage = list->first;
  list->first = storage->next;
  return storage;
}

void lent_retire(Storage *storage) {
  list_push(&fresh, storage);
}

// Empties `list` into `idle` and `busy`.
static void partition(StorageList *list, StorageList *idle) {
  StorageList unsorted = *list;
  *list = (StorageList){0};
  while (unsorted.first) {
    Storage *storage = list_pop(&unsorted);
    list_push(uses_have_ended(&storage->uses) ? idle : &busy, storage);
  }
}

static StorageList take_idle(bool all) {
  StorageList idle = {0};
  core_lock();
  // A failure to poll only delays the return; the next call that can report it meets it again.
  if (fresh.first || busy.first) (void)(all ? timelines_poll() : timelines_poll_some());
  if (all) partition(&busy, &idle);
  while (busy.first && uses_have_ended(&busy.first->uses)) list_push(&idle, list_pop(&busy));
  partition(&fresh, &idle);
  core_unlock();
  return idle;
}

// The callbacks may call Tycho, and the caller may have a failure to report.
static void call_back(StorageList idle) {
  char message[TYCHO_MESSAGE_SIZE];
  (void)snprintf(message, sizeof message, "%s", tycho_error_message());
  while (idle.first) {
    Storage *storage = list_pop(&idle);
    if (storage->release) storage->release(storage->context);
    uses_free(&storage->uses);
    free(storage);
  }
  set_error_message("%s", message);
}

// A callback may release more, in a chain of any length. That is left to the outermost call's next round.
static void give_back(bool all) {
  static _Thread_local bool in_callback;
  if (in_callback || current_capture())
    return;  // a callback may wait for the device, which invalidates a capture
  in_callback = true;
  for (StorageList idle = take_idle(all); idle.first; idle = take_idle(false)) call_back(idle);
  in_callback = false;
}

__attribute__((noinline)) void lent_return_some(void) {
  give_back(false);
}

void lent_return_all(void) {
  give_back(true);
}
