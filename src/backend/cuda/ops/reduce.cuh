// The kernels of every reduction. When there are too few rows to fill the GPU they are split: each team
// leaves its state in the workspace, for a second kernel. The task alone decides who adds what, so results
// repeat.
//
// A reducer says what is computed. It has
//   Item, padding    the type of an element, and what stands for one past the end of a row
//   State, nothing   what is known of some of a row's elements, and of none
//   add              takes in a batch of items, which lie behind all that the state has seen
//   merge            joins two states
//   finish           stores a row's result
//   HEADER, name     where and how a generated kernel finds it: see program.h
#ifndef TYCHO_BACKEND_CUDA_REDUCE_CUH
#define TYCHO_BACKEND_CUDA_REDUCE_CUH

#include <algorithm>

#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/sources.cuh"
#include "backend/cuda/ops/teams.cuh"

// For the reductions of fold.h other than sums and means.
tycho_status launch_fold(Queue queue, const ReduceTask &task, void *workspace, const Producer *producer);

namespace reduction {

enum { OUT, X };

// What one load brings: an element, 16 bytes of a row, or an element from each of COLUMNS neighbouring rows.
enum Load { ELEMENT, ALONG, ACROSS };
constexpr int COLUMNS = 4;

// A batch: the loads that a thread has in flight.
__host__ __device__ constexpr int batch_loads(int64_t load_bytes) {
  return load_bytes == VECTOR_BYTES ? 4 : 8;
}

// Single elements of 8 bytes come near enough to the bandwidth.
constexpr bool loads_across(int64_t size) {
  return size <= 4;
}

// Where the elements of one result lie.
struct Walk {
  int64_t length, stride, segments, segment_stride;

  explicit Walk(const ReduceTask &task)
      : length(task.x.length),
        stride(task.x.stride),
        segments(task.segments),
        segment_stride(task.segment_stride) {}
};

// The segments of a row are dealt out among `shares` teams, which the division counts as rows of their own.
struct Plan {
  Load load;
  Division division;
  unsigned shares;

  // How many states make up a result.
  __host__ __device__ unsigned parts() const {
    return shares * division.splits;
  }
};

inline Load choose_load(const ReduceTask &task) {
  const Rows &x = task.x;
  const Layout &starts = x.starts;
  int64_t size = dtype_size(starts.dtype);
  // Vectors are aligned, so they divide rows of other lengths at places that depend on their addresses.
  bool may_align = !task.batch_invariant || x.length * size % VECTOR_BYTES == 0;
  if (!lie_across(x))
    return x.stride == 1 && x.length * size >= 2 * VECTOR_BYTES && may_align ? Load::ALONG : Load::ELEMENT;
  bool aligned = allows_lanes(starts, COLUMNS) && (x.stride | task.segment_stride) % COLUMNS == 0;
  bool whole = starts.shape.dims[starts.shape.rank - 1] % COLUMNS == 0;
  return loads_across(size) && aligned && whole ? Load::ACROSS : Load::ELEMENT;
}

inline Plan plan_for(const ReduceTask &task) {
  constexpr int64_t FULL_GPU = 1024, MOST_SHARES = 8192;  // blocks; states that one block joins quickly
  const Rows &x = task.x;
  Load load = choose_load(task);
  int64_t size = dtype_size(x.starts.dtype), columns = load == Load::ACROSS ? COLUMNS : 1;
  int64_t pack = load == Load::ALONG ? VECTOR_BYTES / size : 1;
  int64_t batches = divide_up(x.length, pack * batch_loads(pack * columns * size));
  bool across = lie_across(x);
  int64_t rows = layout_count(&x.starts) / columns;
  int lanes = power_of_two(batches, most_lanes(rows, across));
  // Merging anything but sums costs about as much as a batch or two, and so do the ends of a row that fill
  // no vector. So while smaller teams fill the GPU, each thread gets several batches.
  bool ends_cheaply =
      reduction_adds(task.reduction) && dtype_is_float(x.starts.dtype) && x.length % pack == 0;
  while (!ends_cheaply && !task.batch_invariant && !across && lanes > WARP && batches < 6 * lanes &&
         rows * lanes >= FULL_GPU * THREADS)
    lanes /= 2;
  int64_t shares = std::min(std::min(FULL_GPU * THREADS / (rows * lanes), task.segments), MOST_SHARES);
  // A few batches in a row take less time than a second launch.
  if (shares < 2 || task.segments * divide_up(batches, lanes) <= 4) shares = 1;
  Division division(rows * shares, lanes, across);
  // The splits that make up to `blocks` blocks, in which each thread has `least` batches or more.
  // Batch-invariant rows are each split as if they were alone.
  auto splits_for = [&](int64_t blocks, int64_t least) {
    return std::min(blocks / (task.batch_invariant ? 1 : division.groups),
                    batches / (least * division.lanes));
  };
  // The first fills the GPU. The second, for large arrays, shortens the time in which the last blocks run
  // alone. Across rows that would leave too many states to join.
  int64_t splits = std::max(splits_for(FULL_GPU, 2), across ? 0 : splits_for(4 * FULL_GPU, 16));
  if (splits > 2) division.splits = static_cast<unsigned>(splits);
  return {load, division, static_cast<unsigned>(shares)};
}

// Where the items of a batch come from: packs of N, `step` packs apart. The first item is always present.
template <int N>
struct Batch {
  int64_t first;   // the position of the first item
  int step, left;  // `left` counts the packs from the first to the end of the row

  __device__ bool has(int item) const {
    return item < N || item / N * step < left;
  }

  __device__ int64_t position(unsigned item) const {
    return first + item / N * step * N + item % N;
  }
};

// One thread's share of `count` packs. A team's batches lie side by side, and the splits of a row take turns.
// A pack has N elements of each of C rows, and the first is at the position `origin`. `stride` counts packs.
template <int N, int C, class Reducer, class Source>
__device__ __forceinline__ void gather(typename Reducer::State (&states)[C], const Reducer &reducer,
                                       const Source &source, const typename Reducer::Item *first,
                                       int64_t origin, int64_t count, int64_t stride, const Team &team,
                                       int splits) {
  using Pack = Vector<typename Reducer::Item, N * C>;
  constexpr int LOADS = batch_loads(sizeof(Pack));
  int step = team.lanes, turn = splits * LOADS * step;
  int64_t start = team.split * LOADS * step + team.lane, jump = step * stride;
  const Pack *next = reinterpret_cast<const Pack *>(first) + start * stride;
#pragma unroll 1
  for (; start < count; start += turn, next += turn * stride) {
    int left = min(count - start, int64_t{INT32_MAX});
    Pack packs[LOADS];
    source.read(
        packs, next, jump, [&](int i) { return i * step < left; }, reducer.padding);
#pragma unroll
    for (int c = 0; c < C; c++) {
      typename Reducer::Item items[LOADS * N];
#pragma unroll
      for (int i = 0; i < LOADS * N; i++) items[i] = packs[i / N].lanes[i % N + c];
      reducer.add(states[c], items, Batch<N>{origin + start * N, step, left});
    }
  }
}

// The same for a row of neighbours, in aligned vectors and the few elements before and after them.
template <class Reducer, class Source>
__device__ __forceinline__ void gather_along(typename Reducer::State (&state)[1], const Reducer &reducer,
                                             const Source &source, const typename Reducer::Item *row,
                                             int64_t origin, int64_t length, const Team &team, int splits) {
  constexpr int N = VECTOR_BYTES / sizeof *row;
  // The compiler forgets this of an address that is also a number.
  if constexpr (!Source::IS_COMPUTED) __builtin_assume(__isGlobal(row));
  auto *elements = reinterpret_cast<const Vector<typename Reducer::Item, 1> *>(row);
  auto gather_edge = [&](int64_t begin, int64_t end) {
#pragma unroll 1
    for (int64_t position = begin + team.lane; team.split == 0 && position < end; position += team.lanes)
      reducer.add(state[0], read_one(source, elements + position).lanes, Batch<1>{origin + position, 1, 1});
  };
  int64_t head = -reinterpret_cast<uintptr_t>(row) % VECTOR_BYTES / sizeof *row, packs = (length - head) / N;
  gather_edge(0, head);
  gather<N>(state, reducer, source, row + head, origin + head, packs, 1, team, splits);
  gather_edge(head + packs * N, length);
}

// The blocks that must fit on an SM, which bounds a thread's registers.
constexpr int resident_blocks(size_t state_bytes, int load) {
  if (load == Load::ACROSS) return state_bytes <= 8 ? 4 : state_bytes <= 16 ? 3 : 2;
  return state_bytes <= 16 ? 4 : 3;
}

template <class Reducer, int LOAD, class Source = InMemory>
__global__ void __launch_bounds__(THREADS, Source::IS_COMPUTED
                                               ? 2
                                               : resident_blocks(sizeof(typename Reducer::State), LOAD))
    reduce_kernel(const __grid_constant__ Source source, const __grid_constant__ Indexer<2> rows, Walk walk,
                  Reducer reducer, Plan plan, typename Reducer::State *partials) {
  using State = typename Reducer::State;
  using Item = typename Reducer::Item;
  constexpr int C = LOAD == Load::ACROSS ? COLUMNS : 1;
  unsigned splits = plan.division.splits, share = 0;
  Team team(plan.division);
  int64_t number = team.row * C;
  if (plan.shares > 1) {
    share = static_cast<unsigned>(number) / static_cast<unsigned>(rows.count);
    number -= share * rows.count;
  }
  char *at[2];
  rows.locate(at, number);
  State states[C];
  for (State &state : states) state = reducer.nothing;
  source.enter();
#pragma unroll 1
  for (int64_t segment = share; segment < walk.segments && !team.idle; segment += plan.shares) {
    const Item *row = reinterpret_cast<const Item *>(at[X]) + segment * walk.segment_stride;
    if constexpr (LOAD == Load::ALONG) {
      gather_along(states, reducer, source, row, segment * walk.length, walk.length, team, splits);
    } else {
      gather<1>(states, reducer, source, row, segment * walk.length, walk.length, walk.stride / C, team,
                splits);
    }
  }
#pragma unroll
  for (int c = 0; c < C; c++) {
    State state = team.merge(states[c], [&](State a, State b) { return reducer.merge(a, b); });
    if (team.lane != 0 || team.idle) continue;
    if (plan.parts() > 1) {
      partials[(number + c) * plan.parts() + share * splits + team.split] = state;
    } else {
      reducer.finish(at[OUT] + c * rows.axes[0].steps[OUT], state);
    }
  }
}

template <class Reducer>
__global__ void __launch_bounds__(THREADS)
    finish_kernel(const __grid_constant__ Indexer<2> rows, unsigned parts, Reducer reducer, Division division,
                  typename Reducer::State *partials) {
  using State = typename Reducer::State;
  Team team(division);
  State state = reducer.nothing;
#pragma unroll 4
  for (unsigned part = team.lane; part < parts; part += team.lanes)
    state = reducer.merge(state, partials[team.row * parts + part]);
  state = team.merge(state, [&](State a, State b) { return reducer.merge(a, b); });
  if (team.lane != 0 || team.idle) return;
  char *at[2];
  rows.locate(at, team.row);
  reducer.finish(at[OUT], state);
}

constexpr size_t LARGEST_STATE = sizeof(Partial);

template <class Reducer>
tycho_status run(Queue queue, const ReduceTask &task, void *workspace, const Producer *producer) {
  static_assert(sizeof(typename Reducer::State) <= LARGEST_STATE);
  const Layout layouts[] = {task.out.starts, task.x.starts};
  Indexer<2> rows(layouts);
  Reducer reducer(task);
  Plan plan = plan_for(task);
  auto *partials = static_cast<typename Reducer::State *>(workspace);
  auto kernel =
      plan.load == Load::ALONG ? reduce_kernel<Reducer, Load::ALONG> : reduce_kernel<Reducer, Load::ELEMENT>;
  if constexpr (loads_across(sizeof(typename Reducer::Item))) {
    if (plan.load == Load::ACROSS) kernel = reduce_kernel<Reducer, Load::ACROSS>;
  }
  int lanes = plan.load == Load::ALONG    ? VECTOR_BYTES / sizeof(typename Reducer::Item)
              : plan.load == Load::ACROSS ? COLUMNS
                                          : 1;
  ProgramKernel generated = {Reducer::HEADER, "reduction::reduce_kernel", reducer.name(), plan.load, lanes};
  TRY(launch_from(queue, producer, generated, plan.division.blocks(), kernel, rows, Walk(task), reducer, plan,
                  partials));
  if (plan.parts() == 1) return TYCHO_OK;
  Division last(rows.count, power_of_two(plan.parts() / 4), false);
  return launch(queue, last.blocks(), THREADS, finish_kernel<Reducer>, rows, plan.parts(), reducer, last,
                partials);
}

}  // namespace reduction

#endif
