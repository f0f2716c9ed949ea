// What a pool's memory is in use for. Needs the core's lock.
#ifndef TYCHO_CORE_CENSUS_H
#define TYCHO_CORE_CENSUS_H

#include "core/pool.h"
#include "tycho/census.h"

// As tycho_memory_census.
tycho_status census_take(tycho_array_group **groups, size_t *count, const Pool *pool);

// Adds the largest groups to the thread's error message.
void census_explain_error(const Pool *pool);

#endif
