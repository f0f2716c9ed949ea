// QuantizedArray handles, for the files that take or return them.
#ifndef TYCHO_BIND_QUANTIZED_H
#define TYCHO_BIND_QUANTIZED_H

#include "bind/array.h"

#define ALLOW_ACTIVATIONS (ALLOW(activations) | ALLOW(activation_group) | ALLOW(activation_scale))

// Open or not.
bool is_quantized_at(const Call *call, int index);

const tycho_quantized *read_quantized(const Call *call, int index, const char *name);

// Pushes a closed handle that belongs to the current scope. Allocates.
Handle *push_quantized(const Call *call);

// Returns that handle, which is on top of the stack, or the failure. Allocates.
int quantized_result(Call *call, tycho_status status);

// The stack indices of the settings, each 0 if it is absent.
typedef struct SettingIndices {
  int dtype, activations, group, scale;
} SettingIndices;

// Changes the settings that are given. `activations` resets the group and the scale.
void read_settings(const Call *call, tycho_quantized_settings *settings, SettingIndices at);

// The body that runs a call of the table's take, concat, stack or linear_indexed if its weights are
// quantised, or NULL.
int (*quantized_form(const Call *call))(Call *call);

extern const Function quantized_constructors[], quantized_operations[];

// From a description.
int quantized_pack(Call *call);

#endif
