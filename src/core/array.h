// Arrays, and the plain values that operations compute with.
#ifndef TYCHO_CORE_ARRAY_H
#define TYCHO_CORE_ARRAY_H

#include "core/device.h"
#include "core/storage.h"
#include "tycho/array.h"

// A layout within storage. It holds no reference, so operations copy and adjust it freely.
typedef struct View {
  Storage *storage;  // NULL if the array never had an element
  tycho_device *device;
  tycho_space space;
  bool writable, raw;
  Layout layout;
} View;

struct tycho_array {
  References references;
  bool owner;
  View view;  // with a reference to its storage
};

// Gives a view with a device, a space and a dtype new row-major storage, of which the caller owns a
// reference. A `temporary` is filled by the next work on `stream`, so a capture can reuse memory for it.
tycho_status view_allocate(tycho_stream *stream, View *view, const tycho_shape *shape, bool temporary);

// tycho_array_create, with options that name the device.
tycho_status array_create(tycho_stream *stream, tycho_array **array, const tycho_shape *shape,
                          tycho_dtype dtype, const tycho_array_options *options, bool temporary);

// A new array with a reference of its own to the view's storage.
tycho_status array_from_view(tycho_array **array, const View *view);

// Releases the arrays, and leaves NULL in their place.
void arrays_release(tycho_array **arrays, size_t count);

// Whether work on `device` can address the view's memory.
bool view_is_reachable(const View *view, const tycho_device *device);

// Blocks until the host may read the view, or also write it. Fails if its values come from a bad index.
tycho_status view_wait(const View *view, bool writes);

// Blocks until the host may write the view, every element of which it must then write.
tycho_status view_wait_to_overwrite(const View *view);

// Fails if the view's values come from a bad index. It blocks only for work that may still report one.
tycho_status view_check_faults(const View *view);

#endif
