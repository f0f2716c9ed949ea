// A setting that is one number for all rows, or that the device reads from an array with an entry for each.
#ifndef TYCHO_BACKEND_ROW_SETTINGS_H
#define TYCHO_BACKEND_ROW_SETTINGS_H

#include <stdint.h>

#include "base/portable.h"

typedef struct RowNumbers {
  const float *each;  // or NULL
  double all;
} RowNumbers;

typedef struct RowIntegers {
  const int64_t *each;  // or NULL
  int64_t all;
} RowIntegers;

PORTABLE double row_number(const RowNumbers *setting, int64_t row) {
  return setting->each ? setting->each[row] : setting->all;
}

PORTABLE int64_t row_integer(const RowIntegers *setting, int64_t row) {
  return setting->each ? setting->each[row] : setting->all;
}

#endif
