// Copies through indices. A thread finds one place in one pair's row and moves a few words from there, so the
// divisions and the look-ups are shared by loads that are all in flight together.
#include <algorithm>

#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

constexpr int WORDS = 4;         // for each thread
constexpr int LINE_BYTES = 128;  // neighbouring threads should cover whole cache lines
constexpr int FEW_PAIRS = 512;   // up to here, each block settles the collisions for itself
static_assert((FEW_PAIRS & (FEW_PAIRS - 1)) == 0, "its table has twice as many slots");

enum { DST, SRC, PAIR };

struct Pairs {
  Lookup to, from;
  int64_t count;
};

// Which pair gets each target. A slot holds 0 or the highest pair + 1 of one target, and that pair's entry is
// its key. So the order in which threads arrive can change the slot, but not the winner.
template <class Slot>
struct Winners {
  Slot *slots;
  uint64_t mask;

  __device__ void enter(const Pairs &pairs, int64_t pair) const {
    uint64_t to = lookup_position(&pairs.to, pair), from = lookup_position(&pairs.from, pair);
    if (!lookup_allows(&pairs.to, to) || !lookup_allows(&pairs.from, from)) return;
    Slot own = static_cast<Slot>(pair + 1);
    for (uint64_t at = target_hash(to), left = mask + 1; left; at++, left--) {
      Slot holder = atomicCAS(&slots[at & mask], Slot{0}, own);
      if (!holder) return;
      if (lookup_position(&pairs.to, holder - 1) != to) continue;
      if (holder < own) atomicMax(&slots[at & mask], own);
      return;
    }
  }

  // Both loops are bounded, so that an index that unchecked code changes meanwhile cannot hang them.
  __device__ bool has(const Pairs &pairs, int64_t pair, uint64_t to) const {
    for (uint64_t at = target_hash(to), left = mask + 1; left; at++, left--) {
      Slot holder = slots[at & mask];
      if (holder == static_cast<Slot>(pair + 1)) return true;
      if (!holder || lookup_position(&pairs.to, holder - 1) == to) break;
    }
    return false;
  }
};

using WideSlot = unsigned long long;

uint64_t slot_count(const IndexedTask &task) {
  return target_slots(std::min(task.pair_count, task.to.length));
}

__global__ void __launch_bounds__(THREADS)
    enter_kernel(const __grid_constant__ Pairs pairs, Winners<WideSlot> winners) {
  int64_t stride = int64_t{gridDim.x} * THREADS;
  for (int64_t pair = int64_t{blockIdx.x} * THREADS + threadIdx.x; pair < pairs.count; pair += stride)
    winners.enter(pairs, pair);
}

// The judges of whether a pair writes. Every thread of a block asks, and `valid` is the answer so far.

struct NoCollisions {
  __device__ bool operator()(const Pairs &, int64_t, uint64_t, bool valid) const {
    return valid;
  }
};

struct BlockWinners {
  unsigned slot_count;
  __device__ bool operator()(const Pairs &pairs, int64_t pair, uint64_t to, bool valid) const {
    __shared__ unsigned slots[2 * FEW_PAIRS];
    Winners<unsigned> winners = {slots, slot_count - 1};
#pragma unroll 1
    for (unsigned at = threadIdx.x; at < slot_count; at += THREADS) slots[at] = 0;
    __syncthreads();
#pragma unroll 1
    for (int rival = threadIdx.x; rival < pairs.count; rival += THREADS) winners.enter(pairs, rival);
    __syncthreads();
    return valid && winners.has(pairs, pair, to);
  }
};

// For a scatter of long rows, where a warp has only one or two pairs: its lanes share the later entries.
struct WarpWinners {
  __device__ bool operator()(const Pairs &pairs, int64_t pair, uint64_t to, bool valid) const {
    const Lookup &targets = pairs.to;
    int count = pairs.count, own = pair;
    for (unsigned waiting = __ballot_sync(~0U, valid); waiting;) {
      int leader = __ffs(waiting) - 1, judged = __shfl_sync(~0U, own, leader);
      uint64_t target = __shfl_sync(~0U, to, leader);
      uint64_t alias = target - lookup_wrap(&targets);  // the negative entry for it
      bool beaten = false;
#pragma unroll 8
      for (int rival = judged + 1 + threadIdx.x % 32; rival < count; rival += 32) {
        uint64_t entry = along_entry(targets.entries + rival * targets.entry_step, targets.dtype);
        beaten |= (entry == target) | (entry == alias);
      }
      if (__any_sync(~0U, beaten) && own == judged) valid = false;
      waiting &= ~__ballot_sync(~0U, own == judged);
    }
    return valid;
  }
};

bool suits_warps(const IndexedTask &task) {
  constexpr int64_t MOST_PAIRS = 2048, SHORTEST_ROW = 2048;
  int last = task.dst.shape.rank - 1;
  bool only_scatters = task.to.entries && !task.from.entries && !task.from.entry_step;
  return only_scatters && (task.to.dtype == TYCHO_INT32 || task.to.dtype == TYCHO_INT64) &&
         task.pair_count <= MOST_PAIRS && !task.pairs.strides[last] &&
         task.dst.shape.dims[last] * dtype_size(task.dst.dtype) >= SHORTEST_ROW;
}

struct GridWinners {
  Winners<WideSlot> winners;  // filled by enter_kernel
  __device__ bool operator()(const Pairs &pairs, int64_t pair, uint64_t to, bool valid) const {
    return valid && winners.has(pairs, pair, to);
  }
};

// A part of the task, as layouts of words with their strides in bytes.
struct Piece {
  Layout layouts[3];
  int64_t first_pair;
  IndexFault *fault;  // NULL unless the rows begin in this piece
};

// The axis within a row along which a thread's words lie, `span` apart. The threads cover one span of it.
struct Fold {
  int back = -1;  // counted from the last axis; -1 if there is none
  unsigned length = 1, span = 1;
  int64_t leaps[2] = {};  // a span in bytes
};

struct Place {
  char *dst;
  const char *src;
  int64_t pair;
  unsigned along_fold;
  bool begins_row;
};

// Under 2^31 places, so that all divisions are 32-bit multiplications.
struct Places {
  Indexer<3> indexer;
  Fold fold;
  int64_t first_pair;

  __device__ Place operator[](unsigned position) const {
    Place place = {indexer.origins[DST], indexer.origins[SRC], first_pair, 0, true};
#pragma unroll 1
    for (int back = 0; back < indexer.rank; back++) {
      const auto &axis = indexer.axes[back];
      unsigned coordinate = axis.peel(position);
      place.dst += coordinate * axis.steps[DST];
      place.src += coordinate * axis.steps[SRC];
      place.pair += coordinate * axis.steps[PAIR];
      if (back == fold.back) place.along_fold = coordinate;
      if (coordinate && !axis.steps[PAIR]) place.begins_row = false;
    }
    return place;
  }
};

template <class Word, class Judge>
__global__ void __launch_bounds__(THREADS)
    copy_kernel(const __grid_constant__ Places places, const __grid_constant__ Pairs pairs, Judge judge,
                bool zero_skipped, IndexFault *fault) {
  // A spare thread idles at place 0, since a judge may need it at a barrier.
  unsigned position = blockIdx.x * THREADS + threadIdx.x;
  bool active = position < places.indexer.count;
  Place place = places[active ? position : 0];
  uint64_t to = lookup_position(&pairs.to, place.pair), from = lookup_position(&pairs.from, place.pair);
  bool has_source = lookup_allows(&pairs.from, from);
  bool valid = active && has_source && lookup_allows(&pairs.to, to);
  if (!valid && active && fault && place.begins_row)
    lookup_report(fault, has_source ? &pairs.to : &pairs.from, has_source ? to : from);

  const Fold &fold = places.fold;
  unsigned left = fold.length - place.along_fold;
  Word words[WORDS] = {};
  if (valid) {
    const char *src = place.src + static_cast<int64_t>(from) * pairs.from.row_step;
#pragma unroll
    for (int i = 0; i < WORDS; i++) {
      if (i * fold.span < left) words[i] = *reinterpret_cast<const Word *>(src + i * fold.leaps[SRC]);
    }
  }
  // The judge works while the loads are under way.
  if (!judge(pairs, place.pair, to, valid) && !(zero_skipped && active)) return;
  char *dst = place.dst + static_cast<int64_t>(to) * pairs.to.row_step;
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    if (i * fold.span < left) *reinterpret_cast<Word *>(dst + i * fold.leaps[DST]) = words[i];
  }
}

// Cuts the innermost axis that is long enough, and that does not count pairs, down to its first span.
Fold fold_axis(Layout (&layouts)[3], int64_t word_bytes) {
  int last = layouts->shape.rank - 1;
  for (int axis = last; axis >= 0; axis--) {
    int64_t length = layouts->shape.dims[axis];
    int64_t granule = axis == last ? std::min<int64_t>(32, LINE_BYTES / word_bytes) : 1;
    if (layouts[PAIR].strides[axis] || length <= granule) continue;
    int64_t span = divide_up(length, WORDS * granule) * granule;
    for (Layout &layout : layouts) layout.shape.dims[axis] = span;
    return {last - axis,
            static_cast<unsigned>(length),
            static_cast<unsigned>(span),
            {span * layouts[DST].strides[axis], span * layouts[SRC].strides[axis]}};
  }
  return {};
}

// Leaves the first half of the outermost axis in `piece`, and returns the second.
Piece split(Piece &piece) {
  const int64_t *dims = piece.layouts->shape.dims;
  int axis = 0;
  while (dims[axis] == 1) axis++;
  int64_t length = dims[axis], half = length / 2, pair_stride = piece.layouts[PAIR].strides[axis];
  Piece second = piece;
  for (int i : {DST, SRC}) second.layouts[i].data += half * second.layouts[i].strides[axis];
  for (Layout &layout : second.layouts) layout.shape.dims[axis] = length - half;
  for (Layout &layout : piece.layouts) layout.shape.dims[axis] = half;
  second.first_pair += half * pair_stride;
  if (!pair_stride) second.fault = nullptr;
  return second;
}

Pairs pairs_of(const IndexedTask &task) {
  return {task.to, task.from, task.pair_count};
}

template <class Word, class Judge>
tycho_status copy_piece(Queue queue, const IndexedTask &task, Piece piece, Judge judge) {
  while (layout_count(piece.layouts) > INT32_MAX) TRY(copy_piece<Word>(queue, task, split(piece), judge));
  Fold fold = fold_axis(piece.layouts, sizeof(Word));
  Places places = {Indexer<3>(piece.layouts), fold, piece.first_pair};
  return launch(queue, static_cast<unsigned>(divide_up(places.indexer.count, THREADS)), THREADS,
                copy_kernel<Word, Judge>, places, pairs_of(task), judge, task.zero_skipped, piece.fault);
}

// What with_lanes cannot see: a word must stay within its row, and aligned in whichever row an entry picks.
int64_t most_lanes(const IndexedTask &task) {
  if (task.pairs.strides[task.pairs.shape.rank - 1]) return 1;
  int64_t bits = task.to.row_step | task.from.row_step | VECTOR_BYTES;
  return (bits & -bits) / dtype_size(task.dst.dtype);
}

Piece piece_of(const Layout (&part)[2], const Layout &pairs, int64_t lanes, IndexFault *fault) {
  Piece piece = {{part[DST], part[SRC], pairs}, 0, fault};
  int last = pairs.shape.rank - 1;
  for (int i : {DST, SRC}) {
    for (int axis = 0; axis <= last; axis++)
      piece.layouts[i].strides[axis] *= dtype_size(part[i].dtype) * (axis == last ? lanes : 1);
  }
  for (Layout &layout : piece.layouts) {
    layout.dtype = TYCHO_UINT8;
    layout.shape.dims[last] = part->shape.dims[last] / lanes;
  }
  return piece;
}

template <class Judge>
tycho_status copy_rows(Queue queue, const IndexedTask &task, IndexFault *fault, Judge judge) {
  const Layout layouts[] = {task.dst, task.src};
  return with_lanes(layouts, most_lanes(task), [&](const Layout(&part)[2], int64_t lanes) {
    Piece piece = piece_of(part, task.pairs, lanes, part[DST].data == task.dst.data ? fault : nullptr);
    return with_word_or_vector(lanes * dtype_size(task.dst.dtype), [&](auto word) {
      return copy_piece<decltype(word)>(queue, task, piece, judge);
    });
  });
}

// Whether single elements move between a vector and the places in `indexed` that the lookup gives.
bool moves_vector(const IndexedTask &task, const Layout &indexed, const Lookup &lookup) {
  return indexed.shape.rank == 1 && task.pairs.strides[0] == 1 && indexed.strides[0] == 0 && lookup.entries &&
         (lookup.dtype == TYCHO_INT32 || lookup.dtype == TYCHO_INT64);
}

// take_along_axis and put_along_axis do those with several loads for each thread, and settle collisions
// sooner. They need a fault to report to, which exists wherever an entry can be out of range here.
bool goes_along(const IndexedTask &task) {
  if (task.zero_skipped) return moves_vector(task, task.src, task.from);
  return task.may_collide && task.pair_count > FEW_PAIRS && !task.from.entries && !task.from.entry_step &&
         task.to.row_step && moves_vector(task, task.dst, task.to);
}

AlongTask as_one_row(const IndexedTask &task) {
  auto row = [](const char *data, tycho_dtype dtype, int64_t length, int64_t step) {
    return Rows{{const_cast<char *>(data), dtype, shape_flat(1), {}}, length, step / dtype_size(dtype)};
  };
  bool takes = task.zero_skipped;
  const Layout &x = takes ? task.src : task.dst, &values = takes ? task.dst : task.src;
  const Lookup &index = takes ? task.from : task.to;
  return {row(x.data, x.dtype, index.length, index.row_step),
          row(values.data, x.dtype, task.pair_count, values.strides[0] * dtype_size(x.dtype)),
          row(index.entries, index.dtype, task.pair_count, index.entry_step),
          takes ? ALONG_TAKE : ALONG_PUT,
          task.may_collide,
          index.wraps};
}

}  // namespace

size_t cuda_copy_indexed_workspace(const IndexedTask *task) {
  if (!task->may_collide || task->pair_count <= FEW_PAIRS || suits_warps(*task)) return 0;
  if (!goes_along(*task)) return slot_count(*task) * sizeof(WideSlot);
  AlongTask along = as_one_row(*task);
  return cuda_along_workspace(&along);
}

tycho_status cuda_copy_indexed(Queue queue, const IndexedTask *task, void *workspace, IndexFault *fault) {
  if (goes_along(*task)) {
    AlongTask along = as_one_row(*task);
    return cuda_along(queue, &along, workspace, fault);
  }
  if (!task->may_collide) return copy_rows(queue, *task, fault, NoCollisions{});
  if (suits_warps(*task)) return copy_rows(queue, *task, fault, WarpWinners{});
  size_t table_bytes = cuda_copy_indexed_workspace(task);
  if (!table_bytes)
    return copy_rows(queue, *task, fault, BlockWinners{static_cast<unsigned>(slot_count(*task))});
  Winners<WideSlot> winners = {static_cast<WideSlot *>(workspace), slot_count(*task) - 1};
  TRY(ON_DEVICE(queue.device, "clearing a table",
                cudaMemsetAsync(workspace, 0, table_bytes, static_cast<cudaStream_t>(queue.native))));
  TRY(launch(queue, grid_size(divide_up(task->pair_count, THREADS)), THREADS, enter_kernel, pairs_of(*task),
             winners));
  return copy_rows(queue, *task, fault, GridWinners{winners});
}
