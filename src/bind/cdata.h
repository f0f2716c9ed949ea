// Values of LuaJIT's FFI, which the Lua C API cannot look into. Everything here allocates.
#ifndef TYCHO_BIND_CDATA_H
#define TYCHO_BIND_CDATA_H

#include "bind/call.h"

typedef struct FfiArray {
  void *data;
  size_t nbytes;
  tycho_dtype dtype;  // TYCHO_DTYPE_NONE for an element type that is no dtype
  bool writable;
} FfiArray;

// An FFI array. A pointer is refused, as its size is unknown.
FfiArray read_ffi_array(const Call *call, int index, const char *name);

// An FFI array, or a pointer, of which nothing more is known.
tycho_buffer read_ffi_buffer(const Call *call, int index, const char *name);

// A number, or an FFI pointer, array or 64-bit integer.
void *read_address(const Call *call, int index, const char *name);

// A number, a boolean or an FFI 64-bit integer. False for anything else.
bool to_scalar(const Call *call, int index, tycho_scalar *scalar);

#endif
