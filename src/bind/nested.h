// Between nested Lua tables and row-major elements. Everything here allocates.
#ifndef TYCHO_BIND_NESTED_H
#define TYCHO_BIND_NESTED_H

#include "bind/handle.h"

// Raises if the shape has more entries than Lua tables can reasonably hold.
void nested_check_size(const Call *call, const tycho_shape *shape);

// Converts nested tables, or one value, and pushes a private buffer with the elements.
Handle *nested_read(const Call *call, int index, tycho_dtype dtype, tycho_shape *shape, size_t *nbytes);

// The same for int64 positions. A boolean among them is a mask or a failed test, so it does not pass for 0
// or 1.
Handle *nested_read_positions(const Call *call, int index, const char *name, tycho_shape *shape);

// Pushes nested tables, or one value if the shape has no dimension.
void nested_push(const Call *call, const void *elements, const tycho_shape *shape, tycho_dtype dtype);

#endif
