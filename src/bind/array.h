// Array handles, for the files that take or return arrays.
#ifndef TYCHO_BIND_ARRAY_H
#define TYCHO_BIND_ARRAY_H

#include "bind/arguments.h"
#include "bind/context.h"
#include "bind/handle.h"

// NULL unless the value is a device or host array, open or not.
Handle *array_handle_at(const Call *call, int index);

Handle *read_array_handle(const Call *call, int index, const char *name);
tycho_array *read_array(const Call *call, int index, const char *name);

// The same three for a QuantizedArray too, whose memory is its rows. A closed handle has none.
Handle *memory_handle_at(const Call *call, int index);
Handle *read_memory_handle(const Call *call, int index, const char *name);
const tycho_array *handle_memory(const Handle *handle);

// Opens a handle of the kind of `like` over the array, and takes the caller's reference even if that fails.
tycho_status handle_adopt(Handle *handle, const Handle *like, tycho_array *memory);

// NULL if not given.
tycho_array *read_optional_array(const Call *call, int index, const char *name);

// Pushes a closed handle that belongs to the current scope, and returns where its array goes. Allocates.
tycho_array **push_array(const Call *call, Kind kind);

// The same for an array of the kind of the first argument.
tycho_array **push_array_like_first(const Call *call);

// Pushes the `out` option, or a new handle if there is none. Allocates.
tycho_array **push_output(const Call *call, Kind kind);

// Returns the array on top of the stack, which may hold new memory, or the failure. Allocates.
int array_result(Call *call, tycho_status status);

// The stream for work on an array.
tycho_stream *stream_for(const Call *call, const tycho_array *array);

// The lists that make up the array types and the module.
extern const Function array_view_methods[], view_operations[], array_copy_methods[];
extern const Function device_array_constructors[], array_constructors[], index_constructors[];
extern const Function array_operations[], elementwise_operations[], matmul_operations[], compare_operations[],
    dlpack_methods[], array_operators[];

typedef struct Slice {
  int64_t axis, start, stop, step;
} Slice;

// The arguments of `slice` from the second on.
Slice read_slice(const Call *call);

int array_tostring(Call *call);

// The property `T`.
int array_reversed_axes(Call *call);

#endif
