// topk for a small k. An element becomes an entry: one integer, with its key above its inverted position. So
// no two are equal, a higher one is better, and 0 is free for padding.
//
// Each pass turns a row's entries into fewer sorted lists of k, until one list is left.
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/order.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/ops/topk.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace {

enum { VALUES, INDICES, X };

// The entries that a thread holds while it selects. Shared memory must have room for them all.
template <class Entry>
constexpr int HELD = 128 / sizeof(Entry);

struct Pass {
  int64_t count;        // the entries of each row that it reads
  int64_t span;         // how many of them go into one list
  int64_t lists, size;  // what it writes for each row
};

// The first pass has no `from` and reads the elements. The last has no `to` and writes the results.
template <class Word, class Entry>
struct Ends {
  static constexpr int POSITION_BITS = 8 * (sizeof(Entry) - sizeof(Word));
  static constexpr Entry POSITIONS = (Entry{1} << POSITION_BITS) - 1;
  Indexer<3> rows;
  int64_t strides[3];
  Order<Word> order;
  Entry *from, *to;

  __device__ Word element(char *const (&at)[3], int64_t position) const {
    return reinterpret_cast<const Word *>(at[X])[position * strides[X]];
  }

  __device__ Entry entry(Word bits, int64_t position) const {
    return Entry{order(bits)} << POSITION_BITS | (POSITIONS - position);
  }

  // `slot` is where it goes in `to`.
  __device__ void write(char *const (&at)[3], int64_t slot, int64_t rank, Entry entry) const {
    if (to) {
      to[slot] = entry;
      return;
    }
    auto position = static_cast<int64_t>(~entry & POSITIONS);
    reinterpret_cast<Word *>(at[VALUES])[rank * strides[VALUES]] = order.canonical(element(at, position));
    reinterpret_cast<int64_t *>(at[INDICES])[rank * strides[INDICES]] = position;
  }
};

// How many of `count` entries, `gap` apart, are higher.
template <class Entry>
__device__ int rank_among(const Entry *entries, int count, int gap, Entry entry) {
  int rank = 0;
#pragma unroll 4
  for (int i = 0; i < count; i++) rank += entries[i * gap] > entry;
  return rank;
}

// The k best entries of a team are no lower than the kth best of its lanes' bests. Few others reach that bar,
// so those that do can be ranked by comparing each with each.
template <class Word, class Entry>
__global__ void __launch_bounds__(THREADS) select_kernel(const __grid_constant__ Ends<Word, Entry> ends,
                                                         Pass pass, Division division, Chaining chaining) {
  constexpr int ITEMS = HELD<Entry>;
  __shared__ Entry pool[THREADS * ITEMS], bars[THREADS];
  __shared__ int counts[THREADS];
  enter_chain(chaining);
  Team team(division);
  int k = pass.size, teams = THREADS / team.lanes;
  Entry *own = &pool[team.number];  // the teams' shares are interleaved, against bank conflicts
  char *at[3];
  ends.rows.locate(at, team.row);
  await_chain();

  int64_t first = team.split * pass.span + team.lane;
  int left = team.idle ? 0 : min(pass.count - first, pass.span);
  Entry entries[ITEMS], best = 0;
  if (ends.from) {
    const Entry *from = &ends.from[team.row * pass.count + first];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) entries[i] = i * team.lanes < left ? from[i * team.lanes] : 0;
  } else {
    Word bits[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
      bits[i] = i * team.lanes < left ? ends.element(at, first + i * team.lanes) : 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
      entries[i] = i * team.lanes < left ? ends.entry(bits[i], first + i * team.lanes) : 0;
  }
#pragma unroll
  for (Entry entry : entries) best = entry > best ? entry : best;

  own[team.lane * teams] = best;
  bars[threadIdx.x] = 1;  // stays if fewer than k lanes hold more than padding
  counts[threadIdx.x] = 0;
  __syncthreads();
  if (best && rank_among(own, team.lanes, teams, best) == k - 1) bars[team.number] = best;
  __syncthreads();
  Entry bar = bars[team.number];
#pragma unroll
  for (Entry entry : entries) {
    if (entry >= bar) own[atomicAdd(&counts[team.number], 1) * teams] = entry;
  }
  __syncthreads();
  if (team.idle) return;

  // The lists are interleaved too, which spreads their heads over the lanes of the next pass.
  int count = counts[team.number];
  for (int i = team.lane; i < max(count, k); i += team.lanes) {
    Entry entry = i < count ? own[i * teams] : 0;
    int rank = i < count ? rank_among(own, count, teams, entry) : i;
    if (rank < k) ends.write(at, (team.row * k + rank) * pass.lists + team.split, rank, entry);
  }
}

// With twice as many lanes as k, not many more than k entries reach the bar.
template <class Entry>
Pass make_pass(int64_t count, int64_t k) {
  int64_t to_hold = divide_up(count, HELD<Entry>), to_choose = 2 * k < count ? 2 * k : count;
  int64_t span = power_of_two(to_hold > to_choose ? to_hold : to_choose) * HELD<Entry>;
  return {count, span, divide_up(count, span), k};
}

// The passes write to two buffers in turn. These are their lengths, in entries.
struct Buffers {
  int64_t lengths[2];
};

template <class Entry>
Buffers measure_buffers(const SortTask &task) {
  Buffers buffers = {};
  int64_t k = task.values.length;
  Pass pass = make_pass<Entry>(task.x.length, k);
  for (int turn = 0; pass.lists > 1; turn ^= 1, pass = make_pass<Entry>(pass.lists * k, k)) {
    int64_t written = layout_count(&task.x.starts) * pass.lists * k;
    if (written > buffers.lengths[turn]) buffers.lengths[turn] = written;
  }
  return buffers;
}

template <class Word, class Entry>
tycho_status run_passes(Queue queue, const SortTask &task, Entry *workspace, Chaining chaining) {
  const Layout layouts[] = {task.values.starts, task.indices.starts, task.x.starts};
  Ends<Word, Entry> ends = {Indexer<3>(layouts),
                            {task.values.stride, task.indices.stride, task.x.stride},
                            Order<Word>(task.x.starts.dtype, !task.descending),
                            nullptr,
                            nullptr};
  Entry *buffers[] = {workspace, workspace + measure_buffers<Entry>(task).lengths[0]};
  int64_t k = task.values.length;
  Pass pass = make_pass<Entry>(task.x.length, k);
  for (int turn = 0;; turn ^= 1, pass = make_pass<Entry>(pass.lists * k, k)) {
    ends.from = ends.to;
    ends.to = pass.lists > 1 ? buffers[turn] : nullptr;
    Division division(ends.rows.count, pass.span / HELD<Entry>, lie_across(task.x) && !ends.from);
    division.splits = pass.lists;
    TRY(launch(queue, LaunchShape{division.blocks(), THREADS, 0, chaining.link}, select_kernel<Word, Entry>,
               ends, pass, division, chaining));
    if (pass.lists == 1) return TYCHO_OK;
  }
}

// Calls `body` with a word of the elements' size and an entry that has room for their positions.
template <class Body>
auto with_entry(const Rows &x, Body body) {
  switch (dtype_size(x.starts.dtype)) {
    case 1: return body(uint8_t{}, uint64_t{});
    case 2: return body(uint16_t{}, uint64_t{});
    case 4: return body(uint32_t{}, uint64_t{});
    default: return body(uint64_t{}, static_cast<unsigned __int128>(0));
  }
}

}  // namespace

bool is_small_topk(const SortTask &task) {
  return task.values.length <= THREADS / 2 && task.x.length <= UINT32_MAX;
}

size_t small_topk_workspace(const SortTask &task) {
  return with_entry(task.x, [&](auto, auto entry) {
    Buffers buffers = measure_buffers<decltype(entry)>(task);
    return static_cast<size_t>(buffers.lengths[0] + buffers.lengths[1]) * sizeof entry;
  });
}

// One pass selects from a row of this length, whatever its dtype.
bool cuda_topk_chains(const SortTask *task) {
  return is_small_topk(*task) && task->x.length <= THREADS * HELD<unsigned __int128>;
}

tycho_status cuda_chained_topk(Queue queue, const SortTask *task, void *workspace, Chaining chaining) {
  return with_entry(task->x, [&](auto word, auto entry) {
    return run_passes<decltype(word)>(queue, *task, static_cast<decltype(entry) *>(workspace), chaining);
  });
}

tycho_status small_topk(Queue queue, const SortTask &task, void *workspace) {
  return cuda_chained_topk(queue, &task, workspace, UNCHAINED);
}
