// Assertions and small helpers for the C tests. A failed assertion ends the process with status 1.
#ifndef TYCHO_SPEC_CHECK_H
#define TYCHO_SPEC_CHECK_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "tycho/tycho.h"

#define CHECK(condition) check((condition), __FILE__, __LINE__, #condition)
#define OK(call) CHECK((call) == TYCHO_OK)
#define REFUSED(call) CHECK((call) == TYCHO_ERROR_ARGUMENT && tycho_error_message()[0])

static inline void check(bool holds, const char *file, int line, const char *text) {
  if (holds) return;
  (void)fprintf(stderr, "%s:%d: failed: %s\nthe last message was: %s\n", file, line, text,
                tycho_error_message());
  _Exit(1);
}

static inline tycho_device *default_device(void) {
  tycho_device *device = NULL;
  OK(tycho_device_find(&device, NULL));
  return device;
}

static inline tycho_stream *new_stream(void) {
  tycho_stream *stream = NULL;
  OK(tycho_stream_create(&stream, default_device(), 0));
  return stream;
}

static inline tycho_scalar number(double value) {
  return (tycho_scalar){.kind = TYCHO_SCALAR_FLOAT, .as.f = value};
}

static inline tycho_array *new_matrix(tycho_stream *stream, int64_t rows, int64_t columns, double value) {
  tycho_array *array = NULL;
  OK(tycho_array_create(stream, &array, &(tycho_shape){2, {rows, columns}}, TYCHO_FLOAT32, NULL));
  OK(tycho_array_fill(stream, array, number(value)));
  return array;
}

// For a float32 array of at most 256 elements.
static inline bool all_equal(tycho_stream *stream, const tycho_array *array, float value) {
  float values[256];
  OK(tycho_array_read(stream, values, sizeof values, array));
  for (int64_t i = 0; i < tycho_array_count(array); i++) {
    if (values[i] != value) return false;
  }
  return true;
}

// Runs `work` on that many threads at once, each with a pointer to its number.
static inline void run_threads(void *(*work)(void *), int count) {
  enum { MOST = 64 };
  pthread_t threads[MOST];
  int ids[MOST];
  CHECK(count <= MOST);
  for (int i = 0; i < count; i++) {
    ids[i] = i;
    CHECK(pthread_create(&threads[i], NULL, work, &ids[i]) == 0);
  }
  for (int i = 0; i < count; i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static inline void check_nothing_leaked(void) {
  OK(tycho_device_synchronize(default_device()));
  for (tycho_space space = TYCHO_SPACE_DEVICE; space <= TYCHO_SPACE_HOST; space++) {
    OK(tycho_memory_trim(default_device(), space));
    tycho_memory_stats stats = tycho_memory_get_stats(default_device(), space);
    CHECK(stats.live_objects == 0 && stats.in_use == 0 && stats.cached == 0);
  }
}

#endif
