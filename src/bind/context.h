// The current device, streams, scope and range of the running coroutine. lua/tycho/scopes.lua changes them.
#ifndef TYCHO_BIND_CONTEXT_H
#define TYCHO_BIND_CONTEXT_H

#include "bind/call.h"

// A Device or its name.
tycho_device *read_device(const Call *call, int index, const char *name);

tycho_device *current_device(const Call *call);

// The device option, else the device of the stream option, else the current device.
tycho_device *chosen_device(const Call *call);

// The stream option, else the current stream of `device`. NULL stands for the default stream.
tycho_stream *chosen_stream(const Call *call, const tycho_device *device);

// Pushes the innermost Stream in use on `device`. False, with nothing pushed, if there is none.
bool push_stream_in_use(const Call *call, const tycho_device *device);

// Identifies the set of devices whose current stream is batch-invariant. It is 0 if there is none.
uintptr_t batch_invariant_devices(const Call *call);

// Pushes the state's one Device for it. Allocates.
void push_device(const Call *call, tycho_device *device);

// Adds the handle on top of the stack to the innermost scope, if there is one.
void scope_adopt(const Call *call);

// The id of the innermost range, or 0.
uint64_t current_range(const Call *call);

// Returns the running coroutine's context, for scopes.lua.
int get_context(Call *call);

#endif
