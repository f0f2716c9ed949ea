// Scratch memory: an array that one piece of work writes, from the creation to the release.
#include "tycho/scratch.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/current_capture.h"
#include "core/submit.h"
#include "tycho/graph.h"

struct tycho_scratch {
  tycho_stream *stream;
  tycho_array *array;
};

static tycho_status allocate(tycho_stream *stream, tycho_array **array, size_t nbytes) {
  if (nbytes > INT64_MAX) return FAIL(MEMORY, "cannot allocate %zu bytes of scratch memory", nbytes);
  tycho_device *device = stream->device;
  TRY(array_create(stream, array, &(tycho_shape){1, {(int64_t)nbytes}}, TYCHO_UINT8,
                   &(tycho_array_options){.device = device}, true));
  // The pool gives out a block that is free in the stream's order, and on the CPU the caller is ahead of
  // that.
  return device->backend->memory_is_hosts && !current_capture() ? view_wait(&(*array)->view, true) : TYCHO_OK;
}

tycho_status tycho_scratch_create(tycho_stream *stream, tycho_scratch **scratch, size_t nbytes) {
  REQUIRE(stream);
  REQUIRE(scratch);
  if (is_recording_program()) return tycho_capture_refuse("scratch memory");
  tycho_scratch *result = calloc(1, sizeof *result);
  if (!result) return OUT_OF_HOST_MEMORY();
  tycho_status status = allocate(stream, &result->array, nbytes);
  if (status) {
    tycho_array_release(result->array);
    free(result);
    return status;
  }
  result->stream = tycho_stream_retain(stream);
  *scratch = result;
  return TYCHO_OK;
}

void *tycho_scratch_data(const tycho_scratch *scratch) {
  return tycho_array_data(scratch->array);
}

void tycho_scratch_release(tycho_scratch *scratch) {
  if (!scratch) return;
  Access all = access_to(&scratch->array->view, true);
  submit_declare(scratch->stream, &all, 1);
  tycho_array_release(scratch->array);
  tycho_stream_release(scratch->stream);
  free(scratch);
}
