// Running a program. Each kernel is moved to the run's memory and submitted like any other work, so streams,
// faults and profiles need no special care. A capture gets the steps instead, and fuses them with its own.
#include <stdlib.h>
#include <string.h>

#include "core/current_capture.h"
#include "core/lock.h"
#include "core/ordering.h"
#include "core/placeholder.h"
#include "core/program.h"
#include "core/submit.h"
#include "graph/products.h"

// Where a buffer is during a run.
typedef struct Place {
  Storage *storage;
  uintptr_t distance;  // from its recorded addresses; it wraps around
} Place;

typedef struct Run {
  const tycho_program *program;
  tycho_stream *stream;
  bool is_captured, has_written_outside;
  Place *places;  // by the index of a buffer. Those of the buffers that it has allocated hold a reference
  // Room for one kernel:
  const Step *kernel;
  void *task;
  Access *accesses;
  Layout *layouts;
} Run;

// The memory report shows the placeholder's dtype and shape, if that is all the memory is for.
static tycho_status allocate(Run *run, const Buffer *buffer) {
  const Held *held = buffer->owner;
  const Storage *placeholder = held->storage;
  size_t size = run->is_captured ? storage_size(placeholder) : buffer->size;
  bool is_alike = (size_t)(shape_count(&placeholder->shape) * dtype_size(placeholder->dtype)) == size;
  View view = {.device = held->device,
               .space = buffer->is_pinned ? TYCHO_SPACE_HOST : TYCHO_SPACE_DEVICE,
               .layout.dtype = is_alike ? placeholder->dtype : TYCHO_UINT8};
  tycho_shape shape = is_alike ? placeholder->shape : shape_flat((int64_t)size);
  tycho_stream *stream = run->stream && run->stream->device == view.device ? run->stream : NULL;
  TRY(view_allocate(stream, &view, &shape, stream || is_recording_program()));
  run->places[buffer->index] = (Place){view.storage, view.storage->extent.begin - buffer->extent.begin};
  return TYCHO_OK;
}

static void release(Run *run, const Buffer *buffer) {
  storage_release(run->places[buffer->index].storage);
  run->places[buffer->index].storage = NULL;
}

static Place place_of(const Run *run, const Buffer *buffer) {
  const Buffer *home = run->is_captured ? buffer : buffer->home;
  Place place = run->places[home->index];
  place.distance += home->extent.begin - buffer->extent.begin;
  return place;
}

// A buffer inherits no taint from the one that had its memory before.
__attribute__((cold, noinline)) static tycho_status clear_taints(Storage *storage) {
  core_lock();
  tycho_status status = taints_assign(&storage->taints, &(Region){.extent = storage->extent}, NULL);
  core_unlock();
  return status;
}

static tycho_status move_accesses(Run *run, const Step *step) {
  for (size_t i = 0; i < step->access_count; i++) {
    const BufferAccess *access = &step->accesses[i];
    const Buffer *buffer = access->buffer;
    Place place = place_of(run, buffer);
    bool is_new = buffer->role != BUFFER_OUTER && buffer->first == step->number && !run->is_captured;
    if (is_new && place.storage->taints) TRY(clear_taints(place.storage));
    run->layouts[i] = access->layout;
    run->layouts[i].data = (char *)((uintptr_t)access->layout.data + place.distance);
    run->accesses[i] = (Access){
        place.storage,   {access->extent.begin + place.distance, access->extent.end + place.distance},
        access->writes,  ((const Held *)buffer->owner)->pinned,
        access->updates, access->has_layout ? &run->layouts[i] : NULL};
  }
  return TYCHO_OK;
}

static void *move_task(const Run *run, const Step *step) {
  if (!step->type || !step->type->size) return step->task;
  char *task = memcpy(run->task, step->task, step->type->size);
  for (size_t i = 0; i < step->relocation_count; i++)
    relocation_apply(&step->relocations[i], task, place_of(run, step->relocations[i].buffer).distance);
  return task;
}

static tycho_status launch_kernel(const Launch *launch, const void *context) {
  const Run *run = context;
  void *task = move_task(run, run->kernel);
  if (run->kernel->kind == TASK_PRODUCT) product_report_to(task, launch->fault);
  return kernel_launch(launch, run->kernel, task);
}

static bool writes_outside(const Step *step) {
  for (size_t i = 0; i < step->access_count; i++) {
    if (step->accesses[i].writes && step->accesses[i].buffer->role == BUFFER_OUTER) return true;
  }
  return false;
}

// `work` has its launch, its task and its workspace.
static tycho_status submit_step(Run *run, const Step *step, Work *work) {
  TRY(move_accesses(run, step));
  work->accesses = run->accesses;
  work->access_count = step->access_count;
  work->most_per_storage = step->most_per_storage;
  work->may_fault = step->fault != NULL;
  work->name = step->name;
  TRY(submit_graph(run->stream, work, step->flow));
  if (run->program->writes_outside) run->has_written_outside |= writes_outside(step);
  return TYCHO_OK;
}

// All memory is taken before the first kernel, which also asks for the largest workspace.
static tycho_status queue_kernels(Run *run) {
  const tycho_program *program = run->program;
  for (size_t i = 0; i < program->homes.count; i++) TRY(allocate(run, program->homes.items[i]));
  if (run->stream) TRY(stream_await_events(run->stream, &program->recording));
  for (size_t i = 0; i < program->kernels.count; i++) {
    run->kernel = program->kernels.items[i];
    size_t workspace = i ? run->kernel->workspace : program->workspace;
    TRY(submit_step(run, run->kernel, &(Work){.launch = launch_kernel, .task = run, .workspace = workspace}));
  }
  return TYCHO_OK;
}

static tycho_status allocate_missing(Run *run, const Buffer *buffer) {
  return buffer && !run->places[buffer->index].storage ? allocate(run, buffer) : TYCHO_OK;
}

static tycho_status record_step(Run *run, const Step *step) {
  for (size_t i = 0; i < step->access_count; i++) TRY(allocate_missing(run, step->accesses[i].buffer));
  TRY(submit_step(run, step,
                  &(Work){.launch = step->launch,
                          .task = move_task(run, step),
                          .workspace = step->workspace,
                          .kind = step->kind,
                          .type = step->type}));
  for (size_t i = 0; i < step->access_count; i++) {
    const Buffer *buffer = step->accesses[i].buffer;
    if (buffer->role == BUFFER_TEMPORARY && buffer->last_use == step->number) release(run, buffer);
  }
  return TYCHO_OK;
}

// Each temporary lives just as long as if the calls had been made in the capture, and had freed it at once.
__attribute__((noinline)) static tycho_status record_steps(Run *run) {
  const tycho_program *program = run->program;
  if (run->stream) TRY(stream_await_events(run->stream, &program->recording));
  Steps steps = steps_from(&program->recording.list, 0);
  for (size_t at = 0; at < steps.count; at++) {
    if (steps.items[at]->kernel) TRY(record_step(run, steps.items[at]));
  }
  for (size_t i = 0; i < program->result_count; i++) TRY(allocate_missing(run, program->results[i].buffer));
  return TYCHO_OK;
}

static tycho_status make_result(tycho_array **array, const Run *run, const Terminal *result) {
  View view = result->view;
  if (result->buffer) {
    Place place = run->places[result->buffer->index];
    view.storage = place.storage;
    view.layout.data = (char *)((uintptr_t)view.layout.data + place.distance);
  }
  TRY(array_from_view(array, &view));
  (*array)->owner = result->owner;
  return TYCHO_OK;
}

static tycho_status make_results(tycho_array **results, const Run *run) {
  for (size_t i = 0; i < run->program->result_count; i++) {
    tycho_status status = make_result(&results[i], run, &run->program->results[i]);
    if (!status) continue;
    arrays_release(results, i);
    return status;
  }
  return TYCHO_OK;
}

static tycho_status place_inputs(Run *run, const tycho_array *const *inputs) {
  const tycho_program *program = run->program;
  for (size_t i = 0; i < program->input_count; i++) {
    const Terminal *input = &program->inputs[i];
    const View *given = &inputs[i]->view;
    if (!input->buffer) continue;
    if (given->storage->is_placeholder && (given->storage->moved || !is_recording_program()))
      return placeholder_refuse(given->storage);
    run->places[input->buffer->index] =
        (Place){given->storage, (uintptr_t)given->layout.data - (uintptr_t)input->view.layout.data};
  }
  for (size_t i = 0; i < program->constants.count; i++) {
    const Buffer *buffer = program->constants.items[i];
    run->places[buffer->index].storage = ((const Held *)buffer->owner)->storage;
  }
  return TYCHO_OK;
}

static void release_memory(Run *run) {
  const List *buffers = run->is_captured ? &run->program->recording.list.buffers : &run->program->homes;
  for (size_t i = 0; i < buffers->count; i++) {
    const Buffer *buffer = buffers->items[i];
    if (buffer->role != BUFFER_OUTER) release(run, buffer);
  }
}

// A caller may repeat a run that lacked memory, which it must not once that has written an array of its own.
static tycho_status execute(tycho_array **results, Run *run, const tycho_array *const *inputs) {
  TRY(place_inputs(run, inputs));
  tycho_status status = run->is_captured ? record_steps(run) : queue_kernels(run);
  if (!status && run->stream) stream_record_events(run->stream, &run->program->recording);
  if (!status) status = make_results(results, run);
  release_memory(run);
  if (status != TYCHO_ERROR_MEMORY || !run->has_written_outside) return status;
  return FAIL(DEVICE, "the work stopped midway, after it had written in place: %s", tycho_error_message());
}

static size_t in_units(size_t size) {
  return (size + sizeof(max_align_t) - 1) / sizeof(max_align_t);
}

__attribute__((hot)) tycho_status tycho_program_run(tycho_stream *stream, tycho_array **results,
                                                    size_t result_count, const tycho_program *program,
                                                    const tycho_array *const *inputs, size_t count) {
  REQUIRE(program);
  if (result_count) REQUIRE(results);
  if (result_count != program->result_count)
    return FAIL(ARGUMENT, "the program has %zu results, got room for %zu", program->result_count,
                result_count);
  if (!tycho_program_accepts(program, inputs, count))
    return FAIL(ARGUMENT, "the arrays are not like those that were recorded; record again");
  tycho_device *device = program->recording.device;
  if (device) TRY(stream_or_default(&stream, device));
  if (device) TRY(stream_check_device(stream, device, "the work is on"));

  enum { ON_THE_STACK = 12 << 10 };
  max_align_t small[ON_THE_STACK / sizeof(max_align_t)];
  size_t place_bytes = program->recording.list.buffers.count * sizeof(Place);
  size_t accesses_at = in_units(place_bytes);
  size_t layouts_at = accesses_at + in_units(program->most_accesses * sizeof(Access));
  size_t task_at = layouts_at + in_units(program->most_accesses * sizeof(Layout));
  size_t bytes = (task_at + in_units(program->largest_task)) * sizeof(max_align_t);
  max_align_t *room = bytes <= sizeof small ? small : malloc(bytes);
  if (!room) return OUT_OF_HOST_MEMORY();
  Run run = {program,
             device ? stream : NULL,
             .is_captured = current_capture() != NULL,
             .places = memset(room, 0, place_bytes),
             .task = room + task_at,
             .accesses = (Access *)(room + accesses_at),
             .layouts = (Layout *)(room + layouts_at)};
  tycho_status status = execute(results, &run, inputs);
  if (room != small) free(room);
  return status;
}
