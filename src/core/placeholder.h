// Placeholders: storage without memory, which stands for a program's arrays while that is recorded. Their
// addresses lie where no memory can, and apart from each other. All this needs the core's lock.
#ifndef TYCHO_CORE_PLACEHOLDER_H
#define TYCHO_CORE_PLACEHOLDER_H

#include "core/storage.h"

// A graph's temporaries have addresses from here on during the passes, and placeholders twice as far on.
#define FIRST_PLACEHOLDER ((uintptr_t)1 << 61)

// That of the pool's blocks. No choice of a kernel looks at more of an address.
#define PLACEHOLDER_ALIGNMENT 256

// The room that keeps the next one aligned, and apart from the address just past this one.
PORTABLE uintptr_t placeholder_span(size_t size) {
  return (size / PLACEHOLDER_ALIGNMENT + 2) * PLACEHOLDER_ALIGNMENT;
}

// Addresses are used again once no program is being recorded.
void placeholders_count_recording(int change);

tycho_status placeholder_create(Storage **storage, size_t size, size_t remainder);

// The failure for work on a placeholder that is not being recorded into a program.
tycho_status placeholder_refuse(const Storage *storage);

#endif
