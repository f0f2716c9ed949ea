// The life of a foreign state.
#include "extend/state.h"

#include <stdlib.h>

#include "base/status.h"
#include "extend/token.h"

// What is left to do when the state is used no more.
typedef struct Ending {
  void *pointer;
  void (*destructor)(void *);
  tycho_device *device;
  size_t parent_count;
  tycho_array *parents[];
} Ending;

void call_on_device(const tycho_device *device, void (*function)(void *), void *context) {
  if (device->backend->device_call) {
    device->backend->device_call(device->index, function, context);
  } else {
    function(context);
  }
}

static void end(void *context) {
  Ending *ending = context;
  if (ending->destructor) call_on_device(ending->device, ending->destructor, ending->pointer);
  for (size_t i = 0; i < ending->parent_count; i++) tycho_array_release(ending->parents[i]);
  free(ending);
}

tycho_status state_create(tycho_foreign_state **state, void *pointer, void (*destructor)(void *),
                          tycho_device *device, tycho_stream *writer, const Arguments *arguments) {
  for (size_t i = 0; i < arguments->operand_count && !destructor; i++) {
    tycho_foreign_state *given = (tycho_foreign_state *)arguments->operands[i].array;
    if (!arguments->operands[i].is_state || tycho_foreign_state_pointer(given) != pointer) continue;
    *state = tycho_foreign_state_retain(given);  // the function returned its argument
    return TYCHO_OK;
  }
  Ending *ending = malloc(sizeof *ending + arguments->operand_count * sizeof(void *));
  if (!ending) {
    if (destructor) call_on_device(device, destructor, pointer);
    return OUT_OF_HOST_MEMORY();
  }
  *ending = (Ending){pointer, destructor, device, 0};
  for (size_t i = 0; i < arguments->operand_count; i++) {
    const Operand *operand = &arguments->operands[i];
    if (operand->is_state)
      ending->parents[ending->parent_count++] = tycho_array_retain((tycho_array *)operand->array);
  }
  tycho_array *token = NULL;
  TRY(token_create(&token, pointer, device, end, ending));
  Access all = token_access(token, true);
  if (writer) submit_declare(writer, &all, 1);
  *state = (tycho_foreign_state *)token;
  return TYCHO_OK;
}

tycho_foreign_state *tycho_foreign_state_retain(tycho_foreign_state *state) {
  tycho_array_retain(state_token(state));
  return state;
}

void tycho_foreign_state_release(tycho_foreign_state *state) {
  tycho_array_release(state_token(state));
}

void *tycho_foreign_state_pointer(const tycho_foreign_state *state) {
  return tycho_array_data(state_token(state));
}

tycho_device *tycho_foreign_state_device(const tycho_foreign_state *state) {
  return tycho_array_device(state_token(state));
}
