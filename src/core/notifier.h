// The file descriptor of a stream or an event: an eventfd that is readable while its work has ended.
//
// Everything here needs the core's lock, and does nothing with a NULL notifier.
#ifndef TYCHO_CORE_NOTIFIER_H
#define TYCHO_CORE_NOTIFIER_H

#include "backend/backend.h"

typedef struct Notifier Notifier;

// Opens the notifier if there is none, and brings it up to date. It watches the fence if there is one, or
// else the queue.
tycho_status notifier_open(Notifier **notifier, int *fd, const Backend *backend, Queue queue, Fence fence);
void notifier_close(Notifier *notifier);

// For new work: makes the descriptor unreadable until that has ended.
void notifier_arm(Notifier *notifier);

// Makes it readable now if the work has ended.
void notifier_check(Notifier *notifier);

// Stops watching, and leaves it readable or not.
void notifier_set(Notifier *notifier, bool readable);

#endif
