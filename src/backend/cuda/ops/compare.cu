// Comparing two arrays. Each block leaves a tally in the workspace, and a second kernel merges those. The
// task alone decides who adds what, so the cosine repeats too.
#include <algorithm>

#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

enum { A, B };

// Neighbouring elements of float32, float16 or bfloat16. They stay in words until both arrays' loads are in
// flight. The dtype is the same for every thread, so branching on it is cheap, and one kernel serves all.
constexpr int PACK = 8;
struct Pack {
  uint4 words[2];
};

bool has_packs(const Layout &x) {
  return is_wide_float(x.dtype) && x.dtype != TYCHO_FLOAT64 && x.shape.rank == 1 && allows_lanes(x, PACK);
}

__device__ Pack load_pack(const Layout &x, int64_t pack) {
  auto *words = reinterpret_cast<const uint4 *>(x.data);
  if (x.dtype == TYCHO_FLOAT32) return {{words[2 * pack], words[2 * pack + 1]}};
  return {{words[pack], {}}};
}

template <class T>
__device__ void unpack_as(float (&values)[PACK], const Pack &pack) {
  T items[PACK];
  memcpy(items, &pack, sizeof items);
#pragma unroll
  for (int i = 0; i < PACK; i++) values[i] = static_cast<float>(items[i]);
}

__device__ void unpack(float (&values)[PACK], const Pack &pack, tycho_dtype dtype) {
  switch (dtype) {
    case TYCHO_FLOAT16: return unpack_as<__half>(values, pack);
    case TYCHO_BFLOAT16: return unpack_as<__nv_bfloat16>(values, pack);
    default: return unpack_as<float>(values, pack);
  }
}

// Leaves the products unscaled: those of floats fit a double.
__device__ void add_pack(Tally &tally, const CompareTask &task, int64_t pack) {
  Pack pack_a = load_pack(task.a, pack), pack_b = load_pack(task.b, pack);
  float values_a[PACK], values_b[PACK];
  unpack(values_a, pack_a, task.a.dtype);
  unpack(values_b, pack_b, task.b.dtype);
#pragma unroll
  for (int i = 0; i < PACK; i++) {
    double a = values_a[i], b = values_b[i];
    if (tally_judge(&tally, &task.options, pack * PACK + i, a, b, fabs(a - b))) tally_multiply(&tally, a, b);
  }
}

__device__ Tally merge_block(const Division &division, Tally tally) {
  return Team(division).merge(tally, [](Tally first, Tally second) { return tally_merge(first, second); });
}

// Takes the first `packs` packs whole, and the pairs after them singly.
__global__ void __launch_bounds__(THREADS, 4)
    compare_kernel(const __grid_constant__ CompareTask task, const __grid_constant__ Indexer<2> pairs,
                   int64_t packs, Division division, Tally *partials) {
  int64_t first = blockIdx.x * THREADS + threadIdx.x, stride = gridDim.x * THREADS;
  Tally tally = {};
#pragma unroll 1
  for (int64_t pack = first; pack < packs; pack += stride) add_pack(tally, task, pack);
  if (packs) tally.exponent_a = tally.exponent_b = UNSCALED;
#pragma unroll 1
  for (int64_t position = packs * PACK + first; position < pairs.count; position += stride) {
    char *at[2];
    pairs.locate(at, position);
    tally_add(&tally, &task.options, position, element_load(at[A], task.a.dtype),
              element_load(at[B], task.b.dtype));
  }
  tally = merge_block(division, tally);
  if (threadIdx.x == 0) partials[blockIdx.x] = tally;
}

__global__ void __launch_bounds__(THREADS)
    finish_kernel(const __grid_constant__ CompareTask task, unsigned blocks, Division division,
                  Tally *partials) {
  Tally tally = {};
  for (unsigned block = threadIdx.x; block < blocks; block += THREADS)
    tally = tally_merge(tally, partials[block]);
  tally = merge_block(division, tally);
  if (threadIdx.x == 0) compare_finish(&task, &tally);
}

// Enough to fill the GPU. More would spend their time on merging.
unsigned count_blocks(const CompareTask &task) {
  return static_cast<unsigned>(std::min<int64_t>(divide_up(layout_count(&task.a), THREADS * PACK), 1024));
}

}  // namespace

size_t cuda_compare_workspace(const CompareTask *task) {
  return count_blocks(*task) * sizeof(Tally);
}

tycho_status cuda_compare(Queue queue, const CompareTask *task, void *workspace, IndexFault *fault) {
  const Layout layouts[] = {task->a, task->b};
  Indexer<2> pairs(layouts);
  int64_t packs = has_packs(task->a) && has_packs(task->b) ? pairs.count / PACK : 0;
  unsigned blocks = count_blocks(*task);
  Division whole_block(1, THREADS, false);
  auto *partials = static_cast<Tally *>(workspace);
  TRY(launch(queue, blocks, THREADS, compare_kernel, *task, pairs, packs, whole_block, partials));
  return launch(queue, 1, THREADS, finish_kernel, *task, blocks, whole_block, partials);
}
