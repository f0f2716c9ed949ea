// What a pool's memory is in use for. Needs the core's lock.
#ifndef TYCHO_CORE_CENSUS_H
#define TYCHO_CORE_CENSUS_H

#include "core/pool.h"
#include "tycho/census.h"

// As tycho_memory_census.
tycho_status census_take(tycho_array_group **groups, size_t *count, const Pool *pool);

// Sets the error message for a failure to allocate `size` bytes, to which tycho_memory_explain_error can add.
// `remark` is about the cached bytes.
__attribute__((cold, noinline)) void set_out_of_memory_message(const Pool *pool, size_t size,
                                                               const char *remark);

#endif
