// Calling the release callback of memory that was lent to Tycho, once its last array is freed and its work
// has ended.
#ifndef TYCHO_CORE_LENT_H
#define TYCHO_CORE_LENT_H

#include "core/storage.h"

// Takes the storage over. Needs the core's lock.
void lent_retire(Storage *storage);

// These take the lock themselves, and do nothing while this thread captures. The first is for after a
// release: it looks only at what has just been freed and at what has waited longest, so its cost does not
// grow with the rest.
void lent_return_some(void);
void lent_return_all(void);

#endif
