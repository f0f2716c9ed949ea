// Work that Tycho does not look into: the caller's own launches, copies between addresses, host functions.
#include <stdlib.h>

#include "ops/op.h"
#include "tycho/copy.h"
#include "tycho/graph.h"

static tycho_status declare(const Op *op, Access *accesses, const tycho_array *const *arrays, size_t count,
                            bool writes) {
  const char *name = writes ? "an array in writes" : "an array in reads";
  if (count) REQUIRE(arrays);
  for (size_t i = 0; i < count; i++) {
    REQUIRE(arrays[i]);
    TRY(op_check_input(op, &arrays[i]->view, name));
    if (writes) TRY(op_check_writable(&arrays[i]->view, name));
    accesses[i] = access_to(&arrays[i]->view, writes);
    accesses[i].updates = writes;
  }
  return TYCHO_OK;
}

// The caller frees the accesses, also after a failure.
static tycho_status declare_all(Access **accesses, tycho_stream *stream, const tycho_array *const *writes,
                                size_t write_count, const tycho_array *const *reads, size_t read_count) {
  REQUIRE(stream);
  *accesses = calloc(read_count + write_count + 1, sizeof **accesses);
  if (!*accesses) return OUT_OF_HOST_MEMORY();
  Op op = {.stream = stream};
  TRY(declare(&op, *accesses, reads, read_count, false));
  return declare(&op, *accesses + read_count, writes, write_count, true);
}

tycho_status tycho_stream_touch(tycho_stream *stream, const tycho_array *const *writes, size_t write_count,
                                const tycho_array *const *reads, size_t read_count) {
  TRY(tycho_capture_refuse("work on the native stream"));
  size_t count = read_count + write_count;
  Access *accesses = NULL;
  tycho_status status = declare_all(&accesses, stream, writes, write_count, reads, read_count);
  if (!status && count) status = submit(stream, &(Work){.accesses = accesses, .access_count = count});
  free(accesses);
  return status;
}

static tycho_status wait_for_all(const tycho_array *const *arrays, size_t count, bool writes) {
  TRY(tycho_capture_refuse("a launcher on the CPU"));
  for (size_t i = 0; i < count; i++) TRY(view_wait(&arrays[i]->view, writes));
  return TYCHO_OK;
}

tycho_status tycho_stream_launch(tycho_stream *stream, const tycho_array *const *writes, size_t write_count,
                                 const tycho_array *const *reads, size_t read_count,
                                 tycho_status (*launcher)(void *native, void *context), void *context) {
  REQUIRE(launcher);
  size_t count = read_count + write_count;
  Access *accesses = NULL;
  void *native = NULL;
  tycho_status status = declare_all(&accesses, stream, writes, write_count, reads, read_count);
  Work work = {.accesses = accesses, .access_count = count, .name = "launcher"};
  if (!status && stream->device->backend->memory_is_hosts) {
    status = wait_for_all(writes, write_count, true);
    if (!status) status = wait_for_all(reads, read_count, false);
  } else if (!status) {
    status = submit_begin(stream, &native, &work);
  }
  if (!status) status = launcher(native, context);
  if (native) submit_end(stream, &work);
  free(accesses);
  return status;
}

typedef struct ByteCopy {
  void *dst;
  const void *src;
  size_t nbytes;
} ByteCopy;

static tycho_status launch_byte_copy(const Launch *launch, const void *task) {
  const ByteCopy *copy = task;
  return launch->backend->copy_bytes(launch->queue, copy->dst, copy->src, copy->nbytes);
}

tycho_status tycho_stream_memcpy(tycho_stream *stream, void *dst, const void *src, size_t nbytes) {
  REQUIRE(stream);
  TRY(tycho_capture_refuse("a copy between bare addresses"));
  if (nbytes == 0) return TYCHO_OK;
  REQUIRE(dst);
  REQUIRE(src);
  return submit(stream,
                &(Work){.launch = launch_byte_copy, .task = &(ByteCopy){dst, src, nbytes}, .name = "memcpy"});
}

typedef struct HostCall {
  void (*function)(void *);
  void *context;
} HostCall;

static tycho_status launch_host_call(const Launch *launch, const void *task) {
  const HostCall *call = task;
  return launch->backend->queue_call(launch->queue, call->function, call->context);
}

tycho_status tycho_stream_enqueue(tycho_stream *stream, void (*function)(void *), void *context) {
  REQUIRE(stream);
  REQUIRE(function);
  static const TaskType TYPE = {.size = sizeof(HostCall)};
  return submit(stream, &(Work){.launch = launch_host_call,
                                .task = &(HostCall){function, context},
                                .name = "host function",
                                .type = &TYPE});
}
