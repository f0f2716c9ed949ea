// Blocks, bins and segments.
#include "core/pool.h"

#include <stdlib.h>

#include "base/status.h"
#include "core/lock.h"
#include "core/spans.h"
#include "core/spares.h"

enum {
  GRANULE = 512,            // keeps every block aligned as cuBLASLt likes it
  SMALL_LIMIT = 1 << 20,    // requests up to this share small segments
  SEGMENT_UNIT = 2 << 20,   // the GPU's page size
  BEST_FIT_CANDIDATES = 8,  // these two bound the search in a crowded bin
  MAX_MISFITS = 32,
  GROWTH_PER_GAP = 2 << 10,  // what a pool may grow between two walks over its free blocks, for each of them
  HUGE_SEGMENT = 256 << 20,
  HUGE_SEGMENT_PARTS = 32,
  SOFT_SLACK = 8 << 20,  // see pool_limit_cache
  HARD_SLACK = 64 << 20,
};

static Spares spare_blocks;

static size_t round_up(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

size_t pool_round(size_t size) {
  return round_up(size, GRANULE);
}

static int bin_of(size_t size) {
  return 63 - __builtin_clzll(size);
}

static Bins *bins_of(Pool *pool, bool small) {
  return small ? &pool->small : &pool->large;
}

static void bin_insert(Pool *pool, Block *block) {
  Bins *bins = bins_of(pool, block->small);
  int bin = bin_of(block->size);
  block->free = true;
  block->previous_free = NULL;
  block->next_free = bins->first[bin];
  if (block->next_free) block->next_free->previous_free = block;
  bins->first[bin] = block;
  bins->occupied |= (uint64_t)1 << bin;
  bins->bytes += block->size;
}

static void bin_remove(Pool *pool, Block *block) {
  Bins *bins = bins_of(pool, block->small);
  int bin = bin_of(block->size);
  *(block->previous_free ? &block->previous_free->next_free : &bins->first[bin]) = block->next_free;
  if (block->next_free) block->next_free->previous_free = block->previous_free;
  if (!bins->first[bin]) bins->occupied &= ~((uint64_t)1 << bin);
  bins->bytes -= block->size;
  block->free = false;
}

static bool is_whole_segment(const Block *block) {
  return !block->before && !block->after;
}

// An array that was cut from a huge segment would keep all of it from the driver.
static bool is_too_large(const Block *block, size_t size) {
  return block->size > HUGE_SEGMENT && size < block->size / HUGE_SEGMENT_PARTS && is_whole_segment(block);
}

static bool fits(const Block *block, size_t size, const Timeline *timeline) {
  return block->size >= size && timeline_follows(timeline, block->guard) && !is_too_large(block, size);
}

static Block *best_fit(Block *first, size_t size, const Timeline *timeline) {
  Block *best = NULL;
  int candidates = 0, misfits = 0;
  for (Block *block = first; block && candidates < BEST_FIT_CANDIDATES; block = block->next_free) {
    if (!fits(block, size, timeline)) {
      if (block->small && ++misfits == MAX_MISFITS) break;
      continue;
    }
    if (block->size == size) return block;
    if (!best || block->size < best->size) best = block;
    candidates++;
  }
  return best;
}

// Without memory for the second record the block just stays whole.
static void split(Pool *pool, Block *block, size_t size) {
  size_t spare = block->size - size;
  Block *rest = spare > (block->small ? 0 : SMALL_LIMIT) ? spares_take(&spare_blocks, sizeof *rest) : NULL;
  if (!rest) return;
  *rest = *block;
  rest->data += size;
  rest->size = spare;
  rest->before = block;
  if (rest->after) rest->after->before = rest;
  block->after = rest;
  block->size = size;
  bin_insert(pool, rest);
}

Block *pool_take(Pool *pool, size_t size, const Timeline *timeline) {
  const Bins *bins = bins_of(pool, size <= SMALL_LIMIT);
  for (uint64_t left = bins->occupied >> bin_of(size) << bin_of(size); left; left &= left - 1) {
    Block *block = best_fit(bins->first[__builtin_ctzll(left)], size, timeline);
    if (!block) continue;
    bin_remove(pool, block);
    split(pool, block, size);
    return block;
  }
  return NULL;
}

tycho_status pool_grow(Pool *pool, size_t size) {
  size_t room = pool->limit > pool->reserved ? pool->limit - pool->reserved : 0;
  if (size > room) return FAIL(MEMORY, "the pool is at its limit");
  size_t segment = round_up(size, SEGMENT_UNIT);
  // Near the cap, what rounding would waste may be what the next request needs.
  if (segment > room / 2) segment = size;
  Block *block = malloc(sizeof *block);
  if (!block) return OUT_OF_HOST_MEMORY();
  void *data = NULL;
  Span *span = span_open_block("allocate", (Stamp){0});
  pool->reserved += segment;  // first, so that other threads keep to the cap meanwhile
  core_unlock();
  tycho_status status = pool->backend->memory_allocate(pool->device, pool->space, &data, segment);
  core_lock();
  if (span_close(span, status)) {
    pool->reserved -= segment;
    free(block);
    return status;
  }
  *block = (Block){.data = data, .size = segment, .small = size <= SMALL_LIMIT};
  pool->driver_allocations++;
  bin_insert(pool, block);
  return TYCHO_OK;
}

// A block has one guard, so two can merge only if one guard implies the other. A small busy block also stays
// apart from a larger idle one, or each stream's first temporary would put its guard on a whole segment.
static bool can_merge(const Block *block, const Block *neighbour) {
  if (!neighbour || !neighbour->free) return false;
  bool is_idle = stamp_ended(block->guard);
  if (is_idle == stamp_ended(neighbour->guard))
    return is_idle || block->guard.timeline == neighbour->guard.timeline;
  return !block->small || (is_idle ? block->size <= neighbour->size : neighbour->size <= block->size);
}

// Neither is in a bin.
static void absorb_next(Block *block) {
  Block *next = block->after;
  bool later = !stamp_ended(next->guard) && next->guard.ticket > block->guard.ticket;
  if (later || stamp_ended(block->guard)) block->guard = next->guard;
  block->size += next->size;
  block->after = next->after;
  if (block->after) block->after->before = block;
  spares_give(&spare_blocks, next);
}

void pool_give(Pool *pool, Block *block, Stamp guard) {
  block->guard = guard;
  while (can_merge(block, block->after)) {
    bin_remove(pool, block->after);
    absorb_next(block);
  }
  while (can_merge(block, block->before)) {
    block = block->before;
    bin_remove(pool, block);
    absorb_next(block);
  }
  bin_insert(pool, block);
}

// Takes the free blocks that pass `test` out of their bins, as a list through next_free.
static Block *extract(Pool *pool, bool (*test)(const Block *)) {
  Block *list = NULL;
  for (int i = 0; i < 2 * POOL_BINS; i++) {
    for (Block *block = bins_of(pool, i % 2)->first[i / 2], *next = NULL; block; block = next) {
      next = block->next_free;
      if (!test(block)) continue;
      bin_remove(pool, block);
      block->next_free = list;
      list = block;
    }
  }
  return list;
}

static bool has_guard_that_ended(const Block *block) {
  return block->guard.timeline && stamp_ended(block->guard);
}

void pool_settle(Pool *pool) {
  for (Block *block = extract(pool, has_guard_that_ended), *next = NULL; block; block = next) {
    next = block->next_free;
    pool_give(pool, block, (Stamp){0});
  }
}

bool pool_search_is_due(const Pool *pool, size_t size) {
  return size > SMALL_LIMIT || pool->reserved + SEGMENT_UNIT >= pool->next_search;
}

// Moves the blocks that fit to the front of their bins, where the next requests find them too.
Block *pool_search(Pool *pool, size_t size, const Timeline *timeline) {
  pool_settle(pool);
  Block *found = pool_take(pool, size, timeline);
  pool->next_search = pool->reserved;
  for (int i = 0; i < 2 * POOL_BINS; i++) {
    for (Block *block = bins_of(pool, i % 2)->first[i / 2], *next = NULL; block; block = next) {
      next = block->next_free;
      pool->next_search += GROWTH_PER_GAP;
      if (found || block->small != (size <= SMALL_LIMIT) || !fits(block, size, timeline)) continue;
      bin_remove(pool, block);
      bin_insert(pool, block);
    }
  }
  return found ? found : pool_take(pool, size, timeline);
}

static bool is_idle_segment(const Block *block) {
  return is_whole_segment(block) && stamp_ended(block->guard);
}

// Takes over an idle segment that is in no bin.
static tycho_status free_segment(Pool *pool, Block *segment) {
  Span *span = span_open_block("trim", (Stamp){0});
  pool->reserved -= segment->size;
  pool->next_search = 0;
  core_unlock();
  tycho_status status = pool->backend->memory_free(pool->device, pool->space, segment->data, segment->size);
  free(segment);
  core_lock();
  return span_close(span, status);
}

tycho_status pool_shrink(Pool *pool) {
  tycho_status result = TYCHO_OK;
  pool->next_search = 0;
  pool->cuts_huge = false;
  for (Block *block = extract(pool, is_idle_segment), *next = NULL; block; block = next) {
    next = block->next_free;
    tycho_status status = free_segment(pool, block);
    if (status) result = status;
  }
  return result;
}

// A free large segment of under `size` bytes, from the lowest bin that has one.
static Block *find_outgrown(const Pool *pool, size_t size, bool may_be_busy) {
  for (int bin = 0; bin <= bin_of(size); bin++) {
    for (Block *block = pool->large.first[bin]; block; block = block->next_free) {
      if (block->size < size && is_whole_segment(block) && (may_be_busy || stamp_ended(block->guard)))
        return block;
    }
  }
  return NULL;
}

// As pool_take for a large block, but it also cuts a huge segment, and may ignore the guard. Of busy blocks
// it takes the one that was freed first, whose work should end first.
static Block *take_any_fit(Pool *pool, size_t size, const Timeline *timeline, bool may_be_busy) {
  Block *found = NULL;
  for (int bin = bin_of(size); bin < POOL_BINS && !found; bin++) {
    for (Block *block = pool->large.first[bin]; block; block = block->next_free) {
      if (block->size >= size && (may_be_busy || timeline_follows(timeline, block->guard))) found = block;
    }
  }
  if (!found) return NULL;
  bin_remove(pool, found);
  split(pool, found, size);
  return found;
}

// Whether a new segment of `size` bytes would take all but the workspaces and the small free blocks past
// `bound`.
static bool would_exceed(const Pool *pool, size_t size, size_t bound) {
  return pool->in_use + pool->pending + pool->large.bytes + size > bound;
}

// Past the soft bound the pool does what costs no concurrency, and past the hard one it also waits. Only a
// segment that is smaller than the request is ever freed, so the sizes of the segments only rise, and a loop
// that repeats its sizes comes to rest.
tycho_status pool_limit_cache(Block **block, Pool *pool, size_t size, const Timeline *timeline,
                              bool may_be_busy) {
  size_t peak = pool->in_use + size > pool->peak ? pool->in_use + size : pool->peak;
  size_t soft = peak + peak / 2 + SOFT_SLACK, hard = 2 * peak + HARD_SLACK;
  *block = NULL;
  if (size <= SMALL_LIMIT || !(pool->cuts_huge || would_exceed(pool, size, soft))) return TYCHO_OK;
  *block = take_any_fit(pool, size, timeline, false);
  // A loop near the bound would otherwise cut in one round, and grow in the next.
  if (*block) pool->cuts_huge = true;
  while (!*block && would_exceed(pool, size, soft)) {
    Block *segment = find_outgrown(pool, size, false);
    if (segment) {
      bin_remove(pool, segment);
      TRY(free_segment(pool, segment));
    } else if (would_exceed(pool, size, hard) && (segment = find_outgrown(pool, size, true))) {
      TRY(stamp_finish(segment->guard));
    } else {
      break;
    }
  }
  if (!*block && would_exceed(pool, size, hard)) *block = take_any_fit(pool, size, timeline, may_be_busy);
  return TYCHO_OK;
}

bool pool_fits_instead(const Pool *pool, const Block *block, size_t size, size_t ceiling) {
  const Block *first = block->before && block->before->free ? block->before : block;
  const Block *last = block->after && block->after->free ? block->after : block;
  size_t merged = (size_t)(last->data - first->data) + last->size;
  if (merged >= size && block->small == (size <= SMALL_LIMIT)) return true;
  return !first->before && !last->after && pool->reserved - merged + size <= ceiling;
}
