// From a kind of task to the backend's slots.
#include "ops/launch.h"

#define KERNEL(constant, name, Task)                                                     \
  static tycho_status launch_##name(const Launch *launch, const void *task) {            \
    return launch->backend->name(launch->queue, task, launch->workspace, launch->fault); \
  }
#include "ops/table/expand.h"

tycho_status op_submit(const Op *op, Work *work) {
  const Backend *backend = op->stream->device->backend;
  switch (work->kind) {
#define KERNEL(constant, name, Task)                                                         \
  case TASK_##constant:                                                                      \
    work->launch = launch_##name;                                                            \
    work->workspace = backend->name##_workspace ? backend->name##_workspace(work->task) : 0; \
    break;
#include "ops/table/expand.h"
    default: return FAIL(UNSUPPORTED, "the table has no kernel of kind %d", (int)work->kind);
  }
  if (!work->name) work->name = op->name;
  return submit(op->stream, work);
}

size_t list_accesses(Access accesses[MAX_ACCESSES], const KernelCall *call) {
  size_t count = 0;
  for (int i = 0; i < MAX_READS && call->reads[i]; i++) accesses[count++] = access_to(call->reads[i], false);
  for (int i = 0; i < OP_MAX_OUTPUTS && call->writes[i]; i++)
    accesses[count++] = access_to(call->writes[i], true);
  return count;
}

tycho_status op_launch(const Op *op, const KernelCall *call) {
  Access accesses[MAX_ACCESSES];
  size_t count = list_accesses(accesses, call);
  return op_submit(op, &(Work){.accesses = accesses,
                               .access_count = count,
                               .task = call->task,
                               .kind = call->kind,
                               .may_fault = call->may_fault,
                               .name = call->name});
}
