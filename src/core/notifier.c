// One thread queries the work of all armed notifiers, with naps in between.
//
// A host function behind the work would need no thread, but on a GPU it stalls the stream, waits behind the
// program's own host functions, and never runs after a fault.
#include "core/notifier.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/thread.h"
#include "core/lock.h"

// A nap is a share of the time since the latest arming, so a long wait costs next to no processor time.
enum { SHORTEST_NAP_NS = 20000, LONGEST_NAP_NS = 1000000, NAP_SHARE = 8 };

struct Notifier {
  int fd;
  const Backend *backend;
  Queue queue;
  Fence fence;
  bool is_readable;
  Notifier *next, **link;  // in `armed`; `link` is what points to it, or NULL
};

static Notifier *armed;
static double armed_ms;
static sem_t wake_up;
static bool is_asleep, is_exiting;

static void disarm(Notifier *notifier) {
  if (!notifier->link) return;
  *notifier->link = notifier->next;
  if (notifier->next) notifier->next->link = notifier->link;
  notifier->link = NULL;
}

// A forked child shares the descriptor with its parent, and must leave it alone.
static void set_readable(Notifier *notifier, bool readable) {
  eventfd_t count = 0;
  if (notifier->is_readable == readable || fork_loss()) return;
  (void)(readable ? eventfd_write(notifier->fd, 1) : eventfd_read(notifier->fd, &count));
  notifier->is_readable = readable;
}

void notifier_set(Notifier *notifier, bool readable) {
  if (!notifier) return;
  disarm(notifier);
  set_readable(notifier, readable);
}

// A failure wakes the host too, whose own query then reports it.
void notifier_check(Notifier *notifier) {
  if (!notifier || !notifier->link) return;
  bool has_ended = false;
  tycho_status status = notifier->fence.native ? notifier->backend->fence_query(notifier->fence, &has_ended)
                                               : notifier->backend->queue_query(notifier->queue, &has_ended);
  if (status || has_ended) notifier_set(notifier, true);
}

static void watch(Notifier *notifier) {
  armed_ms = clock_ms();
  if (notifier->link) return;
  notifier->link = &armed;
  notifier->next = armed;
  if (armed) armed->link = &notifier->next;
  armed = notifier;
  if (is_asleep) sem_post(&wake_up);
  is_asleep = false;
}

void notifier_arm(Notifier *notifier) {
  if (!notifier) return;
  set_readable(notifier, false);
  watch(notifier);
}

static uintptr_t nap_ns(void) {
  double nap = (clock_ms() - armed_ms) * 1e6 / NAP_SHARE;
  return nap < SHORTEST_NAP_NS ? SHORTEST_NAP_NS : nap > LONGEST_NAP_NS ? LONGEST_NAP_NS : (uintptr_t)nap;
}

static void *watch_all(void *unused) {
  for (core_lock(); !is_exiting; core_lock()) {
    for (Notifier *notifier = armed, *next = NULL; notifier; notifier = next) {
      next = notifier->next;
      notifier_check(notifier);
    }
    bool sleeps = is_asleep = !armed;
    uintptr_t nap = nap_ns();
    core_unlock();
    if (sleeps) {
      semaphore_take(&wake_up);
    } else {
      sleep_for((void *)nap);  // NOLINT(performance-no-int-to-ptr)
    }
  }
  core_unlock();
  return NULL;
}

static void stop_watching(void) {
  core_lock();
  is_exiting = true;
  core_unlock();
}

// The thread must stop before a backend's own exit handler runs, so ours is registered after each of them.
static tycho_status start_watching(const Backend *backend) {
  static bool has_thread, has_exit_handler[2];
  bool *is_registered = &has_exit_handler[backend->memory_is_hosts];
  if (!*is_registered && atexit(stop_watching) != 0) return OUT_OF_HOST_MEMORY();
  *is_registered = true;
  if (has_thread) return TYCHO_OK;
  sem_init(&wake_up, 0, 0);
  int error = thread_start(NULL, watch_all, NULL);
  has_thread = !error;
  return error ? FAIL(MEMORY, "cannot start the thread that watches descriptors: %s", strerror(error))
               : TYCHO_OK;
}

static tycho_status create(Notifier **notifier, Notifier fields) {
  TRY(start_watching(fields.backend));
  fields.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (fields.fd < 0) return FAIL(IO, "cannot open a descriptor: %s", strerror(errno));
  *notifier = malloc(sizeof **notifier);
  if (!*notifier) {
    close(fields.fd);
    return OUT_OF_HOST_MEMORY();
  }
  **notifier = fields;
  return TYCHO_OK;
}

tycho_status notifier_open(Notifier **notifier, int *fd, const Backend *backend, Queue queue, Fence fence) {
  TRY(fork_check());
  if (!*notifier) TRY(create(notifier, (Notifier){.backend = backend, .queue = queue, .fence = fence}));
  watch(*notifier);
  notifier_check(*notifier);
  if ((*notifier)->link) set_readable(*notifier, false);
  *fd = (*notifier)->fd;
  return TYCHO_OK;
}

void notifier_close(Notifier *notifier) {
  if (!notifier) return;
  disarm(notifier);
  close(notifier->fd);
  free(notifier);
}
