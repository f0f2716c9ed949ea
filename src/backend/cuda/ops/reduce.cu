// Reductions along rows. When there are too few rows to fill the GPU they are split: each team leaves its
// state in the workspace, for a second kernel. The task alone decides who adds what, so results repeat.
#include <algorithm>

#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/reducers.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

enum { OUT, X };

// What one load brings: an element, 16 bytes of a row, or an element from each of COLUMNS neighbouring rows.
enum class Load { ELEMENT, ALONG, ACROSS };
constexpr int COLUMNS = 4;

// A batch: the loads that a thread has in flight.
__host__ __device__ constexpr int batch_loads(int64_t load_bytes) {
  return load_bytes == VECTOR_BYTES ? 4 : 8;
}

// The other sizes are rare, or near enough to the bandwidth with single elements.
constexpr bool loads_across(int64_t size) {
  return size == 2 || size == 4;
}

Load choose_load(const Rows &x) {
  const Layout &starts = x.starts;
  int64_t size = dtype_size(starts.dtype);
  if (!lie_across(x))
    return x.stride == 1 && x.length * size >= 2 * VECTOR_BYTES ? Load::ALONG : Load::ELEMENT;
  bool aligned = allows_lanes(starts, COLUMNS) && x.stride % COLUMNS == 0;
  bool whole = starts.shape.dims[starts.shape.rank - 1] % COLUMNS == 0;
  return loads_across(size) && aligned && whole ? Load::ACROSS : Load::ELEMENT;
}

Division divide(const Rows &x, Load load) {
  int64_t size = dtype_size(x.starts.dtype), columns = load == Load::ACROSS ? COLUMNS : 1;
  int64_t pack = load == Load::ALONG ? VECTOR_BYTES / size : 1;
  int64_t batches = divide_up(x.length, pack * batch_loads(pack * columns * size));
  bool across = lie_across(x);
  int64_t rows = layout_count(&x.starts) / columns;
  Division division(rows, power_of_two(batches, most_lanes(rows, across)), across);
  // The splits that make up to `blocks` blocks, in which each thread has `least` batches or more.
  auto splits_for = [&](int64_t blocks, int64_t least) {
    return std::min(blocks / division.groups, batches / (least * division.lanes));
  };
  // The first fills the GPU. The second, for large arrays, shortens the time in which the last blocks run
  // alone. Across rows that would leave too many states to join.
  int64_t splits = std::max(splits_for(1024, 2), across ? 0 : splits_for(4096, 16));
  if (splits > 2) division.splits = static_cast<unsigned>(splits);
  return division;
}

// One thread's share of `count` packs. A team's batches lie side by side, and the splits of a row take turns.
// A pack has N elements of each of C rows, and the first is at the position `origin`. `stride` counts packs.
template <int N, int C, class Reducer>
__device__ void scan(typename Reducer::State (&states)[C], const Reducer &reducer,
                     const typename Reducer::Item *first, int64_t origin, int64_t count, int64_t stride,
                     const Team &team, int splits) {
  using Pack = Vector<typename Reducer::Item, N * C>;
  constexpr int LOADS = batch_loads(sizeof(Pack));
  int step = team.lanes, turn = splits * LOADS * step;
  int64_t start = team.split * LOADS * step + team.lane, jump = step * stride;
  const Pack *next = reinterpret_cast<const Pack *>(first) + start * stride;
#pragma unroll 1
  for (; start < count; start += turn, next += turn * stride) {
    int left = min(count - start, int64_t{INT32_MAX});
    Pack batch[LOADS];
#pragma unroll
    for (int i = 0; i < LOADS; i++) batch[i] = load_or(next + i * jump, i * step < left, reducer.padding);
#pragma unroll
    for (int c = 0; c < C; c++) {
      typename Reducer::Item items[LOADS * N];
#pragma unroll
      for (int i = 0; i < LOADS * N; i++) items[i] = batch[i / N].lanes[i % N + c];
      reducer.add(states[c], items, [&](unsigned i) { return origin + (start + i / N * step) * N + i % N; });
    }
  }
}

// The same for a row of neighbours, in aligned vectors and the few elements before and after them.
template <class Reducer>
__device__ void scan_along(typename Reducer::State (&state)[1], const Reducer &reducer,
                           const typename Reducer::Item *row, int64_t length, const Team &team, int splits) {
  constexpr int N = VECTOR_BYTES / sizeof *row;
  __builtin_assume(__isGlobal(row));  // which the compiler forgets of an address that is also a number
  auto scan_edge = [&](int64_t begin, int64_t end) {
#pragma unroll 1
    for (int64_t position = begin + team.lane; team.split == 0 && position < end; position += team.lanes)
      reducer.add(state[0], {row[position]}, [&](unsigned) { return position; });
  };
  int64_t head = -reinterpret_cast<uintptr_t>(row) % VECTOR_BYTES / sizeof *row, packs = (length - head) / N;
  scan_edge(0, head);
  scan<N>(state, reducer, row + head, head, packs, 1, team, splits);
  scan_edge(head + packs * N, length);
}

template <class Reducer, Load LOAD>
__global__ void __launch_bounds__(THREADS, 4)
    reduce_kernel(const __grid_constant__ Indexer<2> rows, int64_t length, int64_t stride, Reducer reducer,
                  Division division, typename Reducer::State *partials) {
  using State = typename Reducer::State;
  constexpr int C = LOAD == Load::ACROSS ? COLUMNS : 1;
  Team team(division);
  char *at[2];
  rows.locate(at, team.row * C);
  auto *row = reinterpret_cast<const typename Reducer::Item *>(at[X]);
  State states[C] = {};
  if constexpr (LOAD == Load::ALONG) {
    if (!team.idle) scan_along(states, reducer, row, length, team, division.splits);
  } else {
    if (!team.idle) scan<1>(states, reducer, row, 0, length, stride / C, team, division.splits);
  }
#pragma unroll
  for (int c = 0; c < C; c++) {
    State state = team.merge(states[c], [](State a, State b) { return Reducer::merge(a, b); });
    if (team.lane != 0 || team.idle) continue;
    if (division.splits > 1) {
      partials[(team.row * C + c) * division.splits + team.split] = state;
    } else {
      reducer.finish(at[OUT] + c * rows.axes[0].steps[OUT], at[X] + c * sizeof *row, state);
    }
  }
}

template <class Reducer>
__global__ void __launch_bounds__(THREADS)
    finish_kernel(const __grid_constant__ Indexer<2> rows, unsigned splits, Reducer reducer,
                  Division division, typename Reducer::State *partials) {
  using State = typename Reducer::State;
  Team team(division);
  State state = {};
#pragma unroll 4
  for (unsigned split = team.lane; split < splits; split += team.lanes)
    state = Reducer::merge(state, partials[team.row * splits + split]);
  state = team.merge(state, [](State a, State b) { return Reducer::merge(a, b); });
  if (team.lane != 0 || team.idle) return;
  char *at[2];
  rows.locate(at, team.row);
  reducer.finish(at[OUT], at[X], state);
}

constexpr size_t LARGEST_STATE = 16;

template <class Reducer>
tycho_status reduce(Queue queue, const ReduceTask &task, Reducer reducer, void *workspace) {
  static_assert(sizeof(typename Reducer::State) <= LARGEST_STATE);
  const Layout layouts[] = {task.out.starts, task.x.starts};
  Indexer<2> rows(layouts);
  Load load = choose_load(task.x);
  Division division = divide(task.x, load);
  auto *partials = static_cast<typename Reducer::State *>(workspace);
  auto kernel =
      load == Load::ALONG ? reduce_kernel<Reducer, Load::ALONG> : reduce_kernel<Reducer, Load::ELEMENT>;
  if constexpr (loads_across(sizeof(typename Reducer::Item))) {
    if (load == Load::ACROSS) kernel = reduce_kernel<Reducer, Load::ACROSS>;
  }
  TRY(launch(queue, division.blocks(), THREADS, kernel, rows, task.x.length, task.x.stride, reducer, division,
             partials));
  if (division.splits == 1) return TYCHO_OK;
  Division last(rows.count, power_of_two(division.splits / 4), false);
  return launch(queue, last.blocks(), THREADS, finish_kernel<Reducer>, rows, division.splits, reducer, last,
                partials);
}

}  // namespace

size_t cuda_reduce_workspace(const ReduceTask *task) {
  unsigned splits = divide(task->x, choose_load(task->x)).splits;
  return splits > 1 ? static_cast<size_t>(layout_count(&task->x.starts)) * splits * LARGEST_STATE : 0;
}

tycho_status cuda_reduce(Queue queue, const ReduceTask *task, void *workspace, IndexFault *fault) {
  return with_reducer(*task, [&](auto reducer) { return reduce(queue, *task, reducer, workspace); });
}
