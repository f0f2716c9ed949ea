// Profiles and the census, with what only C can do: threads, origins of its own, and the limit.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <threads.h>

#include "check.h"

static void *fill_elsewhere(void *array) {
  OK(tycho_array_fill(NULL, array, number(1)));
  return NULL;
}

static void records_only_its_own_thread(void) {
  tycho_stream *stream = new_stream();
  tycho_array *own = new_matrix(stream, 2, 3, 0), *other = new_matrix(NULL, 1, 1, 0);
  tycho_profile *profile = NULL;
  pthread_t thread;
  REFUSED(tycho_profile_end(&profile));
  OK(tycho_stream_set_name(stream, "own"));
  OK(tycho_profile_begin());
  tycho_origin origin = {.call = "paint", .tag = 7};
  memset(origin.source, 'x', sizeof origin.source);
  tycho_origin_exchange(&origin);
  CHECK(pthread_create(&thread, NULL, fill_elsewhere, other) == 0);
  OK(tycho_array_fill(stream, own, number(2)));
  CHECK(pthread_join(thread, NULL) == 0);
  CHECK(tycho_origin_exchange(NULL).tag == 7);
  tycho_array_release(own);
  tycho_array_release(other);
  tycho_stream_release(stream);
  OK(tycho_profile_end(&profile));

  const tycho_span *span = tycho_profile_span_at(profile, 0);
  CHECK(span && !tycho_profile_span_at(profile, 1));
  CHECK(span->kind == TYCHO_SPAN_OPERATION && !strcmp(span->name, "fill") &&
        !strcmp(span->stream->name, "own"));
  CHECK(!strcmp(span->origin.call, "paint") && strlen(span->origin.source) == TYCHO_SOURCE_SIZE - 1);
  CHECK(span->array_count == 1 && span->arrays->written && span->arrays->shape.dims[1] == 3);
  tycho_profile_release(profile);
  tycho_profile_release(NULL);
}

static void finish_late(void *finished) {
  (void)thrd_sleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
  *(atomic_bool *)finished = true;
}

static void counts_spans_past_the_limit(void) {
  tycho_stream *stream = new_stream();
  atomic_bool finished = false;
  tycho_event *event = NULL;
  tycho_profile *profile = NULL;
  OK(tycho_event_create(&event, default_device()));
  OK(tycho_profile_begin());
  for (int i = 0; i < TYCHO_MAX_SPANS + 3; i++) OK(tycho_event_synchronize(event));
  OK(tycho_stream_enqueue(stream, finish_late, &finished));
  OK(tycho_profile_end(&profile));
  CHECK(finished);
  tycho_stream_release(stream);
  CHECK(tycho_profile_span_at(profile, TYCHO_MAX_SPANS - 1) &&
        !tycho_profile_span_at(profile, TYCHO_MAX_SPANS));
  CHECK(tycho_profile_get_totals(profile).dropped == 4);
  tycho_profile_release(profile);
  tycho_event_release(event);
}

static void takes_a_census(void) {
  tycho_origin_exchange(&(tycho_origin){.source = "host.c:1", .tracking = true});
  tycho_array *array = new_matrix(NULL, 16, 16, 0);
  tycho_origin_exchange(NULL);
  tycho_array_group *groups = NULL;
  size_t count = 0;
  REFUSED(tycho_memory_census(&groups, &count, NULL, TYCHO_SPACE_DEVICE));
  OK(tycho_memory_census(&groups, &count, default_device(), TYCHO_SPACE_DEVICE));
  CHECK(count == 1 && groups->count == 1 && groups->nbytes == 1024 && !strcmp(groups->source, "host.c:1"));
  free(groups);
  tycho_array *refused = NULL;
  OK(tycho_memory_set_limit(default_device(), TYCHO_SPACE_DEVICE, 1024));
  CHECK(tycho_array_create(NULL, &refused, &(tycho_shape){0}, TYCHO_BOOL, NULL) == TYCHO_ERROR_MEMORY);
  tycho_memory_explain_error();
  CHECK(strstr(tycho_error_message(), "hold 1024 bytes in 1 x float32 {16, 16} from host.c:1"));
  OK(tycho_memory_set_limit(default_device(), TYCHO_SPACE_DEVICE, TYCHO_NO_LIMIT));
  tycho_array_release(array);
}

int main(void) {
  records_only_its_own_thread();
  counts_spans_past_the_limit();
  takes_a_census();
  check_nothing_leaked();
  return 0;
}
