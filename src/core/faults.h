// Indices that turn out to be out of range only when the work runs.
//
// Each piece of such work is given a slot of pinned memory, into which it writes the first bad entry, and a
// verdict that watches the slot. A timeline keeps its pending verdicts in the order of their tickets, and
// settles them once their work has ended. Everything here needs the core's lock.
#ifndef TYCHO_CORE_FAULTS_H
#define TYCHO_CORE_FAULTS_H

#include "core/stream.h"

// Consecutive empty slots.
typedef struct Slots {
  Storage *page;  // with a reference
  IndexFault *first;
} Slots;

// A page of `count` slots of its own. Both can block as storage_allocate does.
tycho_status slots_create(Slots *slots, tycho_device *device, size_t count);
// Slots for the stream's next work, which may share their page with its other work.
tycho_status slots_take(Slots *slots, const tycho_stream *stream, size_t count);

// These replace `*verdict`, which may be NULL, by one that also depends on `cause`, or on slot number `slot`,
// which the work of `stamp` may fill. That work must be ordered after the work of the other verdicts.
tycho_status verdict_add_cause(Verdict **verdict, Stamp stamp, Verdict *cause);
tycho_status verdict_add_slot(Verdict **verdict, Stamp stamp, const Slots *slots, size_t slot,
                              const char *name);

// Settles the verdicts whose work is known to have ended. It asks the driver only if many are pending.
tycho_status faults_settle(Timeline *timeline);

// Blocks until all the device's verdicts are settled, which frees their slots.
tycho_status faults_settle_all(const tycho_device *device);

// Fails if any of the bytes were computed from a bad index. Blocks until that is known.
tycho_status faults_check(Storage *storage, const Region *region);

// For an explicit wait: these fail, once, for the faults that no call has reported yet. The first covers a
// stream's work up to `awaited`, which has ended, and the work in `seen`.
tycho_status faults_report(Stamp awaited, const Clock *seen);
tycho_status faults_report_device(const tycho_device *device);

#endif
