// Fills and shapes, with what only C can pass: a strided array to fill, and malformed lists.
#include <string.h>

#include "check.h"

enum { ROWS = 7, COLUMNS = 150, COUNT = ROWS * COLUMNS, KINDS = 5 };

static void fill_by_kind(tycho_array *x, int kind) {
  switch (kind) {
    case 0: OK(tycho_array_fill_steps(NULL, x, number(-3), number(2))); break;
    case 1: OK(tycho_array_fill_integers(NULL, x, number(-3), number(1000), 5)); break;
    case 2: OK(tycho_array_fill_linspace(NULL, x, -1, 2, true)); break;
    case 3: OK(tycho_array_fill_uniform(NULL, x, 5)); break;
    default: OK(tycho_array_fill_normal(NULL, x, 5));
  }
}

static void test_values_follow_positions(int kind) {
  tycho_dtype dtype = kind < 2 ? TYCHO_INT32 : TYCHO_FLOAT32;
  tycho_array *plain = NULL, *storage = NULL, *strided = NULL;
  OK(tycho_array_create(NULL, &plain, &(tycho_shape){1, {COUNT}}, dtype, NULL));
  OK(tycho_array_create(NULL, &storage, &(tycho_shape){2, {COLUMNS, ROWS}}, dtype, NULL));
  OK(tycho_array_transpose(&strided, storage));
  fill_by_kind(plain, kind);
  fill_by_kind(strided, kind);
  uint32_t expected[COUNT], actual[COUNT];
  OK(tycho_array_read(NULL, expected, sizeof expected, plain));
  OK(tycho_array_read(NULL, actual, sizeof actual, strided));
  CHECK(memcmp(expected, actual, sizeof actual) == 0);
  tycho_array_release(plain);
  tycho_array_release(storage);
  tycho_array_release(strided);
}

static void test_copies(void) {
  tycho_array *x = new_matrix(NULL, 1, 2, 0), *padded = NULL, *rolled = NULL, *refused = NULL;
  OK(tycho_array_fill_steps(NULL, x, number(1), number(1)));
  OK(tycho_array_pad(NULL, &padded, x, &(tycho_pad_options){.after = {0, 2}, .value = number(9)}));
  OK(tycho_array_roll(NULL, &rolled, padded, &(int64_t){INT64_MIN + 1}, NULL, 1));
  float values[4];
  OK(tycho_array_read(NULL, values, sizeof values, rolled));
  CHECK(values[0] == 9 && values[1] == 1 && values[2] == 2 && values[3] == 9);

  REFUSED(tycho_array_pad(NULL, &refused, x, &(tycho_pad_options){.mode = (tycho_pad_mode)9}));
  REFUSED(tycho_array_pad(NULL, &refused, x, &(tycho_pad_options){.before = {INT64_MAX}}));
  REFUSED(tycho_array_roll(NULL, &refused, x, &(int64_t){1}, NULL, TYCHO_MAX_RANK + 1));
  REFUSED(tycho_array_tile(NULL, &refused, x, &(tycho_shape){.rank = -1}));
  REFUSED(tycho_array_expand_dims(&refused, x, NULL, 1));
  REFUSED(tycho_array_take_nd(NULL, &refused, x, NULL, 1, 0));
  CHECK(!refused);
  tycho_array_release(x);
  tycho_array_release(padded);
  tycho_array_release(rolled);
}

int main(void) {
  for (int kind = 0; kind < KINDS; kind++) test_values_follow_positions(kind);
  test_copies();
  check_nothing_leaked();
  return 0;
}
