// Indices in any of their forms, brought to where a kernel can read them.
#ifndef TYCHO_OPS_INDEX_H
#define TYCHO_OPS_INDEX_H

#include "ops/op.h"
#include "tycho/indexed.h"

// In a list of targets, this stands for one that a later entry takes. It is out of range, and so skipped.
#define SUPERSEDED (-1)

// It holds no reference: the caller's handle or the op keeps the entries alive.
typedef struct Indices {
  bool given;
  bool seen;            // by the host, so all entries are in range
  bool distinct;        // if targets are seen and not distinct, a copy with SUPERSEDED follows them
  bool wraps;           // a negative entry counts from the end
  int64_t first, last;  // the bounds of the positions that they can reach, if there are any
  View entries;         // without storage if they are in `list`
  int32_t list[2 * SHORT_INDEX];
} Indices;

// Checks indices into an axis of `length`, and uploads bare values. `name` stands for them in messages.
// Only among `targets` are duplicates superseded.
tycho_status indices_open(Op *op, Indices *indices, const tycho_indices *given, const char *name,
                          int64_t length, bool targets);

// Makes seen indices distinct, by switching to the entries with SUPERSEDED.
void indices_drop_superseded(Indices *indices);

// Gives the entries one axis, in the device's own memory and apart from what is `written`.
tycho_status indices_flatten(Op *op, Indices *indices, const View *written);

// Says where flat entries are, and leaves the rest of the lookup alone.
void indices_describe(Lookup *lookup, const Indices *indices);

// `take` and `copy_indexed` through an array of integers that the caller has checked, for take_nd and put_nd.
// In `out` and `values`, the axes of the index take the place of `axis`. An index of targets has one axis.
typedef struct Selection {
  View x, index;
  int axis;
  bool wraps;
} Selection;

tycho_status selection_take(Op *op, const Selection *selection, const View *out, bool zero_skipped);
tycho_status selection_put(Op *op, const Selection *selection, const View *values, bool unique);

#endif
