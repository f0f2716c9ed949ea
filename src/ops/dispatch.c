// The binding's way to any operation of the table.
#include "ops/frame.h"

#define OPERATION(name, ...) \
  if (id == OPERATION_##name) return call_##name(stream, outputs, &arguments->name);

tycho_status tycho_private_run(OperationId id, tycho_stream *stream, tycho_array **const *outputs,
                               const AnyArguments *arguments) {
#include "ops/table/expand.h"
  return FAIL(ARGUMENT, "%d is no operation", (int)id);
}
