// Settings for each row.
#include "ops/transformer/row_settings.h"

#include "ops/transformer/operands.h"

tycho_status check_row_integers(NumberOrArray given, const char *name) {
  if (given.array) return TYCHO_OK;
  if (!isfinite(given.number) || given.number != floor(given.number))
    return FAIL(ARGUMENT, "%s must be an integer, got %g", name, given.number);
  return given.number < 0 ? FAIL(ARGUMENT, "%s must be 0 or more, got %g", name, given.number) : TYCHO_OK;
}

static tycho_status fit_rows(Op *op, View *view, const tycho_array *array, const char *name,
                             const tycho_shape *rows, tycho_dtype dtype) {
  TRY(broadcast_optional(view, array, name, rows));
  if (!array || shape_count(rows) == 0) return TYCHO_OK;
  if (view->layout.dtype != dtype) TRY(pack(op, view, dtype));
  tycho_shape flat = shape_flat(shape_count(rows));
  return op_fit_input(op, view, &flat);
}

tycho_status fit_row_numbers(Op *op, RowNumbers *setting, View *view, NumberOrArray given, const char *name,
                             const tycho_shape *rows) {
  TRY(fit_rows(op, view, given.array, name, rows, TYCHO_FLOAT32));
  *setting = (RowNumbers){(const float *)view->layout.data, given.number};
  return TYCHO_OK;
}

tycho_status fit_row_integers(Op *op, RowIntegers *setting, View *view, NumberOrArray given, const char *name,
                              const tycho_shape *rows) {
  TRY(fit_rows(op, view, given.array, name, rows, TYCHO_INT64));
  *setting = (RowIntegers){(const int64_t *)view->layout.data, (int64_t)fmin(fmax(given.number, 0), 0x1p62)};
  return TYCHO_OK;
}
