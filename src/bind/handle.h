// The userdata that stand for objects. A handle starts closed and only then takes its object, so that an
// error in between leaks nothing. `free` and `__gc` close it again.
#ifndef TYCHO_BIND_HANDLE_H
#define TYCHO_BIND_HANDLE_H

#include "bind/call.h"

typedef struct Handle {
  const State *state;  // tells it from other userdata faster than its metatable does; NULL once freed
  const struct Type *type;
  union {  // NULL when closed
    void *any;
    tycho_array *array;
    tycho_quantized *quantized;
    tycho_stream *stream;
    tycho_event *event;
    tycho_gemm_plan *plan;
    tycho_graph *graph;
    tycho_index *index;
    tycho_kernel *kernel;
    tycho_foreign *foreign;
    tycho_foreign_state *foreign_state;
    tycho_device *device;
  } object;
  // What a closed handle's properties show, and what `resize` needs to revive an array:
  tycho_device *device;
  uint8_t kind, dtype;
  bool owner, raw;
  bool kept;  // belongs to no scope
  union {
    void (*release)(void *object);  // for KIND_PRIVATE
    tycho_stream *own_stream;       // for KIND_GRAPH: where it is launched by default, or NULL
    size_t number;                  // for an array: see call_key.c
    const char *name;               // for KIND_FOREIGN, and the format of a closed KIND_QUANTIZED
  };
} Handle;

typedef struct Type {
  const char *name;
  void (*close)(Handle *handle);   // releases the object of an open handle
  const Function *const *methods;  // a list of lists, ended by NULL
  const Function *properties;      // optional; their bodies get the handle as the only argument
  const Function *metamethods;     // optional
} Type;

extern const Type device_array_type, host_array_type, quantized_type, stream_type, event_type, gemm_plan_type,
    index_type, graph_type, compiled_type, kernel_type, foreign_type, foreign_state_type, device_type;

// Pushes a closed handle. Allocates.
Handle *handle_push(const Call *call, Kind kind);

// Pushes a handle that gives its object to `release`, at the latest when it is collected. Allocates.
Handle *handle_push_private(const Call *call, void (*release)(void *object));

// Pushes a private handle for bytes of the C heap. Allocates; giving it its bytes runs no finalizer.
Handle *handle_push_buffer(const Call *call);
void *buffer_allocate(const Call *call, Handle *buffer, size_t size);

// NULL if the value is no handle.
Handle *handle_at(const Call *call, int index);

// Raises unless the value is a handle of that kind; the second also if it is closed.
Handle *read_handle(const Call *call, int index, const char *name, Kind kind);
Handle *read_open_handle(const Call *call, int index, const char *name, Kind kind);

void handle_check_open(const Call *call, const Handle *handle, const char *name);
void handle_close(Handle *handle);
const char *handle_type_name(const Handle *handle);

// Closes the handle, which is at the positive `index`, and takes its finalizer away.
void handle_free(const Call *call, Handle *handle, int index);

// Lets a freed or finalized handle reopen: Lua finalizes an object only once, so another one must close it.
// Allocates.
void handle_appoint_guardian(const Call *call, int index);

// `free`, for every type that has one.
extern const Function handle_methods[];

// `device`, for the types whose handles note theirs when they open.
int handle_get_device(Call *call);

// `__tostring`, for the same.
int handle_tostring(Call *call);

#endif
