// Calling a foreign function: at once, or in a stream's order.
//
// A call cannot be taken back, and one that is refused may be made again. So nothing fails once it has run.
#include <stdlib.h>
#include <string.h>

#include "base/status.h"
#include "core/current_capture.h"
#include "core/lock.h"
#include "extend/foreign.h"
#include "extend/state.h"
#include "extend/token.h"
#include "tycho/graph.h"

typedef struct Invocation {
  const tycho_foreign *foreign;
  void **addresses;
  tycho_device *device;
  tycho_stream *stream;  // NULL for the default one, which a call on the host need not create
  Word result;
} Invocation;

static _Thread_local Invocation *running;

tycho_stream *tycho_foreign_stream(void) {
  return running && !stream_or_default(&running->stream, running->device) ? running->stream : NULL;
}

static void invoke(void *context) {
  Invocation *call = context, *outer = running;
  running = call;
  ffi_call((ffi_cif *)&call->foreign->interface, call->foreign->function, &call->result, call->addresses);
  running = outer;
}

static tycho_status choose_device(tycho_device **device, const tycho_stream *stream) {
  if (stream) *device = stream->device;
  return *device ? TYCHO_OK : tycho_device_find(device, NULL);
}

static bool is_launch(const Arguments *arguments, const tycho_device *device) {
  if (device->backend->memory_is_hosts) return false;
  for (size_t i = 0; i < arguments->operand_count; i++) {
    const Operand *operand = &arguments->operands[i];
    if (!operand->is_state && operand->array->view.space == TYCHO_SPACE_DEVICE) return true;
  }
  return arguments->stream_word;
}

static Work work_of(const tycho_foreign *foreign, const Arguments *arguments) {
  return (Work){arguments->accesses, arguments->operand_count, .name = foreign->name};
}

static tycho_status launch_on_stream(Invocation *call, const Arguments *arguments) {
  TRY(stream_or_default(&call->stream, call->device));
  Work work = work_of(call->foreign, arguments);
  TRY(submit_begin(call->stream, &arguments->stream_word->pointer, &work));
  call_on_device(call->device, invoke, call);
  submit_end(call->stream, &work);
  return TYCHO_OK;
}

__attribute__((noinline)) static void tie(tycho_stream *a, tycho_stream *b) {
  tycho_status status = stream_insert_wait(a, b);
  if (!status) status = stream_insert_wait(b, a);
  if (!status) return;
  core_lock();
  device_defer_error(a->device, status);
  core_unlock();
}

// A function that is given no stream uses the legacy one, unless it was told of another before: through a
// state, or in a way that only the caller knows, who then names it. That one is tied to the legacy stream.
static tycho_status launch_without_stream(Invocation *call, const Arguments *arguments) {
  TRY(tycho_capture_refuse("a function without a stream parameter"));
  tycho_stream *other = call->stream;
  for (size_t i = 0; i < arguments->operand_count; i++) {
    if (arguments->operands[i].is_state) TRY(stream_or_default(&other, call->device));
  }
  TRY(stream_legacy(&call->stream, call->device));
  void *unused = NULL;
  Work work = work_of(call->foreign, arguments);
  if (other) TRY(stream_insert_wait(call->stream, other));
  TRY(submit_begin(call->stream, &unused, &work));
  tycho_status status = other ? stream_insert_wait(other, call->stream) : TYCHO_OK;
  if (!status) call_on_device(call->device, invoke, call);
  if (!status && other) tie(other, call->stream);
  submit_end(call->stream, &work);
  return status;
}

static tycho_status launch(Invocation *call, const Arguments *arguments) {
  return arguments->stream_word ? launch_on_stream(call, arguments) : launch_without_stream(call, arguments);
}

static tycho_status run_on_host(Invocation *call, const Arguments *arguments) {
  if (arguments->operand_count || arguments->stream_word || arguments->has_buffer)
    TRY(tycho_capture_refuse("a function that runs on the host, unless it is enqueued,"));
  for (size_t i = 0; i < arguments->operand_count; i++) {
    const Operand *operand = &arguments->operands[i];
    TRY(view_wait(&operand->array->view, !operand->parameter->is_const));
  }
  if (arguments->stream_word) arguments->stream_word->pointer = NULL;
  call_on_device(call->device, invoke, call);
  return TYCHO_OK;
}

static tycho_status run(Invocation *call, const Arguments *arguments) {
  return is_launch(arguments, call->device) ? launch(call, arguments) : run_on_host(call, arguments);
}

// -1 is how mmap and iconv_open say NULL.
static bool is_null(Word word) {
  return !word.pointer || word.bits == UINT64_MAX;
}

__attribute__((noinline)) static tycho_status run_for_state(tycho_value *result, Invocation *call,
                                                            const Arguments *arguments) {
  tycho_foreign_state *empty = NULL;
  TRY(state_create(&empty, call->foreign->destructor, call->device, arguments));
  tycho_status status = run(call, arguments);
  if (!status) *result = (tycho_value){.kind = is_null(call->result) ? TYCHO_VALUE_NONE : TYCHO_VALUE_STATE};
  if (!status && result->kind == TYCHO_VALUE_STATE) {
    tycho_stream *writer = is_launch(arguments, call->device) ? call->stream : NULL;
    result->as.state = state_fill(empty, call->result.pointer, writer);
  }
  tycho_foreign_state_release(empty);
  return status;
}

static tycho_value plain_result(const Invocation *call) {
  const tycho_foreign *foreign = call->foreign;
  tycho_value value = {.kind = foreign->result_kind};
  if (value.kind == TYCHO_VALUE_SCALAR) {
    value.as.scalar = tycho_scalar_load(&call->result, foreign->signature.result.dtype);
  } else if (value.kind == TYCHO_VALUE_BOOL) {
    value.as.flag = (uint8_t)call->result.bits;
  } else if (value.kind == TYCHO_VALUE_STRING && !is_null(call->result)) {
    value.as.string = call->result.pointer;
  } else {
    value.kind = TYCHO_VALUE_NONE;
  }
  return value;
}

__attribute__((flatten, hot)) tycho_status tycho_foreign_call(tycho_stream *stream, tycho_value *result,
                                                              const tycho_foreign *foreign,
                                                              const tycho_value *arguments, size_t count,
                                                              tycho_device *device) {
  REQUIRE(result);
  REQUIRE(foreign);
  Arguments converted;
  TRY(arguments_convert(&converted, &foreign->signature, CALLEE_FUNCTION, arguments, count));
  if (converted.stream) stream = converted.stream;
  TRY(choose_device(&device, stream));
  TRY(arguments_check_device(&converted, device));
  Invocation call = {foreign, converted.addresses, device, stream, {0}};
  if (foreign->result_kind == TYCHO_VALUE_STATE) return run_for_state(result, &call, &converted);
  TRY(run(&call, &converted));
  *result = plain_result(&call);
  return TYCHO_OK;
}

// A queued call, with a copy of its arguments.
typedef struct Job {
  tycho_foreign *foreign;
  bool captured;  // the graphs own it; otherwise it frees itself when it has run
  Word words[];
} Job;

static void job_free(void *context) {
  Job *job = context;
  tycho_foreign_release(job->foreign);
  free(job);
}

static void job_run(void *context) {
  Job *job = context;
  void *addresses[TYCHO_MAX_PARAMETERS];
  for (size_t i = 0; i < job->foreign->signature.count; i++) addresses[i] = &job->words[i];
  Word ignored;
  ffi_call(&job->foreign->interface, job->foreign->function, &ignored, addresses);
  if (!job->captured) job_free(job);
}

static tycho_status launch_job(const Launch *launch, const void *job) {
  return launch->backend->queue_call(launch->queue, job_run, (void *)job);
}

// Takes the job over, also when it fails.
static tycho_status submit_job(tycho_stream *stream, Job *job, Arguments *arguments) {
  static const TaskType TYPE = {.size = 0};  // the token keeps the job
  Work work = work_of(job->foreign, arguments);
  work.launch = launch_job;
  work.task = job;
  work.type = &TYPE;
  tycho_array *token = NULL;
  if (job->captured) {
    TRY(token_create(&token, job, stream->device, job_free, job));
    arguments->accesses[work.access_count++] = token_access(token, false);
  }
  tycho_status status = submit(stream, &work);
  if (status && !token) job_free(job);
  tycho_array_release(token);
  return status;
}

tycho_status tycho_foreign_enqueue(tycho_stream *stream, tycho_foreign *foreign, const tycho_value *arguments,
                                   size_t count, tycho_device *device) {
  REQUIRE(foreign);
  const Signature *signature = &foreign->signature;
  if (signature->has_stream)
    return FAIL(ARGUMENT, "a function that takes a stream queues its own work; call it instead");
  if (is_recording_program()) return tycho_capture_refuse("a foreign function");
  if (foreign->destructor) return FAIL(ARGUMENT, "the state that the function returns would be lost");
  Arguments converted;
  TRY(arguments_convert(&converted, signature, CALLEE_QUEUED_FUNCTION, arguments, count));
  TRY(choose_device(&device, stream));
  TRY(stream_or_default(&stream, device));
  Job *job = malloc(sizeof *job + signature->count * sizeof(Word));
  if (!job) return OUT_OF_HOST_MEMORY();
  *job = (Job){tycho_foreign_retain(foreign), current_capture()};
  memcpy(job->words, converted.words, signature->count * sizeof(Word));
  return submit_job(stream, job, &converted);
}
