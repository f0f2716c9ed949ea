// The entry point of the elementwise operations, with what only C can pass.
#include "check.h"

int main(void) {
  tycho_array *x = new_matrix(NULL, 3, 5, 6), *y = NULL;
  tycho_operand operands[] = {{.scalar = number(12)}, {.array = x}, {.scalar = number(1)}};

  REFUSED(tycho_array_elementwise(NULL, NULL, TYCHO_ELEMENTWISE_DIV, operands, 2));
  REFUSED(tycho_array_elementwise(NULL, &y, TYCHO_ELEMENTWISE_DIV, NULL, 2));
  REFUSED(tycho_array_elementwise(NULL, &y, (tycho_elementwise)0, operands, 2));
  REFUSED(tycho_array_elementwise(NULL, &y, (tycho_elementwise)1000, operands, 2));
  REFUSED(tycho_array_elementwise(NULL, &y, TYCHO_ELEMENTWISE_DIV, operands, 3));
  REFUSED(tycho_array_elementwise(NULL, &y, TYCHO_ELEMENTWISE_NEG, operands, 1));
  CHECK(!y);

  OK(tycho_array_elementwise(NULL, &y, TYCHO_ELEMENTWISE_DIV, operands, 2));
  CHECK(all_equal(NULL, y, 2));
  OK(tycho_array_elementwise(NULL, &y, TYCHO_ELEMENTWISE_SUB, operands + 1, 2));
  CHECK(all_equal(NULL, y, 5));

  tycho_array_release(x);
  tycho_array_release(y);
  check_nothing_leaked();
  return 0;
}
