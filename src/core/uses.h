// The queued work that reads or writes one piece of storage. Everything here needs the core's lock.
#ifndef TYCHO_CORE_USES_H
#define TYCHO_CORE_USES_H

#include "core/timeline.h"

typedef struct Use {
  Stamp stamp;
  Extent extent;
  bool writes;
} Use;

#define INLINE_USES 6  // one use, and room for the five of a product

typedef struct Uses {
  Use *items;  // `first` until it outgrows that
  size_t count, capacity;
  Use first[INLINE_USES];
  // Of a list that many streams read: its length when their reads were last joined, else 0, and the position
  // from which it holds only reads.
  size_t joined_count, reads_from;
} Uses;

void uses_init(Uses *uses);
void uses_free(Uses *uses);

// Whether `timeline` has nothing to wait for, whatever it touches, and there is room for `more` uses. It does
// not search a very long list, and says no.
bool uses_are_ready(const Uses *uses, const Timeline *timeline, size_t more);

bool uses_have_ended(const Uses *uses);  // as far as is known

// Finds work that an access by `timeline`, or by the host if that is NULL, must wait for.
bool uses_find_conflict(Stamp *conflict, const Uses *uses, const Timeline *timeline, Extent extent,
                        bool writes);

// Makes room, so that adding cannot fail once the work is queued.
tycho_status uses_reserve(Uses *uses, size_t more);

// The use must already be ordered after everything that it conflicts with.
void uses_add(Uses *uses, Use use);

// The same for a use that is not ordered after the others, and so replaces none of another stream.
void uses_add_unordered(Uses *uses, Use use);

// Finds a single stamp that comes after every use. False if they are spread over unordered streams.
bool uses_summarise(Stamp *last, const Uses *uses);

#endif
