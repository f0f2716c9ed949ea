// What a pool's memory is in use for. Needs the core's lock.
#ifndef TYCHO_CORE_CENSUS_H
#define TYCHO_CORE_CENSUS_H

#include "core/pool.h"
#include "tycho/census.h"

// As tycho_memory_census.
tycho_status census_take(tycho_array_group **groups, size_t *count, const Pool *pool);

// Notes the pool that tycho_memory_explain_error is to describe.
void census_note_refusal(const Pool *pool);

#endif
