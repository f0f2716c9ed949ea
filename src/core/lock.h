// The core's one lock. It guards timelines, pools and the uses of storage, and it is held while work is
// queued, so that tickets follow the order of the native queue. It is let go for every wait, and for the
// driver calls that can wait: those that allocate or free memory, and make or destroy streams, graphs and
// modules. A launch itself can still take long: a kernel's first, which loads and perhaps compiles it, one
// into a full queue, or a copy of pageable memory.
#ifndef TYCHO_CORE_LOCK_H
#define TYCHO_CORE_LOCK_H

void core_lock(void);
void core_unlock(void);

#endif
