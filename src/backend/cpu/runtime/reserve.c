// The reserve is a row of records, each with a flag that any thread may take or give back.
#include "backend/cpu/runtime/reserve.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { RECORDS = 256, RECORD_BYTES = 2048 };

static _Alignas(max_align_t) char records[RECORDS][RECORD_BYTES];
static atomic_bool taken[RECORDS];

void *reserve_allocate(size_t size) {
  void *record = malloc(size);
  for (int i = 0; !record && size <= RECORD_BYTES && i < RECORDS; i++) {
    if (!atomic_exchange(&taken[i], true)) record = records[i];
  }
  return record;
}

void reserve_free(void *record) {
  uintptr_t offset = (uintptr_t)record - (uintptr_t)records;
  if (offset < sizeof records) {
    taken[offset / RECORD_BYTES] = false;
  } else {
    free(record);
  }
}
