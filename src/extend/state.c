// The life of a foreign state.
#include "extend/state.h"

#include <stdlib.h>

#include "base/status.h"
#include "extend/token.h"

// What a state holds until it is used no more. Its token has this address.
typedef struct Contents {
  void *pointer;  // NULL while the state is empty
  void (*destructor)(void *);
  tycho_device *device;
  size_t parent_count;
  tycho_foreign_state *parents[];
} Contents;

void call_on_device(const tycho_device *device, void (*function)(void *), void *context) {
  if (device->backend->device_call) {
    device->backend->device_call(device->index, function, context);
  } else {
    function(context);
  }
}

static Contents *contents_of(const tycho_foreign_state *state) {
  return tycho_array_data(state_token(state));
}

static void end(void *context) {
  Contents *contents = context;
  if (contents->pointer && contents->destructor)
    call_on_device(contents->device, contents->destructor, contents->pointer);
  for (size_t i = 0; i < contents->parent_count; i++) tycho_foreign_state_release(contents->parents[i]);
  free(contents);
}

tycho_status state_create(tycho_foreign_state **state, void (*destructor)(void *), tycho_device *device,
                          const Arguments *arguments) {
  Contents *contents = malloc(sizeof *contents + arguments->operand_count * sizeof(void *));
  if (!contents) return OUT_OF_HOST_MEMORY();
  *contents = (Contents){.destructor = destructor, .device = device};
  for (size_t i = 0; i < arguments->operand_count; i++) {
    const Operand *operand = &arguments->operands[i];
    if (!operand->is_state) continue;
    contents->parents[contents->parent_count++] =
        tycho_foreign_state_retain((tycho_foreign_state *)operand->array);
  }
  tycho_array *token = NULL;
  TRY(token_create(&token, contents, device, end, contents));
  *state = (tycho_foreign_state *)token;
  return TYCHO_OK;
}

tycho_foreign_state *state_fill(tycho_foreign_state *empty, void *pointer, tycho_stream *writer) {
  Contents *contents = contents_of(empty);
  for (size_t i = 0; i < contents->parent_count && !contents->destructor; i++) {
    if (contents_of(contents->parents[i])->pointer == pointer)
      return tycho_foreign_state_retain(contents->parents[i]);
  }
  contents->pointer = pointer;
  Access all = token_access(state_token(empty), true);
  if (writer) submit_declare(writer, &all, 1);
  return tycho_foreign_state_retain(empty);
}

tycho_foreign_state *tycho_foreign_state_retain(tycho_foreign_state *state) {
  tycho_array_retain(state_token(state));
  return state;
}

void tycho_foreign_state_release(tycho_foreign_state *state) {
  tycho_array_release(state_token(state));
}

void *tycho_foreign_state_pointer(const tycho_foreign_state *state) {
  return contents_of(state)->pointer;
}

tycho_device *tycho_foreign_state_device(const tycho_foreign_state *state) {
  return tycho_array_device(state_token(state));
}
