// Noticing a fork.
#include "base/fork.h"

#include <pthread.h>

static const char *loss;  // written only while the child has one thread

static void note_fork(void) {
  loss =
      "this process was forked after Tycho had begun to use a device, and a child can use none; "
      "fork before the first use, or start a new program";
}

tycho_status fork_watch(void (*in_child)(void)) {
  bool failed = pthread_atfork(NULL, NULL, note_fork) || pthread_atfork(NULL, NULL, in_child);
  return failed ? OUT_OF_HOST_MEMORY() : TYCHO_OK;
}

const char *fork_loss(void) {
  return loss;
}

tycho_status fork_check(void) {
  return loss ? FAIL(DEVICE, "%s", loss) : TYCHO_OK;
}
