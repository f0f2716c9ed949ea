// Indices that turn out to be out of range only when the work runs. Such work is given a slot of pinned
// memory, which its device watches until the work has ended, and a wait reports what it finds there.
//
// Everything here needs the core's lock.
#ifndef TYCHO_CORE_FAULTS_H
#define TYCHO_CORE_FAULTS_H

#include "core/stream.h"

// A reference to a new, empty slot. Can block as storage_allocate does.
tycho_status fault_slot_create(Storage **slot, tycho_device *device);

// The same, or the slot that the stream's own work has already.
tycho_status fault_slot_of(Storage **slot, const tycho_stream *stream);

IndexFault *fault_in(const Storage *slot);

// Watches the slot for the stream's next ticket. `own` is false for a graph's slot.
tycho_status faults_watch(const tycho_stream *stream, Storage *slot, bool own);

// After a wait for `timeline`, or for all if that is NULL: fails with one fault of the work that it follows.
tycho_status faults_report(tycho_device *device, const Timeline *timeline);

// For a stream that is being freed: any wait may now report its faults.
void faults_orphan(const tycho_stream *stream);

// Gives back the slots whose work has ended well.
void faults_sweep(tycho_device *device);

#endif
