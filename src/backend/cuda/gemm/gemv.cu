// GEMV: a few rows times a matrix of weights, bound by memory bandwidth.
//
// The warps of a block split a tile along k and multiply on tensor cores, so eight rows of input cost what
// one does. The order of a sum depends on k alone.
#include <algorithm>

#include "backend/cuda/gemm/gemv_finish.cuh"
#include "backend/cuda/gemm/gemv_norm.cuh"
#include "backend/cuda/gemm/gemv_parts.cuh"
#include "backend/cuda/runtime/chain.cuh"

namespace {

extern __shared__ __align__(LINE *VECTOR_BYTES) uint4 shared[];

// The input comes through the ring buffer, or from a fused norm. One kernel serves both, since the kernels of
// a chain must share a multiprocessor's instruction cache.
template <class T, int ROWS>
struct Operands {
  Ring<ROWS> ring;
  StagedNorm<T, ROWS> norm;
  bool normed;
  uint32_t weights, inputs[2];  // this lane's row addresses for ldmatrix

  __device__ Operands(const FusedProduct &task, const GemvPlan &plan)
      : ring(task, plan, shared_address(shared)), norm(task, plan, shared), normed(task.norm.x.data) {
    int lane = threadIdx.x % WARP, row = min(lane % GEMV_LANES, task.m - 1);  // further sums are dropped
    weights = kept(ring.place(lane % TILE_ROWS, lane / TILE_ROWS));
    for (int half = 0; half < 2; half++) {
      int vector = half * LINE / 2 + lane / GEMV_LANES;
      inputs[half] = kept(normed ? shared_address(&norm.at(row, threadIdx.x / WARP * LINE + vector))
                                 : ring.place(TILE_ROWS + row, vector));
    }
  }

  __device__ void fetch_input() const {
    normed ? norm.fetch() : ring.fill_input();
  }

  __device__ void await_input() const {
    await_copies();
    if (normed) norm.normalize();
  }

  // There are two sets of accumulators, so that an MMA need not wait for the previous one.
  __device__ void multiply_tile(float (&sums)[2][4]) {
    ring.pass_tile([&](uint32_t slot, int start) {
#pragma unroll
      for (int half = 0; half < 2; half++) {
        auto square = [&](int vector) { return load_matrices(slot + (weights ^ vector * VECTOR_BYTES)); };
        uint4 x = load_matrices(inputs[half] + (normed ? start * VECTOR_BYTES : slot));
        multiply_add<T>(sums[0], square(4 * half), {x.x, x.y});
        multiply_add<T>(sums[1], square(4 * half + 2), {x.z, x.w});
      }
    });
  }
};

using Parts = RowParts<WARPS>;

// The launch bounds limit the registers, so that the next kernels of a chain fit on the same multiprocessor.
template <class T, int ROWS>
__global__ void __launch_bounds__(THREADS, ROWS == 1 ? 4 : 3)
    gemv_kernel(const __grid_constant__ FusedProduct task, const __grid_constant__ GemvPlan plan,
                Chaining chaining) {
  enter_chain(chaining);
  if (blockIdx.x >= plan.tiles) return await_chain();
  int rows = ROWS == 1 ? 1 : task.m, item = threadIdx.x / GEMV_LANES;  // a row of a tile of the group
  Operands<T, ROWS> operands(task, plan);
  Finisher<T> finisher(task, reinterpret_cast<Addresses *>(shared + plan.addresses) + threadIdx.x);
  auto *parts = reinterpret_cast<Parts *>(shared + plan.parts);
  bool has_time = threadIdx.x / WARP * (WARP / GEMV_LANES) >= plan.group * rows;  // its warp finishes nothing
  operands.ring.fill(chaining.link == LINK_AHEAD && has_time);
  for (int tile = blockIdx.x; tile < plan.tiles;) {
    int own_tile = tile + item / rows * gridDim.x;
    bool finishes = item < plan.group * rows && own_tile < plan.tiles, is_first = tile == blockIdx.x;
    if (finishes) finisher.locate(item % rows, first_column(task, own_tile) + threadIdx.x % GEMV_LANES);
    if (is_first) {
      await_chain();
      operands.fetch_input();
    }
    if (finishes) finisher.fetch();
    if (is_first) operands.await_input();
#pragma unroll 1
    for (int i = 0; i < plan.group && tile < plan.tiles; i++, tile += gridDim.x) {
      float sums[2][4] = {};
      operands.multiply_tile(sums);
      Parts::share(parts + i * rows, rows, [&](int entry) { return sums[0][entry] + sums[1][entry]; });
    }
    __syncthreads();
    float values[2] = {};
    if (finishes) parts[item].gather(values);
    if (tile < plan.tiles) __syncthreads();
    if (finishes) finisher.finish(values);
  }
}

int count_tiles(const FusedProduct &task) {
  return static_cast<int>(divide_up(task.n, 2 * task.distance)) * (task.distance / GEMV_LANES);
}

// A kernel that has a dependent launch after it leaves half of each multiprocessor to that one.
unsigned count_blocks(const FusedProduct &task, bool followed, int device) {
  int64_t count = cuda_multiprocessors(device), tiles = count_tiles(task);
  return static_cast<unsigned>(followed ? std::min(tiles, count)
                                        : divide_up(tiles, divide_up(tiles, 2 * count)));
}

// Returns the size of the shared memory, in vectors. Two blocks should fit a multiprocessor.
int make_plan(GemvPlan &plan, const FusedProduct &task, int64_t blocks, int device) {
  constexpr int FEWEST_SLOTS = 2, MOST_SLOTS = 4, MOST_ITEMS = 16, STATIC_BYTES = 512;
  bool normed = task.norm.x.data;
  int tiles = count_tiles(task), share = static_cast<int>(divide_up(tiles, blocks));
  int group = std::min(MOST_ITEMS / task.m, share), items = group * task.m;
  plan = {tiles, task.k / GEMV_LANES, group, 0, TILE_ROWS + (normed ? 0 : task.m)};
  int addresses = items * GEMV_LANES * sizeof(Addresses) / VECTOR_BYTES,
      parts = items * sizeof(Parts) / VECTOR_BYTES;
  int rest = addresses + parts + (normed ? staged_size(task) : 0), slot = plan.slot_rows * SLICE;
  int room = ((cuda_half_shared_bytes(device) - STATIC_BYTES) / VECTOR_BYTES - rest) / slot;
  int64_t slices = share * divide_up(plan.vectors, SLICE);
  plan.slots =
      static_cast<int>(std::clamp<int64_t>(std::min<int64_t>(room, slices), FEWEST_SLOTS, MOST_SLOTS));
  plan.addresses = plan.slots * slot;
  plan.parts = plan.addresses + addresses;
  plan.staged = plan.parts + parts;
  return plan.addresses + rest;
}

bool has_vector_rows(const MatrixFormat &format) {
  return format.alignment >= VECTOR_BYTES && format.pitch % GEMV_LANES == 0;
}

}  // namespace

bool gemv_can_describe(const GemmProblem *p) {
  return is_half(p->dtype) && p->batch == 1 && p->k % GEMV_LANES == 0 &&
         p->activation != TYCHO_ACTIVATION_GELU_TANH && !p->a.transposed && p->b.transposed &&
         has_vector_rows(p->a) && has_vector_rows(p->b);
}

// A block never splits k, so a few very long rows are better left to the library.
bool gemv_serves(const GemmProblem *p) {
  constexpr int64_t LONG_ROW = 16384, MANY_COLUMNS = 1024, MOST = 1 << 29;
  return gemv_can_describe(p) && p->m <= GEMV_MAX_ROWS && p->n <= MOST &&
         (p->k <= LONG_ROW || p->n >= MANY_COLUMNS);
}

void gemv_describe(FusedProduct *gemv, const GemmProblem *p, const GemmTask *task) {
  auto strip = [](const void *data, const MatrixFormat &format) {
    return Strip{static_cast<char *>(const_cast<void *>(data)), format.pitch};
  };
  *gemv = {};
  gemv->out = strip(task->out, p->out);
  gemv->a = strip(task->a, p->a);
  gemv->b = strip(task->b, p->b);
  gemv->c = strip(task->c, p->c);
  gemv->bias = static_cast<const char *>(task->bias);
  gemv->m = static_cast<int>(p->m);
  gemv->n = static_cast<int>(p->n);
  gemv->k = static_cast<int>(p->k);
  gemv->distance = GEMV_LANES;
  gemv->alpha = static_cast<float>(task->alpha);
  gemv->beta = static_cast<float>(task->beta);
  gemv->dtype = p->dtype;
  gemv->relu = p->activation == TYCHO_ACTIVATION_RELU;
  gemv->wide = p->out_dtype == TYCHO_FLOAT32;
}

tycho_status cuda_gemv(Queue queue, const FusedProduct *task, Chaining chaining) {
  GemvPlan plan;
  unsigned blocks = count_blocks(*task, chaining.followed, queue.device);
  unsigned bytes = make_plan(plan, *task, blocks, queue.device) * VECTOR_BYTES;
  return with_half(task->dtype, [&](auto value) {
    using T = decltype(value);
    return launch(queue, LaunchShape{blocks, THREADS, bytes, chaining.link, chaining.followed},
                  task->m == 1 ? gemv_kernel<T, 1> : gemv_kernel<T, GEMV_MAX_ROWS>, *task, plan, chaining);
  });
}
