// The dead lent storage, in the order of its death.
#include "core/lent.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/status.h"
#include "core/current_capture.h"
#include "core/lock.h"

typedef struct Line {
  Storage *first, *last;
} Line;

static Line fresh, busy;

static void line_add(Line *line, Storage *storage) {
  storage->next = NULL;
  *(line->first ? &line->last->next : &line->first) = storage;
  line->last = storage;
}

static Storage *line_take(Line *line) {
  Storage *storage = line->first;
  line->first = storage->next;
  return storage;
}

void lent_bury(Storage *storage) {
  line_add(&fresh, storage);
}

// Empties `line` into `idle` and `busy`.
static void sort_out(Line *line, Line *idle) {
  Line unsorted = *line;
  *line = (Line){0};
  while (unsorted.first) {
    Storage *storage = line_take(&unsorted);
    line_add(uses_have_ended(&storage->uses) ? idle : &busy, storage);
  }
}

static Line take_idle(bool all) {
  Line idle = {0};
  core_lock();
  // A failure to poll only delays the return; the next call that can report it meets it again.
  if (fresh.first || busy.first) (void)(all ? timelines_poll() : timelines_poll_some());
  if (all) sort_out(&busy, &idle);
  while (busy.first && uses_have_ended(&busy.first->uses)) line_add(&idle, line_take(&busy));
  sort_out(&fresh, &idle);
  core_unlock();
  return idle;
}

// The callbacks may call Tycho, and the caller may have a failure to report.
static void call_back(Line idle) {
  char message[TYCHO_MESSAGE_SIZE];
  (void)snprintf(message, sizeof message, "%s", tycho_error_message());
  while (idle.first) {
    Storage *storage = line_take(&idle);
    if (storage->release) storage->release(storage->context);
    uses_free(&storage->uses);
    free(storage);
  }
  set_error_message("%s", message);
}

// A callback may release more, in a chain of any length. That is left to the outermost call's next round.
static void give_back(bool all) {
  static _Thread_local bool in_callback;
  if (in_callback || current_capture()) return;  // a callback may wait for the device, which spoils a capture
  in_callback = true;
  for (Line idle = take_idle(all); idle.first; idle = take_idle(false)) call_back(idle);
  in_callback = false;
}

__attribute__((noinline)) void lent_return_some(void) {
  give_back(false);
}

void lent_return_all(void) {
  give_back(true);
}
