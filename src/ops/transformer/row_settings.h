// Turning an option that is a number or an array into a setting for each row of a kernel.
#ifndef TYCHO_OPS_TRANSFORMER_ROW_SETTINGS_H
#define TYCHO_OPS_TRANSFORMER_ROW_SETTINGS_H

#include "backend/row_settings.h"
#include "ops/frame.h"

// Refuses a number that is not an integer from 0 up. The entries of an array are left to the kernel.
tycho_status check_row_integers(NumberOrArray given, const char *name);

// An array must broadcast to `rows`. `view` is what the kernel reads, which may be a converted copy.
tycho_status fit_row_numbers(Op *op, RowNumbers *setting, View *view, NumberOrArray given, const char *name,
                             const tycho_shape *rows);
tycho_status fit_row_integers(Op *op, RowIntegers *setting, View *view, NumberOrArray given, const char *name,
                              const tycho_shape *rows);

#endif
