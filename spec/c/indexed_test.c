// Indexed copies through the C API: the forms that Lua cannot make, and NULL arguments.
#include <string.h>

#include "check.h"

static bool has_values(tycho_stream *stream, const tycho_array *array, const float *expected, size_t nbytes) {
  char actual[64];
  OK(tycho_array_read(stream, actual, sizeof actual, array));
  return tycho_array_nbytes(array) == nbytes && memcmp(actual, expected, nbytes) == 0;
}

static void takes_through_an_index_of_two_axes(tycho_stream *stream, const tycho_array *x) {
  tycho_index *index = NULL;
  tycho_array *out = NULL;
  OK(tycho_index_create(NULL, &index, (int64_t[]){2, 0, 2, 1}, &(tycho_shape){2, {2, 2}}, NULL));
  CHECK(tycho_index_count(index) == 4 && tycho_index_device(index) == default_device());
  tycho_index_release(tycho_index_retain(index));
  OK(tycho_array_take(stream, &out, x, &(tycho_indices){TYCHO_INDICES_INDEX, .as.index = index}, 1));
  tycho_index_release(index);
  CHECK(tycho_array_shape(out)->rank == 3);
  CHECK(has_values(stream, out, (float[]){2, 0, 2, 1}, sizeof(float[4])));
  tycho_array_release(out);
}

static void scatters_and_joins(tycho_stream *stream, const tycho_array *x) {
  tycho_array *dst = new_matrix(stream, 1, 2, 9), *out = NULL;
  tycho_indices targets = {TYCHO_INDICES_VALUES, .as.values = {(int64_t[]){1, 1, 1}, {1, {3}}}};
  OK(tycho_array_copy_indexed(stream, dst, x,
                              &(tycho_copy_indexed_options){.axis = 1, .dst_index = targets}));
  OK(tycho_array_concat(stream, &out, (const tycho_array *[]){dst, x}, 2, -1));
  CHECK(has_values(stream, out, (float[]){9, 2, 0, 1, 2}, sizeof(float[5])));
  tycho_array_release(out);
  out = NULL;
  OK(tycho_array_stack(stream, &out, (const tycho_array *[]){dst, dst}, 2, -1));
  CHECK(has_values(stream, out, (float[]){9, 9, 2, 2}, sizeof(float[4])));
  tycho_array_release(dst);
  tycho_array_release(out);
}

static void refuses_what_is_missing(tycho_stream *stream, tycho_array *x) {
  tycho_index *index = NULL;
  tycho_array *out = NULL;
  for (tycho_indices_kind kind = TYCHO_INDICES_NONE; kind <= TYCHO_INDICES_ARRAY + 1; kind++)
    REFUSED(tycho_array_take(stream, &out, x, &(tycho_indices){.kind = kind}, 0));
  REFUSED(tycho_array_take(stream, &out, x, NULL, 0));
  REFUSED(tycho_array_copy_indexed(stream, x, x, NULL));
  REFUSED(tycho_array_concat(stream, &out, NULL, 0, 0));
  REFUSED(tycho_array_stack(stream, &out, NULL, 0, 0));
  REFUSED(tycho_array_concat(stream, &out, (const tycho_array *[]){x, NULL}, 2, 0));
  REFUSED(tycho_index_create(stream, &index, NULL, &(tycho_shape){1, {1}}, NULL));
  REFUSED(tycho_index_create(stream, &index, (int64_t[]){0}, &(tycho_shape){1, {-1}}, NULL));
  CHECK(!index && !out);
  tycho_index_release(NULL);
}

int main(void) {
  tycho_stream *stream = new_stream();
  tycho_array *x = new_matrix(stream, 1, 3, 0);
  OK(tycho_array_fill_range(stream, x));
  takes_through_an_index_of_two_axes(stream, x);
  scatters_and_joins(stream, x);
  refuses_what_is_missing(stream, x);
  tycho_array_release(x);
  tycho_stream_release(stream);
  check_nothing_leaked();
  return 0;
}
