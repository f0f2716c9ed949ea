// Keeping waits for a whole device apart from stream captures, which they would invalidate.
#include "backend/cuda/runtime/recorders.h"

#include <pthread.h>

static pthread_rwlock_t recorders_lock = PTHREAD_RWLOCK_INITIALIZER;
static int open_recorders[MAX_GPUS];

void cuda_count_recorder(int device, int change) {
  pthread_rwlock_wrlock(&recorders_lock);
  open_recorders[device] += change;
  pthread_rwlock_unlock(&recorders_lock);
}

tycho_status cuda_unless_recording(int device, tycho_status (*action)(int device)) {
  pthread_rwlock_rdlock(&recorders_lock);
  tycho_status status = open_recorders[device] ? TYCHO_OK : action(device);
  pthread_rwlock_unlock(&recorders_lock);
  return status;
}
