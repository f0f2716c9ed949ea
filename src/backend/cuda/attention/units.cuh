// The units of work of the kernels that take tiles, in the order in which they should start.
#ifndef TYCHO_BACKEND_CUDA_ATTENTION_UNITS_CUH
#define TYCHO_BACKEND_CUDA_ATTENTION_UNITS_CUH

#include "backend/cuda/attention/plan.h"

// It lies in shared memory, because registers are scarce. A *line* is a row's position in the tile.
struct alignas(16) Unit {
  Group group;
  int first_row, rows, split;
  int first_key, steps;        // there is at least one step
  int begin, end;              // the keys that any row sees here
  int inner_begin, inner_end;  // those that every row sees
  bool has_sink;               // else another unit, or the join, adds it
  bool resumes, continues;     // the same block has the tile's segment before this one; and that after it
  bool announces;              // the scheduler waits for it to near its end

  // Keeps only the keys from `from` to `to`. A step starts at `from`.
  template <int KEYS>
  __device__ void narrow(int from, int to) {
    first_key = max(first_key, from);
    begin = max(begin, from);
    end = min(end, to);
    if (end <= begin) first_key = begin = end = 0;
    steps = max((end - first_key + KEYS - 1) / KEYS, 1);
    inner_end = min(inner_end, end);
  }

  template <int KEYS>
  __device__ void narrow_to_segment(const AttentionPlan &plan, int segment) {
    narrow<KEYS>(segment_start(&plan, segment), segment_start(&plan, segment + 1));
  }

  // Lines past the last row repeat it.
  __device__ int row_of(int line) const {
    return first_row + min(line, rows - 1);
  }

  __device__ int query_of(const AttentionPlan &plan, int line) const {
    return static_cast<int>(uint64_t{plan.by_heads} * static_cast<unsigned>(row_of(line)) >>
                            plan.by_heads_shift);
  }

  // As `row_place`, without its divisions.
  __device__ RowPlace place_of(const AttentionPlan &plan, int line) const {
    int query = query_of(plan, line);
    return {group.batch, group.first_query + query,
            (group.kv_head - query) * static_cast<int>(plan.heads) + row_of(line)};
  }

  // Whether some row misses one of these keys.
  __device__ bool has_edge(int key, int count) const {
    return (key < inner_begin) | (key + count > inner_end);
  }

  __device__ int2 keys_of(const AttentionPlan &plan, int line) const {
    KeyRange keys = query_keys(&plan.task, group, query_of(plan, line));
    return {max(keys.begin, begin), min(keys.end, end)};
  }
};

struct UnitPlace {
  int tile, kv_head, split;
};

// A group has that many tiles. A section's last ones come first, because under `causal` they see the most
// keys. So do the last segments, which are the longest unless they are empty.
inline __device__ UnitPlace place_unit(const AttentionPlan &plan, unsigned tiles, unsigned number) {
  bool is_segment = splits_segments(&plan);
  unsigned divisor = is_segment ? plan.groups * tiles : plan.splits, high = number / divisor,
           low = number % divisor;
  unsigned place = is_segment ? low : high, first_group = place / (plan.section * tiles) * plan.section;
  unsigned neighbours = min(plan.section, plan.groups - first_group);
  place -= first_group * tiles;
  unsigned group = first_group + place % neighbours, position = tiles - 1 - place / neighbours;
  return {static_cast<int>(group / plan.kv_heads * tiles + position), static_cast<int>(group % plan.kv_heads),
          static_cast<int>(is_segment ? plan.splits - 1 - high : low)};
}

// A unit may have no rows.
template <int ROWS, int KEYS>
__device__ Unit find_unit(const AttentionPlan &plan, UnitPlace place, int sequence) {
  RowTile tile = tile_in_sequence(&plan.task, ROWS, place.tile, sequence, place.kv_head, plan.fault);
  Unit unit = {tile.group, tile.first_row, tile.rows, place.split};
  if (unit.rows <= 0) return unit;

  unit.end = INT_MAX;
  int2 top = unit.keys_of(plan, 0), bottom = unit.keys_of(plan, ROWS);
  int start = unit.first_key = top.x - static_cast<unsigned>(top.x) % plan.alignment;
  unit.begin = top.x, unit.end = bottom.y;
  unit.inner_begin = bottom.x, unit.inner_end = top.y;
  if (splits_segments(&plan)) {
    unit.narrow_to_segment<KEYS>(plan, unit.split);
    if (unit.end == 0) unit.rows = 0;
  } else {
    int span = ((bottom.y - start + KEYS - 1) / KEYS + plan.splits - 1) / plan.splits * KEYS;
    unit.narrow<KEYS>(start + unit.split * span, start + (unit.split + 1) * span);
    unit.has_sink = unit.split == 0;
  }
  return unit;
}

#endif
