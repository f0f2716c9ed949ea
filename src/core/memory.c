// The public calls on memory pools.
#include "base/status.h"
#include "core/census.h"
#include "core/faults.h"
#include "core/lent.h"
#include "core/lock.h"
#include "core/workspace.h"

static Pool *pool_of(tycho_device *device, tycho_space space) {
  return &device->pools[space == TYCHO_SPACE_HOST];
}

tycho_memory_stats tycho_memory_get_stats(tycho_device *device, tycho_space space) {
  const Pool *pool = pool_of(device, space);
  core_lock();
  tycho_memory_stats stats = {
      .in_use = pool->in_use,
      .cached = pool->reserved - pool->in_use,
      .peak = pool->peak,
      .limit = pool->limit,
      .driver_allocations = pool->driver_allocations,
      .live_objects = device->live_objects,
  };
  core_unlock();
  return stats;
}

size_t tycho_memory_in_use(tycho_device *device, tycho_space space) {
  return pool_of(device, space)->in_use;
}

tycho_status tycho_memory_census(tycho_array_group **groups, size_t *count, tycho_device *device,
                                 tycho_space space) {
  REQUIRE(groups);
  REQUIRE(count);
  REQUIRE(device);
  core_lock();
  tycho_status status = census_take(groups, count, pool_of(device, space));
  core_unlock();
  return status;
}

static tycho_status trim(tycho_device *device, tycho_space space) {
  TRY(device_check(device));
  if (space == TYCHO_SPACE_DEVICE) {
    workspaces_drop(device);
  } else {
    TRY(faults_settle_all(device));
  }
  return storage_trim(pool_of(device, space));
}

tycho_status tycho_memory_set_limit(tycho_device *device, tycho_space space, size_t limit) {
  REQUIRE(device);
  Pool *pool = pool_of(device, space);
  core_lock();
  tycho_status status = pool->reserved > limit ? trim(device, space) : TYCHO_OK;
  if (!status) pool->limit = limit;
  core_unlock();
  return status;
}

tycho_status tycho_memory_trim(tycho_device *device, tycho_space space) {
  REQUIRE(device);
  Pool *pool = pool_of(device, space);
  core_lock();
  tycho_status status = trim(device, space);
  if (!status) pool->peak = pool->in_use;
  core_unlock();
  lent_return_all();
  return status;
}
