// Sorting, searching and scattering through the C API: its options, its several outputs, and NULL arguments.
#include <string.h>

#include "check.h"

// Releases the array.
static bool held(tycho_array *array, const void *expected, size_t nbytes) {
  char actual[64];
  OK(tycho_array_read(NULL, actual, sizeof actual, array));
  bool same = tycho_array_nbytes(array) == nbytes && memcmp(actual, expected, nbytes) == 0;
  tycho_array_release(array);
  return same;
}

#define HELD(array, type, ...) held(array, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void sorts_and_searches(const tycho_array *x) {
  tycho_array *sorted = NULL, *columns = NULL, *order = NULL, *position = NULL;
  OK(tycho_array_sort(NULL, &sorted, x, NULL));
  OK(tycho_array_sort(NULL, &columns, x, &(tycho_sort_options){.has_axis = true}));
  OK(tycho_array_argsort(NULL, &order, x, &(tycho_sort_options){.descending = true}));
  OK(tycho_array_searchsorted(NULL, &position, sorted, &(tycho_operand){.scalar = number(5)},
                              TYCHO_SIDE_RIGHT));
  CHECK(HELD(sorted, float, 0, 5, 5, 7));
  CHECK(HELD(columns, float, 5, 0, 7, 5));
  CHECK(HELD(order, int64_t, 2, 0, 3, 1));
  CHECK(HELD(position, int64_t, 3));
}

static void counts_and_scatters(tycho_array *x) {
  tycho_array *coordinates = NULL, *distinct = NULL, *taken = NULL;
  tycho_array *values = NULL, *indices = NULL, *inverse = NULL, *counts = NULL;
  OK(tycho_array_nonzero(NULL, &coordinates, x));
  OK(tycho_array_unique(NULL, &distinct, x));
  OK(tycho_array_unique_all(NULL, &values, &indices, &inverse, &counts, x));
  OK(tycho_array_take_along_axis(NULL, &taken, x, inverse, -1));
  OK(tycho_array_put_along_axis(NULL, x, inverse, &(tycho_operand){.scalar = number(1)}, 1, false));
  OK(tycho_array_scatter_add(NULL, x, inverse, &(tycho_operand){.array = taken}, 1));
  CHECK(HELD(coordinates, int64_t, 0, 0, 0, 2, 0, 3));
  CHECK(HELD(distinct, float, 0, 5, 7));
  CHECK(HELD(values, float, 0, 5, 7));
  CHECK(HELD(indices, int64_t, 1, 0, 2));
  CHECK(HELD(inverse, int64_t, 1, 0, 2, 1));
  CHECK(HELD(counts, int64_t, 1, 2, 1));
  CHECK(HELD(taken, float, 0, 5, 7, 0));
  CHECK(HELD(tycho_array_retain(x), float, 6, 1, 8, 5));
}

static void refuses_what_is_missing(tycho_array *x) {
  tycho_array *out = NULL;
  REFUSED(tycho_array_sort(NULL, NULL, x, NULL));
  REFUSED(tycho_array_argsort(NULL, &out, NULL, NULL));
  REFUSED(tycho_array_searchsorted(NULL, &out, x, NULL, TYCHO_SIDE_LEFT));
  REFUSED(tycho_array_searchsorted(NULL, &out, x, &(tycho_operand){.array = x}, (tycho_side)2));
  REFUSED(tycho_array_unique_all(NULL, &out, NULL, NULL, NULL, x));
  REFUSED(tycho_array_take_along_axis(NULL, &out, x, NULL, 0));
  REFUSED(tycho_array_put_along_axis(NULL, x, x, NULL, 0, false));
  REFUSED(tycho_array_scatter_add(NULL, x, x, NULL, 0));
  CHECK(!out);
}

int main(void) {
  tycho_array *x = new_matrix(NULL, 1, 4, 0);
  OK(tycho_array_write(NULL, x, (float[]){5, 0, 7, 5}, sizeof(float[4])));
  sorts_and_searches(x);
  counts_and_scatters(x);
  refuses_what_is_missing(x);
  tycho_array_release(x);
  check_nothing_leaked();
  return 0;
}
