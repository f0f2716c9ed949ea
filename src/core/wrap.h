// What importers share with tycho_array_wrap.
#ifndef TYCHO_CORE_WRAP_H
#define TYCHO_CORE_WRAP_H

#include "base/layout.h"

// Checks a layout that comes from outside. `strides` may be NULL. An axis that is never stepped along gets
// its row-major stride, since other libraries leave arbitrary values there.
tycho_status layout_describe(Layout *layout, void *data, const tycho_shape *shape, const int64_t *strides,
                             tycho_dtype dtype);

// Whether each axis steps past all that the axes with smaller strides span. Then no two positions share an
// element, which every operation assumes of what it writes. All views of such a layout nest too.
bool layout_axes_nest(const Layout *layout);

#endif
