// Constants, evenly spaced values and random numbers.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/normals.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

template <class Word>
struct FillWord {
  Word word;
  __device__ void operator()(char *const (&at)[1], int64_t) const {
    *reinterpret_cast<Word *>(at[0]) = word;
  }
};

tycho_status fill_constant(Queue queue, const FillTask &task) {
  const Layout layouts[] = {task.dst};
  int64_t size = dtype_size(task.dst.dtype);
  const uint64_t pattern[] = {task.as.pattern, task.as.pattern};
  return with_lanes(layouts, VECTOR_BYTES / size, [&](const Layout(&part)[1], int64_t lanes) {
    return with_word_or_vector(lanes * size, [&](auto word) {
      memcpy(&word, pattern, sizeof word);
      return visit(queue, part, lanes, FillWord<decltype(word)>{word});
    });
  });
}

// For any layout and dtype: each thread makes a whole group, and keeps one value.
struct FillByPosition {
  FillTask task;
  __device__ void operator()(char *const (&at)[1], int64_t position) const {
    int64_t group = position / FILL_GROUP;
    int lane = position % FILL_GROUP;
    if (fill_makes_integers(task.kind)) {
      uint64_t values[FILL_GROUP];
      fill_integers(values, &task, task.kind, group);
      element_store(at[0], task.dst.dtype, scalar_unsigned(values[lane]));
    } else if (task.kind == FILL_NORMAL) {
      element_store(at[0], task.dst.dtype, scalar_float(exact_normal(task.seed, position)));
    } else {
      double values[FILL_GROUP];
      fill_floats(values, &task, task.kind, task.dst.dtype == TYCHO_FLOAT64, group);
      element_store(at[0], task.dst.dtype, scalar_float(values[lane]));
    }
  }
};

// Each thread stores this many groups, a block's width apart, which spreads the cost of its setup.
constexpr int GROUPS = 8;
static_assert(GROUPS * FILL_GROUP <= 32, "a thread has a bit for each of its values");

// By a whole warp, whose groups take two stores each. The lanes trade halves, so that each store is
// contiguous.
template <class Group>
__device__ void store_halves(Group *dst, const Group &group) {
  __shared__ uint4 halves[WARPS][2 * WARP];
  uint4 *traded = halves[threadIdx.x / WARP];
  unsigned lane = threadIdx.x % WARP;
  uint4 own[2];
  memcpy(own, &group, sizeof own);
  __syncwarp();
  for (int i = 0; i < 2; i++) traded[2 * lane + i] = own[i];
  __syncwarp();
  for (int i = 0; i < 2; i++)
    reinterpret_cast<uint4 *>(dst - lane)[i * WARP + lane] = traded[i * WARP + lane];
}

// Converting a double rounds once, as element.h does. Returns a bit for each value that is only an estimate.
template <FillKind KIND, class T>
__device__ unsigned make_group(Vector<T, FILL_GROUP> &vector, const FillTask &task, int64_t group) {
  if constexpr (KIND == FILL_NORMAL && sizeof(T) < 8) {
    return estimate_normals(vector, task.seed, group * FILL_GROUP);
  } else {
    std::conditional_t<std::is_integral_v<T>, uint64_t, double> values[FILL_GROUP];
    if constexpr (std::is_integral_v<T>) {
      fill_integers(values, &task, KIND, group);
    } else {
      fill_floats(values, &task, KIND, std::is_same_v<T, double>, group);
    }
    for (int i = 0; i < FILL_GROUP; i++) vector.lanes[i] = static_cast<T>(values[i]);
    return 0;
  }
}

// For contiguous and aligned arrays: a group is one vector.
template <FillKind KIND, class T>
__global__ void __launch_bounds__(THREADS) fill_kernel(const __grid_constant__ FillTask task, int groups) {
  T *dst = reinterpret_cast<T *>(task.dst.data);
  int64_t first = int64_t{blockIdx.x} * groups * THREADS + threadIdx.x, group = first;
  unsigned doubts = 0;
#pragma unroll 1
  for (int round = 0; round < groups; round++, group += THREADS) {
    int64_t left = task.dst.shape.dims[0] - group * FILL_GROUP;
    if (left <= 0) break;
    Vector<T, FILL_GROUP> vector;
    doubts |= make_group<KIND>(vector, task, group) << round * FILL_GROUP;
    auto *place = reinterpret_cast<Vector<T, FILL_GROUP> *>(dst) + group;
    if constexpr (sizeof vector > VECTOR_BYTES) {
      if (left >= (WARP - threadIdx.x % WARP) * FILL_GROUP) {
        store_halves(place, vector);
        continue;
      }
    }
    if (left >= FILL_GROUP) {
      *place = vector;
      continue;
    }
    for (int i = 0; i < FILL_GROUP - 1; i++) {
      if (i < left) dst[group * FILL_GROUP + i] = vector.lanes[i];
    }
  }
  // A call within the loop would cost it the constants that it keeps in registers.
  if constexpr (KIND == FILL_NORMAL) {
    for (; doubts; doubts &= doubts - 1) {
      int bit = __ffs(doubts) - 1;
      int64_t position = (first + bit / FILL_GROUP * THREADS) * FILL_GROUP + bit % FILL_GROUP;
      if (position < task.dst.shape.dims[0]) dst[position] = certain_normal<T>(task.seed, position);
    }
  }
}

template <FillKind KIND>
tycho_status fill_groups(Queue queue, const FillTask &task) {
  constexpr int64_t FILLS_THE_GPU = 1 << 22;
  int64_t count = task.dst.shape.dims[0];
  int groups = count < FILLS_THE_GPU ? 1 : GROUPS;
  auto start = [&](auto element) {
    auto blocks = static_cast<unsigned>(divide_up(count, groups * THREADS * FILL_GROUP));
    return launch(queue, blocks, THREADS, fill_kernel<KIND, decltype(element)>, task, groups);
  };
  if constexpr (fill_makes_integers(KIND)) {
    return with_word(dtype_size(task.dst.dtype), start);
  } else {
    return with_float(task.dst.dtype, start);
  }
}

}  // namespace

tycho_status cuda_fill(Queue queue, const FillTask *task, void *, IndexFault *) {
  if (task->kind == FILL_CONSTANT) return fill_constant(queue, *task);
  const Layout layouts[] = {task->dst};
  bool has_type = fill_makes_integers(task->kind) || is_wide_float(task->dst.dtype);
  if (!has_type || task->dst.shape.rank > 1 || !allows_lanes(task->dst, FILL_GROUP))
    return visit(queue, layouts, 1, FillByPosition{*task});
  switch (task->kind) {
    case FILL_INTEGER_STEPS: return fill_groups<FILL_INTEGER_STEPS>(queue, *task);
    case FILL_RANDOM_INTEGERS: return fill_groups<FILL_RANDOM_INTEGERS>(queue, *task);
    case FILL_STEPS: return fill_groups<FILL_STEPS>(queue, *task);
    case FILL_UNIFORM: return fill_groups<FILL_UNIFORM>(queue, *task);
    default: return fill_groups<FILL_NORMAL>(queue, *task);
  }
}
