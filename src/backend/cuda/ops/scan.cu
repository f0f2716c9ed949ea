// cumsum and cumprod, in one pass over memory.
//
// A team takes a tile of its row at a time. Its lanes read and write interleaved elements, which coalesces
// along and across rows alike, and shared memory rearranges them into consecutive ones for a segmented block
// scan. With enough rows a team walks its whole row. Otherwise each tile has a block of its own, which looks
// back at the totals of the tiles before it. CUB's DeviceScan does that too, but in an order that depends on
// timing, so its floats differ from run to run. Here the totals form a fixed tree.
#include <cub/block/block_scan.cuh>

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/teams.cuh"

namespace {

enum { OUT, X };

// The elements of a thread, in one tile. MANY halves the time that blocks spend looking back, but suits only
// a large array, and elements of 8 bytes would not fit.
constexpr int FEW = 16, MANY = 32;
constexpr int LEVEL_BITS = 5;  // a node of the tree has a child for each lane of a warp

template <class A>
struct Combine {
  bool multiplies;

  // Adding -0 changes no float, not even -0.
  __device__ A identity() const {
    return multiplies ? A{1} : -A{0};
  }

  __device__ A operator()(A a, A b) const {
    return multiplies ? a * b : a + b;
  }
};

// A total that one block hands to others. Each word has half of its bits and a flag, so it needs no fence.
struct alignas(16) Node {
  unsigned long long words[2];

  template <class A>
  __device__ void publish(A total) volatile {
    uint32_t halves[2];
    memcpy(halves, &total, sizeof total);
    for (int i = 0; i < 2; i++) words[i] = 1ULL << 32 | halves[i];
  }

  template <class A>
  __device__ A await() const volatile {
    unsigned long long low = words[0], high = words[1];
    while (!low || !high) {
      __nanosleep(100);  // so that the waiting blocks leave the cache to the others
      low = words[0];
      high = words[1];
    }
    uint32_t halves[] = {static_cast<uint32_t>(low), static_cast<uint32_t>(high)};
    A total;
    memcpy(&total, halves, sizeof total);
    return total;
  }
};

// A row's nodes: one for each tile, then one for each 32 tiles, and so on. Returns where a level begins.
__host__ __device__ int64_t level_start(unsigned tiles, int level) {
  int64_t start = 0;
  for (int below = 0; below < level; below++, tiles >>= LEVEL_BITS) start += tiles;
  return start;
}

constexpr int LEVELS = 7;  // enough for 2^32 tiles
static_assert(LEVELS <= WARPS);

__global__ void __launch_bounds__(THREADS) clear_kernel(Node *nodes, int64_t count) {
  int64_t i = int64_t{blockIdx.x} * THREADS + threadIdx.x;
  if (i < count) nodes[i] = {};
}

// Publishes a tile's total, and returns that of all the tiles before it. The whole block calls it.
//
// Each digit of the tile's number in base 32 counts the earlier nodes of one level, which one warp reads. The
// last tile below a node publishes it, from lower levels only, so no chain of waits is longer than the tree
// is high. As in CUB, a block waits only for blocks with lower numbers, which the GPU has started before it.
template <class A>
__device__ A look_back(Node *nodes, unsigned tiles, unsigned tile, A total, Combine<A> combine) {
  __shared__ A of_level[LEVELS];
  int lane = threadIdx.x % WARP, own = threadIdx.x / WARP;
  if (threadIdx.x == 0) nodes[tile].publish(total);
  auto earlier_siblings = [&](int level) {
    unsigned node = tile >> level * LEVEL_BITS;
    const Node *first = nodes + level_start(tiles, level) + (node - node % WARP);
    A value = lane < node % WARP ? first[lane].await<A>() : combine.identity();
    for (int distance = 1; distance < WARP; distance *= 2)
      value = combine(value, shuffle_xor(value, distance));
    return value;
  };
  if (own < LEVELS) {
    int bits = (own + 1) * LEVEL_BITS;
    bool closes_node = (tile + 1ULL) % (1ULL << bits) == 0;
    A value = combine.identity();
#pragma unroll 1
    for (int level = closes_node ? 0 : own; level <= own && tile >> level * LEVEL_BITS; level++) {
      value = earlier_siblings(level);
      total = combine(value, total);
    }
    if (lane == 0) of_level[own] = value;
    if (lane == 0 && closes_node)
      nodes[level_start(tiles, own + 1) + (uint64_t{tile} >> bits)].publish(total);
  }
  __syncthreads();
  A before = of_level[LEVELS - 1];
  for (int level = LEVELS - 2; level >= 0; level--) before = combine(before, of_level[level]);
  return before;
}

template <class A>
struct Segmented {
  A total;
  int starts_row;
};

struct Job {
  int64_t length, x_stride, out_stride;
  int64_t x_hop, out_hop;  // from one element that a thread moves to its next
  int64_t nodes_per_row;
  bool multiplies;
  // The interleaved elements of a small team would not fill a sector of memory. Then the whole block moves
  // its rows, a few at a time, and a thread takes the same position in every few rows.
  bool stacked;
};

template <class T, int ITEMS>
__global__ void __launch_bounds__(THREADS, sizeof(T) == 8 ? 3 : 4)
    scan_kernel(const __grid_constant__ Indexer<2> rows, Job job, Division division, Node *nodes) {
  constexpr int LANE_PITCH = ITEMS + 1;  // in shared memory, against bank conflicts
  constexpr bool IS_INTEGER = std::is_same_v<T, uint64_t>;
  using A = std::conditional_t<IS_INTEGER, uint64_t, double>;
  using W = std::conditional_t<IS_INTEGER, uint64_t, Wide<T>>;
  using BlockScan = cub::BlockScan<Segmented<A>, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename BlockScan::TempStorage storage;
  __shared__ W tile[THREADS * (LANE_PITCH + 1)];
  __shared__ A carries[THREADS];

  Combine<A> combine = {job.multiplies};
  Team team(division);
  // MANY is only for a block with a single tile of one row. Saying so spares registers.
  int lanes = ITEMS == MANY ? THREADS : team.lanes, span = lanes * ITEMS;
  int pitch = lanes * LANE_PITCH | (team.spacing > 1);
  job.stacked &= ITEMS == FEW;
  int hop = job.stacked ? THREADS : lanes, position = job.stacked ? threadIdx.x & (span - 1) : team.lane;
  int64_t row =
      job.stacked ? (int64_t{blockIdx.x} * THREADS * ITEMS + threadIdx.x) >> (__ffs(span) - 1) : team.row;
  char *at[2];
  rows.locate(at, row);
  W *of_team = job.stacked ? tile : &tile[team.number * pitch];
  unsigned first_place = job.stacked ? threadIdx.x : team.lane;
  auto interleaved = [&](int i) -> W & {
    if (ITEMS == MANY) return tile[threadIdx.x + threadIdx.x / ITEMS + i * (THREADS + THREADS / ITEMS)];
    unsigned place = first_place + i * hop;
    return of_team[place + place / ITEMS];
  };
  // While they scan, the lanes of a team are neighbours.
  int lane = threadIdx.x & (lanes - 1), number = threadIdx.x >> (__ffs(lanes) - 1);
  W *consecutive = &tile[number * pitch + lane * LANE_PITCH];

#pragma unroll 1
  for (int64_t start = int64_t{team.split} * span; start < job.length;
       start += int64_t{division.splits} * span) {
    int left = team.idle ? 0 : min(job.length - start, int64_t{span}) - team.lane;
    if (job.stacked) left = position < job.length ? min(division.rows - row, int64_t{THREADS}) * span : 0;
    const T *source = reinterpret_cast<const T *>(at[X]) + (start + position) * job.x_stride;
#pragma unroll
    for (int first = 0; first < ITEMS; first += FEW) {
      T items[FEW] = {};  // what stands past the end of a row reaches no element before it
#pragma unroll
      for (int i = 0; i < FEW; i++, source += job.x_hop) {
        if ((first + i) * hop < left) items[i] = *source;
      }
#pragma unroll
      for (int i = 0; i < FEW; i++) interleaved(first + i) = static_cast<W>(items[i]);
    }
    __syncthreads();

    A running = start > 0 && division.splits == 1 ? carries[number] : combine.identity();
    Segmented<A> own = {consecutive[0], lane == 0}, before, all;
#pragma unroll
    for (int i = 1; i < ITEMS; i++) own.total = combine(own.total, consecutive[i]);
    auto join = [=](Segmented<A> a, Segmented<A> b) {
      return b.starts_row ? b : Segmented<A>{combine(a.total, b.total), a.starts_row};
    };
    BlockScan(storage).ExclusiveScan(own, before, join, all);
    if (division.splits > 1)
      running =
          look_back(nodes + team.row * job.nodes_per_row, division.splits, team.split, all.total, combine);
    if (lane > 0) running = combine(running, before.total);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
      running = combine(running, consecutive[i]);
      consecutive[i] = static_cast<W>(running);
    }
    if (lane == lanes - 1) carries[number] = running;
    __syncthreads();

    T *target = reinterpret_cast<T *>(at[OUT]) + (start + position) * job.out_stride;
#pragma unroll
    for (int i = 0; i < ITEMS; i++, target += job.out_hop) {
      if (i * hop >= left) continue;
      if constexpr (IS_INTEGER) {
        *target = interleaved(i);
      } else {
        *target = from_wide<T>(interleaved(i));
      }
    }
    if (ITEMS == MANY) break;
  }
}

Division divide(const ScanTask &task, int items) {
  const Rows &x = task.x;
  constexpr int64_t MANY_BLOCKS = 512, FEW_STEPS = 4, SECTOR = 8;
  int64_t rows = layout_count(&x.starts), threads = divide_up(x.length, items);
  // Across rows a block is as wide as a warp, or as a sector of memory if that leaves too few blocks. If even
  // that does, long rows are split as if they were not neighbours, and the cache joins the reads.
  int width = power_of_two(rows, rows >= WARP * MANY_BLOCKS ? WARP : SECTOR);
  bool few = rows < SECTOR * MANY_BLOCKS / 16 && threads > FEW_STEPS * THREADS / width;
  if (lie_across(x) && !few) return Division(rows, power_of_two(threads, THREADS / width), true);
  Division division(rows, power_of_two(threads), false);
  int64_t tiles = divide_up(threads, division.lanes);
  if (tiles > FEW_STEPS / 2 && (rows < 4 * MANY_BLOCKS || task.batch_invariant))
    division.splits = static_cast<unsigned>(tiles);
  return division;
}

int items_per_thread(const ScanTask &task) {
  Division division = divide(task, MANY);
  return !task.batch_invariant && dtype_size(task.x.starts.dtype) < 8 && division.splits > 1 &&
                 division.blocks() >= 1024
             ? MANY
             : FEW;
}

int64_t nodes_per_row(const Division &division) {
  return division.splits > 1 ? level_start(division.splits, LEVELS) : 0;
}

template <class T>
tycho_status scan(Queue queue, const ScanTask &task, void *workspace) {
  const Layout layouts[] = {task.out.starts, task.x.starts};
  int items = items_per_thread(task);
  auto kernel = scan_kernel<T, FEW>;
  if constexpr (sizeof(T) < 8) {
    if (items == MANY) kernel = scan_kernel<T, MANY>;
  }
  Division division = divide(task, items);
  int span = division.lanes * items;
  bool stacked = span <= THREADS && !lie_across(task.x) && task.x.starts.shape.rank == 1;
  auto hop = [&](const Rows &of) {
    return stacked ? THREADS / span * of.starts.strides[0] : division.lanes * of.stride;
  };
  Job job = {task.x.length, task.x.stride,           task.out.stride, hop(task.x),
             hop(task.out), nodes_per_row(division), task.multiplies, stacked};
  auto *nodes = static_cast<Node *>(workspace);
  int64_t count = division.rows * job.nodes_per_row;
  if (count)
    TRY(launch(queue, static_cast<unsigned>(divide_up(count, THREADS)), THREADS, clear_kernel, nodes, count));
  return launch(queue, division.blocks(), THREADS, kernel, Indexer<2>(layouts), job, division, nodes);
}

}  // namespace

size_t cuda_scan_workspace(const ScanTask *task) {
  Division division = divide(*task, items_per_thread(*task));
  return static_cast<size_t>(division.rows * nodes_per_row(division)) * sizeof(Node);
}

tycho_status cuda_scan(Queue queue, const ScanTask *task, void *workspace, IndexFault *) {
  tycho_dtype dtype = task->x.starts.dtype;
  if (!dtype_is_float(dtype)) return scan<uint64_t>(queue, *task, workspace);
  return with_float(dtype, [&](auto value) { return scan<decltype(value)>(queue, *task, workspace); });
}
