// Recording a program.
#include "core/program.h"

#include <stdlib.h>

#include "core/capture.h"
#include "core/lent.h"
#include "core/lock.h"
#include "core/placeholder.h"
#include "graph/passes.h"

static Extent extent_of(const Terminal *terminal) {
  return layout_extent(&terminal->view.layout);
}

static int compare_inputs(const void *a, const void *b) {
  const Terminal *first = *(Terminal *const *)a, *second = *(Terminal *const *)b;
  uintptr_t x = (uintptr_t)first->view.storage, y = (uintptr_t)second->view.storage;
  if (x == y) {
    x = extent_of(first).begin;
    y = extent_of(second).begin;
  }
  return (x > y) - (x < y);
}

// Moves inputs that overlap, which have real views so far, to one placeholder.
static tycho_status add_group(Capture *capture, Terminal *const *group, size_t count, Extent extent) {
  View whole = group[0]->view;
  TRY(capture_add_placeholder(capture, &whole, BUFFER_OUTER, extent.end - extent.begin,
                              extent.begin % PLACEHOLDER_ALIGNMENT));
  storage_drop(whole.storage);
  for (size_t i = 0; i < count; i++) {
    View *view = &group[i]->view;
    view->storage = whole.storage;
    view->layout.data = (char *)((uintptr_t)view->layout.data - extent.begin + whole.storage->extent.begin);
    group[i]->buffer = holdings_find(&capture->recording.holdings, whole.storage)->buffer;
    group[i]->leader = (size_t)(group[0] - capture->program->inputs);
  }
  return TYCHO_OK;
}

static tycho_status add_groups(Capture *capture, Terminal **inputs, size_t count) {
  qsort(inputs, count, sizeof(void *), compare_inputs);
  for (size_t first = 0, end = 0; first < count; first = end) {
    Extent extent = extent_of(inputs[first]);
    for (end = first + 1; end < count && inputs[end]->view.storage == inputs[first]->view.storage; end++) {
      if (!extents_overlap(extent, extent_of(inputs[end]))) break;
      extent = extents_spanning(extent, extent_of(inputs[end]));
    }
    TRY(add_group(capture, inputs + first, end - first, extent));
  }
  return TYCHO_OK;
}

// An array without elements keeps nothing of its memory.
static View view_or_empty(const tycho_array *array) {
  View view = array->view;
  if (layout_count(&view.layout)) return view;
  view.storage = NULL;
  view.layout.data = NULL;
  return view;
}

static tycho_status add_inputs(Capture *capture, const tycho_array *const *inputs, size_t count) {
  tycho_program *program = capture->program;
  program->inputs = calloc(count + 1, sizeof(Terminal));
  if (!program->inputs) return OUT_OF_HOST_MEMORY();
  program->input_count = count;
  List with_elements = {0};
  tycho_status status = TYCHO_OK;
  for (size_t i = 0; i < count && !status; i++) {
    program->inputs[i].view = view_or_empty(inputs[i]);
    if (program->inputs[i].view.storage) status = list_append(&with_elements, &program->inputs[i]);
  }
  core_lock();
  if (!status && with_elements.count)
    status = add_groups(capture, (Terminal **)with_elements.items, with_elements.count);
  core_unlock();
  free(with_elements.items);
  return status;
}

static tycho_status check_arrays(const tycho_array *const *arrays, size_t count) {
  if (count) REQUIRE(arrays);
  for (size_t i = 0; i < count; i++) {
    const tycho_array *array = arrays[i];
    REQUIRE(array);
  }
  return TYCHO_OK;
}

static tycho_status make_placeholders(tycho_array **placeholders, const tycho_program *program) {
  for (size_t i = 0; i < program->input_count; i++) {
    tycho_status status = array_from_view(&placeholders[i], &program->inputs[i].view);
    if (!status) continue;
    arrays_release(placeholders, i);
    return status;
  }
  return TYCHO_OK;
}

// Ends the capture, and moves what it has recorded into its program.
static tycho_program *leave(void) {
  Capture *capture = capture_leave();
  tycho_program *program = capture->program;
  program->recording = capture->recording;
  capture->recording = (Recording){0};
  capture_free(capture);
  const List *all = &program->recording.holdings.all;
  for (size_t i = 0; i < all->count; i++) {
    const Held *held = all->items[i];
    if (held->is_own_placeholder) held->storage->moved = true;
  }
  core_lock();
  placeholders_count_recording(-1);
  core_unlock();
  return program;
}

tycho_status tycho_program_begin(tycho_array **placeholders, const tycho_array *const *inputs, size_t count) {
  if (count) REQUIRE(placeholders);
  TRY(check_arrays(inputs, count));
  tycho_program *program = calloc(1, sizeof *program);
  if (!program) return OUT_OF_HOST_MEMORY();
  program->references = 1;
  program->earlier_refusals = refusals_in_programs();
  tycho_status status = capture_enter(program);
  if (status) {
    free(program);
    return status;
  }
  core_lock();
  placeholders_count_recording(1);
  core_unlock();
  status = add_inputs(current_capture(), inputs, count);
  if (!status) status = make_placeholders(placeholders, program);
  if (status) tycho_program_release(leave());
  return status;
}

static tycho_status add_result(Terminal *result, const tycho_program *program, const tycho_array *array) {
  *result = (Terminal){.view = view_or_empty(array), .owner = array->owner};
  if (!result->view.storage) return TYCHO_OK;
  const Held *held = holdings_find(&program->recording.holdings, array->view.storage);
  if (!held || held->buffer->role == BUFFER_OUTER)
    return FAIL(ARGUMENT, "a result must be made during the recording; give a copy of it");
  result->buffer = held->buffer;
  result->buffer->role = BUFFER_RESULT;
  return TYCHO_OK;
}

// Whatever the recording has made, and is no result, is a temporary.
static tycho_status add_results(tycho_program *program, const tycho_array *const *results, size_t count) {
  TRY(check_arrays(results, count));
  program->results = calloc(count + 1, sizeof(Terminal));
  if (!program->results) return OUT_OF_HOST_MEMORY();
  program->result_count = count;
  const List *buffers = &program->recording.list.buffers;
  for (size_t i = 0; i < buffers->count; i++) {
    Buffer *buffer = buffers->items[i];
    if (buffer->role == BUFFER_RESULT) buffer->role = BUFFER_TEMPORARY;
  }
  for (size_t i = 0; i < count; i++) TRY(add_result(&program->results[i], program, results[i]));
  return TYCHO_OK;
}

// Elementwise kernels look at addresses only when they are launched. Others may have been chosen by them.
static uintptr_t alignment_for(const Step *step, const BufferAccess *access) {
  bool is_elementwise = step->kind == TASK_ELEMENTWISE || step->kind == TASK_COPY;
  if (!is_elementwise || step->kernel->kind == TASK_PRODUCT) return PLACEHOLDER_ALIGNMENT;
  return (uintptr_t)dtype_size(access->layout.dtype);
}

static tycho_status note_accesses(tycho_program *program, const Step *step) {
  for (const BufferAccess *access = step->accesses; access < step->accesses + step->access_count; access++) {
    Held *held = access->buffer->owner;
    if (held->is_own_placeholder && access->buffer->is_fixed)
      return FAIL(UNSUPPORTED, "%s cannot be moved to other arrays; call it outside the function",
                  step->name);
    if (access->buffer->role != BUFFER_OUTER) continue;
    held->is_written |= access->writes;
    program->writes_outside |= access->writes;
    if (held->alignment < alignment_for(step, access)) held->alignment = alignment_for(step, access);
  }
  return TYCHO_OK;
}

static void make_room_for(tycho_program *program, const Step *step) {
  if (step->access_count > program->most_accesses) program->most_accesses = step->access_count;
  if (step->type && step->type->size > program->largest_task) program->largest_task = step->type->size;
}

static tycho_status list_kernels(tycho_program *program, Steps steps) {
  for (size_t at = 0; at < steps.count; at++) {
    const Step *step = steps.items[at];
    if (step->kernel) TRY(note_accesses(program, step));
    make_room_for(program, step);
    Step *kernel = kernel_at(step);
    if (!kernel) continue;
    make_room_for(program, kernel);
    if (kernel->workspace > program->workspace) program->workspace = kernel->workspace;
    TRY(list_append(&program->kernels, kernel));
  }
  return TYCHO_OK;
}

static tycho_status list_buffers(tycho_program *program) {
  const List *buffers = &program->recording.list.buffers;
  for (size_t i = 0; i < buffers->count; i++) {
    Buffer *buffer = buffers->items[i];
    if (!((const Held *)buffer->owner)->is_own_placeholder) {
      TRY(list_append(&program->constants, buffer));
    } else if (buffer->role != BUFFER_OUTER && buffer->home == buffer) {
      TRY(list_append(&program->homes, buffer));
    }
  }
  return TYCHO_OK;
}

static tycho_status build(tycho_program *program, const tycho_array *const *results, size_t count) {
  // Run by itself, the function would not have met that error, so it may have recorded the wrong branch.
  if (refusals_in_programs() != program->earlier_refusals) {
    return FAIL(UNSUPPORTED,
                "the function went on after an error about a call that cannot be captured; make that call "
                "outside the function");
  }
  TRY(add_results(program, results, count));
  Recording *recording = &program->recording;
  const tycho_device *device = recording->device;
  Steps steps = steps_from(&recording->list, 0);
  if (device) {
    core_lock();
    tycho_status status = choose_kernels(&recording->list, steps, (Target){device->backend, device->index});
    core_unlock();
    TRY(status);
  }
  TRY(plan_memory(&recording->list));
  TRY(list_kernels(program, steps));
  TRY(list_buffers(program));
  return recording_finish(recording);
}

tycho_status tycho_program_end(tycho_program **program, const tycho_array *const *results, size_t count) {
  if (!is_recording_program()) return FAIL(ARGUMENT, "this thread has begun no program");
  tycho_program *result = leave();
  tycho_status status = program ? build(result, results, count) : TYCHO_OK;
  if (status || !program) tycho_program_release(result);
  if (program) *program = status ? NULL : result;
  lent_return_some();
  return status;
}

tycho_placeholder tycho_array_placeholder(const tycho_array *array) {
  const Storage *storage = array->view.storage;
  if (!storage || !storage->is_placeholder) return TYCHO_PLACEHOLDER_NONE;
  const Capture *capture = current_capture();
  const Held *held = capture ? holdings_find(&capture->recording.holdings, storage) : NULL;
  if (!held || !held->is_own_placeholder) return TYCHO_PLACEHOLDER_OTHER;
  return held->buffer->role == BUFFER_OUTER ? TYCHO_PLACEHOLDER_INPUT : TYCHO_PLACEHOLDER_MADE;
}

tycho_program *tycho_program_retain(tycho_program *program) {
  references_add(&program->references);
  return program;
}

void tycho_program_release(tycho_program *program) {
  if (!program || !references_drop(&program->references)) return;
  recording_release(&program->recording);
  free(program->inputs);
  free(program->results);
  free(program->kernels.items);
  free(program->homes.items);
  free(program->constants.items);
  free(program);
}

tycho_device *tycho_program_device(const tycho_program *program) {
  return program->recording.device;
}

tycho_fusion_info tycho_program_get_info(const tycho_program *program) {
  return program->recording.info;
}

bool tycho_program_uses(const tycho_program *program, const tycho_array *array) {
  return array->view.storage && holdings_find(&program->recording.holdings, array->view.storage);
}
