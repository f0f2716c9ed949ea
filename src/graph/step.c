// Keeping, moving and launching steps.
#include "graph/step.h"

#include <stdlib.h>
#include <string.h>

#include "base/status.h"

Steps steps_from(const StepList *list, size_t first) {
  size_t count = list->steps.count - first;
  return (Steps){count ? (Step **)list->steps.items + first : NULL, count};
}

static uintptr_t address_in(const void *field) {
  uintptr_t address = 0;
  memcpy(&address, field, sizeof address);
  return address;
}

static const Buffer *buffer_with(const Step *step, uintptr_t address) {
  for (size_t i = 0; i < step->access_count; i++) {
    const Buffer *buffer = step->accesses[i].buffer;
    if (address >= buffer->extent.begin && address < buffer->extent.end) return buffer;
  }
  return NULL;
}

static bool relocates(const Step *step, const Buffer *buffer) {
  for (size_t i = 0; i < step->relocation_count; i++) {
    if (step->relocations[i].buffer == buffer) return true;
  }
  return false;
}

static bool relocates_all(const Step *step) {
  for (size_t i = 0; i < step->access_count; i++) {
    if (!relocates(step, step->accesses[i].buffer)) return false;
  }
  return true;
}

// An address that lies in no buffer is that of an array without elements.
static void find_relocations(Step *step, const AddressFields *list, const char *task) {
  step->relocation_count = 0;
  for (size_t i = 0; i < list->count; i++) {
    const Buffer *buffer = buffer_with(step, address_in(list->fields[i]));
    size_t offset = (size_t)((const char *)list->fields[i] - task);
    if (buffer) step->relocations[step->relocation_count++] = (Relocation){offset, buffer};
  }
}

static size_t aligned(size_t size) {
  return (size + _Alignof(max_align_t) - 1) / _Alignof(max_align_t) * _Alignof(max_align_t);
}

// One block holds the step, its task, its accesses, its relocations and then `spare` bytes.
static Step *append_copy(List *list, const Step *model, size_t spare) {
  const TaskType *type = model->type;
  AddressFields addresses;
  addresses.count = 0;
  if (type && type->list_addresses) type->list_addresses(&addresses, model->task);
  size_t task_size = type ? type->size : 0, access_bytes = model->access_count * sizeof(BufferAccess);
  size_t task_at = aligned(sizeof(Step)), accesses_at = task_at + aligned(task_size);
  size_t relocations_at = accesses_at + access_bytes;
  char *block = list_append_new(list, relocations_at + addresses.count * sizeof(Relocation) + spare);
  if (!block) return NULL;
  Step *step = memcpy(block, model, sizeof *step);
  if (task_size) step->task = memcpy(block + task_at, model->task, task_size);
  step->accesses = (BufferAccess *)(block + accesses_at);
  if (access_bytes) memcpy(step->accesses, model->accesses, access_bytes);
  step->relocations = (Relocation *)(block + relocations_at);
  find_relocations(step, &addresses, model->task);
  if (type && type->retain) type->retain(step->task);
  step->kernel = step;
  return step;
}

static char *spare_bytes(const Step *step) {
  return (char *)(step->relocations + step->relocation_count);
}

// The name of a step that may fault is static, and must stay so, since a report can outlive the list.
tycho_status step_list_add(StepList *list, const Step *model) {
  size_t name_size = model->name && !model->fault ? strlen(model->name) + 1 : 0;
  Step *step = append_copy(&list->steps, model, name_size);
  if (!step) return OUT_OF_HOST_MEMORY();
  if (name_size) step->name = memcpy(spare_bytes(step), model->name, name_size);
  step->number = list->steps.count;
  for (size_t i = 0; i < step->access_count; i++) {
    Buffer *buffer = step->accesses[i].buffer;
    buffer->last_use = step->number;
    buffer->is_fixed |= !relocates(step, buffer);
  }
  return TYCHO_OK;
}

// The name of a step that may fault is the one that its faults are reported under.
static void name_after(Step *fused, Step *const *members, size_t count) {
  char *name = spare_bytes(fused);
  fused->name = name;
  for (size_t i = 0; i < count; i++) {
    if (i) *name++ = '+';
    name = stpcpy(name, members[i]->name);
    if (!members[i]->fault) continue;
    fused->fault = members[i]->fault;
    fused->name = members[i]->name;
  }
}

tycho_status step_list_fuse(StepList *list, const Step *model, Step *const *members, size_t count) {
  size_t name_size = 0;
  for (size_t i = 0; i < count; i++) name_size += strlen(members[i]->name) + 1;
  Step *fused = append_copy(&list->fused, model, name_size);
  if (!fused) return OUT_OF_HOST_MEMORY();
  if (!relocates_all(fused))
    return FAIL(UNSUPPORTED, "a fused task has an address that its type does not list");
  fused->number = members[count - 1]->number;
  fused->lane = members[0]->lane;
  name_after(fused, members, count);
  for (size_t i = 0; i < count; i++) members[i]->kernel = fused;
  return TYCHO_OK;
}

Buffer *step_list_add_buffer(StepList *list, BufferRole role, Extent extent, size_t size) {
  Buffer *buffer = list_append_new(&list->buffers, sizeof *buffer);
  if (buffer)
    *buffer = (Buffer){.index = list->buffers.count - 1, .role = role, .extent = extent, .size = size};
  return buffer;
}

// It wraps around.
static uintptr_t distance_to(const uintptr_t *addresses, const Buffer *buffer) {
  return addresses[buffer->index] ? addresses[buffer->index] - buffer->extent.begin : 0;
}

static void shift_extent(Extent *extent, uintptr_t distance) {
  extent->begin += distance;
  extent->end += distance;
}

static void move_steps(const List *steps, const uintptr_t *addresses) {
  for (size_t i = 0; i < steps->count; i++) {
    Step *step = steps->items[i];
    for (const Relocation *field = step->relocations; field < step->relocations + step->relocation_count;
         field++)
      relocation_apply(field, step->task, distance_to(addresses, field->buffer));
    for (BufferAccess *access = step->accesses; access < step->accesses + step->access_count; access++) {
      uintptr_t distance = distance_to(addresses, access->buffer);
      shift_extent(&access->extent, distance);
      access->layout.data = (char *)((uintptr_t)access->layout.data + distance);
    }
  }
}

void step_list_move(StepList *list, const uintptr_t *addresses) {
  move_steps(&list->steps, addresses);
  move_steps(&list->fused, addresses);
  for (size_t i = 0; i < list->buffers.count; i++) {
    Buffer *buffer = list->buffers.items[i];
    shift_extent(&buffer->extent, distance_to(addresses, buffer));
  }
}

void step_list_free(StepList *list) {
  for (size_t i = 0; i < list->steps.count; i++) {
    const Step *step = list->steps.items[i];
    if (step->type && step->type->release) step->type->release(step->task);
  }
  list_free(&list->steps);
  list_free(&list->fused);
  list_free(&list->buffers);
}

tycho_status kernel_launch(const Launch *launch, const Step *kernel, const void *task) {
  if (kernel->chaining.link == LINK_NEVER) return kernel->launch(launch, task);
  return launch->backend->link_launch(launch->queue, kernel->kind, task, launch->workspace, launch->fault,
                                      kernel->chaining);
}
