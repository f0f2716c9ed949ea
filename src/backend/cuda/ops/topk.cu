// topk. An element becomes an entry: one integer, with its key above its inverted position. So no two are
// equal, a higher one is better, and 0 is free for padding.
//
// Each pass turns a row's entries into fewer sorted lists of at most k, until one list is left. For a small k
// every pass selects. For a large one the first sorts tiles, and the others merge the lists in pairs.
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/order.cuh"
#include "backend/cuda/ops/teams.cuh"

namespace {

enum { VALUES, INDICES, X };

constexpr int SMALL_K = THREADS / 2;
constexpr int SORT_TILE = 2048;

// The entries that a thread holds while it selects. Shared memory must have room for them all.
template <class Entry>
constexpr int HELD = 128 / sizeof(Entry);

enum class Step { SELECT, SORT, MERGE };

struct Pass {
  Step step;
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
__global__ void __launch_bounds__(THREADS)
    select_kernel(const __grid_constant__ Ends<Word, Entry> ends, Pass pass, Division division) {
  constexpr int ITEMS = HELD<Entry>;
  __shared__ Entry pool[THREADS * ITEMS], bars[THREADS];
  __shared__ int counts[THREADS];
  Team team(division);
  int k = pass.size, teams = THREADS / team.lanes;
  Entry *own = &pool[team.number];  // the teams' shares are interleaved, against bank conflicts
  char *at[3];
  ends.rows.locate(at, team.row);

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

// A bitonic sort of one tile in each block.
template <class Word, class Entry>
__global__ void __launch_bounds__(THREADS)
    sort_kernel(const __grid_constant__ Ends<Word, Entry> ends, Pass pass) {
  __shared__ Entry tile[SORT_TILE];
  int span = pass.span;
  int64_t row = blockIdx.x / pass.lists, first = blockIdx.x % pass.lists * span;
  char *at[3];
  ends.rows.locate(at, row);
  for (int i = threadIdx.x; i < span; i += THREADS)
    tile[i] = first + i < pass.count ? ends.entry(ends.element(at, first + i), first + i) : 0;
  __syncthreads();
  for (int run = 2; run <= span; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
#pragma unroll 1
      for (int pair = threadIdx.x; pair < span / 2; pair += THREADS) {
        int i = 2 * pair - (pair & (gap - 1));
        Entry a = tile[i], b = tile[i + gap];
        if ((a < b) != ((i & run) == 0)) continue;
        tile[i] = b;
        tile[i + gap] = a;
      }
      __syncthreads();
    }
  }
#pragma unroll 1
  for (int rank = threadIdx.x; rank < pass.size; rank += THREADS)
    ends.write(at, blockIdx.x * pass.size + rank, rank, tile[rank]);
}

// A thread takes one entry of a pair of lists, and finds its rank by a search in the other list. An odd list
// is paired with padding.
template <class Word, class Entry>
__global__ void __launch_bounds__(THREADS)
    merge_kernel(const __grid_constant__ Ends<Word, Entry> ends, Pass pass) {
  int64_t thread = int64_t{blockIdx.x} * THREADS + threadIdx.x;
  int64_t pair = thread / pass.span, row = pair / pass.lists, first = pair % pass.lists * pass.span;
  if (row >= ends.rows.count) return;
  auto read = [&](int64_t i) { return first + i < pass.count ? ends.from[row * pass.count + first + i] : 0; };
  int64_t own = thread % pass.span, half = pass.span / 2, ahead = 0;
  bool second = own >= half;
  Entry entry = read(own);
  for (int64_t end = half; ahead < end;) {
    int64_t middle = (ahead + end) / 2;
    Entry other = read(second ? middle : half + middle);
    if (other > entry || (second && other == entry)) {  // the first list's padding goes first
      ahead = middle + 1;
    } else {
      end = middle;
    }
  }
  int64_t rank = ahead + (second ? own - half : own);
  if (rank >= pass.size) return;
  char *at[3];
  ends.rows.locate(at, row);
  ends.write(at, pair * pass.size + rank, rank, entry);
}

Pass make_pass(Step step, int64_t count, int64_t span, int64_t k) {
  return {step, count, span, divide_up(count, span), k < span ? k : span};
}

// With twice as many lanes as k, not many more than k entries reach the bar.
template <class Entry>
Pass selection(int64_t count, int64_t k) {
  int64_t to_hold = divide_up(count, HELD<Entry>), to_choose = 2 * k < count ? 2 * k : count;
  return make_pass(Step::SELECT, count, power_of_two(to_hold > to_choose ? to_hold : to_choose) * HELD<Entry>,
                   k);
}

template <class Entry>
Pass first_pass(const TopkTask &task) {
  int64_t length = task.x.length, k = task.values.length;
  return k <= SMALL_K ? selection<Entry>(length, k)
                      : make_pass(Step::SORT, length, power_of_two(length, SORT_TILE), k);
}

template <class Entry>
Pass next_pass(const Pass &pass, int64_t k) {
  int64_t count = pass.lists * pass.size;
  return pass.step == Step::SELECT ? selection<Entry>(count, k)
                                   : make_pass(Step::MERGE, count, 2 * pass.size, k);
}

// The passes write to two buffers in turn. These are their lengths, in entries.
struct Buffers {
  int64_t lengths[2];
};

template <class Entry>
Buffers measure_buffers(const TopkTask &task) {
  Buffers buffers = {};
  Pass pass = first_pass<Entry>(task);
  for (int turn = 0; pass.lists > 1; turn ^= 1, pass = next_pass<Entry>(pass, task.values.length)) {
    int64_t written = layout_count(&task.x.starts) * pass.lists * pass.size;
    if (written > buffers.lengths[turn]) buffers.lengths[turn] = written;
  }
  return buffers;
}

template <class Word, class Entry>
tycho_status run_pass(Queue queue, const Ends<Word, Entry> &ends, const Pass &pass, bool across) {
  int64_t lists = ends.rows.count * pass.lists;
  if (pass.step == Step::SORT) return launch(queue, lists, THREADS, sort_kernel<Word, Entry>, ends, pass);
  if (pass.step == Step::MERGE)
    return launch(queue, divide_up(lists * pass.span, THREADS), THREADS, merge_kernel<Word, Entry>, ends,
                  pass);
  Division division(ends.rows.count, pass.span / HELD<Entry>, across && !ends.from);
  division.splits = pass.lists;
  return launch(queue, division.blocks(), THREADS, select_kernel<Word, Entry>, ends, pass, division);
}

template <class Word, class Entry>
tycho_status topk(Queue queue, const TopkTask &task, Entry *workspace) {
  const Layout layouts[] = {task.values.starts, task.indices.starts, task.x.starts};
  Ends<Word, Entry> ends = {Indexer<3>(layouts),
                            {task.values.stride, task.indices.stride, task.x.stride},
                            Order<Word>(task.x.starts.dtype, task.smallest, false),
                            nullptr,
                            nullptr};
  Entry *buffers[] = {workspace, workspace + measure_buffers<Entry>(task).lengths[0]};
  Pass pass = first_pass<Entry>(task);
  for (int turn = 0;; turn ^= 1, pass = next_pass<Entry>(pass, task.values.length)) {
    ends.from = ends.to;
    ends.to = pass.lists > 1 ? buffers[turn] : nullptr;
    TRY(run_pass(queue, ends, pass, lie_across(task.x)));
    if (pass.lists == 1) return TYCHO_OK;
  }
}

// Calls `body` with a word of the elements' size and an entry that has room for their positions.
template <class Body>
auto with_entry(const Rows &x, Body body) {
  using Long = unsigned __int128;
  switch (dtype_size(x.starts.dtype)) {
    case 1: return body(uint8_t{}, uint64_t{});
    case 2: return body(uint16_t{}, uint64_t{});
    case 4: return x.length <= UINT32_MAX ? body(uint32_t{}, uint64_t{}) : body(uint32_t{}, Long{});
    default: return body(uint64_t{}, Long{});
  }
}

}  // namespace

size_t cuda_topk_workspace(const TopkTask *task) {
  return with_entry(task->x, [&](auto, auto entry) {
    Buffers buffers = measure_buffers<decltype(entry)>(*task);
    return static_cast<size_t>(buffers.lengths[0] + buffers.lengths[1]) * sizeof entry;
  });
}

tycho_status cuda_topk(Queue queue, const TopkTask *task, void *workspace, IndexFault *fault) {
  return with_entry(task->x, [&](auto word, auto entry) {
    return topk<decltype(word)>(queue, *task, static_cast<decltype(entry) *>(workspace));
  });
}
