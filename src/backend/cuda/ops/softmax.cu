// softmax and log_softmax. A team keeps its row in registers, so memory is read once. A longer row is split,
// and read twice: one launch measures each split, and another joins the measures and writes.
#include "backend/cuda/floats.cuh"
#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/teams.cuh"
#include "backend/cuda/vectors.cuh"

namespace {

enum { OUT, X };

// The elements that a thread holds. MANY is only for whole rows, and float64 would not fit.
constexpr int FEW = 16, MANY = 64;

// The blocks that must fit on an SM, so that some load while the others compute and store.
constexpr int resident_blocks(size_t held_bytes) {
  return held_bytes > FEW * sizeof(float) ? 3 : 5;
}

enum class Phase { WHOLE, MEASURE, WRITE };

// Of some elements: the largest, and the sum of exp(x - shift()).
template <class W>
struct Measure {
  W largest, sum;

  // Elements that are all -inf must sum to 0, since the rest of their row may be finite.
  __device__ W shift() const {
    return largest == -INFINITY ? 0 : largest;
  }
};

// The largest passes over NaN, which spoils the sum anyway.
template <class W>
__device__ W team_largest(const Team &team, W value) {
  return team.merge(value, [](W a, W b) { return fmax(a, b); });
}

template <class W>
__device__ W team_sum(const Team &team, W value) {
  return team.merge(value, [](W a, W b) { return a + b; });
}

template <class W>
__device__ Measure<W> join(const Team &team, const Measure<W> *parts, unsigned count) {
  Measure<W> whole = {-INFINITY, 0};
  for (unsigned i = team.lane; i < count; i += team.lanes)
    whole.largest = fmax(whole.largest, parts[i].largest);
  whole.largest = team_largest(team, whole.largest);
  double sum = 0;
  for (unsigned i = team.lane; i < count; i += team.lanes)
    sum += parts[i].sum * exp(parts[i].largest - whole.shift());
  whole.sum = team_sum(team, static_cast<W>(sum));
  return whole;
}

// Leaves each row's measure in the place of its first split's.
template <class W>
__global__ void __launch_bounds__(THREADS)
    join_kernel(Division division, unsigned splits, Measure<W> *measures) {
  Team team(division);
  Measure<W> whole = join(team, measures + team.row * splits, team.idle ? 0 : splits);
  if (team.lane == 0 && !team.idle) measures[team.row * splits] = whole;
}

// The hardware's quick approximation errs far less than a half type rounds.
template <class T>
__device__ Wide<T> exponential(Wide<T> x) {
  if constexpr (sizeof(T) == 2) return __expf(x);
  return exp(x);
}

struct Job {
  int64_t packs, x_stride, out_stride;  // of a row; the strides count packs
  bool logarithm;
  Phase phase;
  unsigned measures;  // how many a row has left to join in the last phase
};

// A pack is N neighbours, and a thread takes every `lanes`th pack of its team's split.
template <class T, int N, int ITEMS>
__global__ void __launch_bounds__(THREADS, resident_blocks(ITEMS * sizeof(Wide<T>)))
    softmax_kernel(const __grid_constant__ Indexer<2> rows, Job job, Division division,
                   Measure<Wide<T>> *measures) {
  using W = Wide<T>;
  using Pack = Vector<T, N>;
  constexpr int PACKS = ITEMS / N;
  Phase phase = ITEMS == MANY ? Phase::WHOLE : job.phase;
  Team team(division);
  char *at[2];
  rows.locate(at, team.row);
  int64_t first = int64_t{team.split} * team.lanes * PACKS + team.lane;
  int held =
      team.idle ? 0 : min((job.packs - first + team.lanes - 1) >> (__ffs(team.lanes) - 1), int64_t{PACKS});

  W values[ITEMS];
  const Pack *source = reinterpret_cast<const Pack *>(at[X]) + first * job.x_stride;
#pragma unroll
  for (int p = 0; p < PACKS; p++, source += team.lanes * job.x_stride) {
    Pack pack = load_or(source, p < held, static_cast<T>(-INFINITY));
    for (int i = 0; i < N; i++) values[p * N + i] = static_cast<W>(pack.lanes[i]);
  }

  Measure<W> measure = {-INFINITY, 0}, *of_row = measures + team.row * division.splits;
  if (phase == Phase::WRITE) {
    measure = join(team, of_row, job.measures);
  } else {
#pragma unroll
    for (int i = 0; i < ITEMS; i++) measure.largest = fmax(measure.largest, values[i]);
    measure.largest = team_largest(team, measure.largest);
  }
  W shift = measure.shift(), sum = 0;
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    W shifted = values[i] - shift, power = exponential<T>(shifted);
    sum += power;
    values[i] = job.logarithm ? shifted : power;
  }
  if (phase != Phase::WRITE) measure.sum = team_sum(team, sum);
  if (phase == Phase::MEASURE) {
    if (team.lane == 0 && !team.idle) of_row[team.split] = measure;
    return;
  }

  // A row of -inf has the sum 0, which gives NaN either way.
  W scale = job.logarithm ? 1 : 1 / measure.sum, offset = job.logarithm ? -log(measure.sum) : 0;
  Pack *target = reinterpret_cast<Pack *>(at[OUT]) + first * job.out_stride;
#pragma unroll
  for (int p = 0; p < PACKS; p++, target += team.lanes * job.out_stride) {
    Pack pack;
    for (int i = 0; i < N; i++) pack.lanes[i] = from_wide<T>(values[p * N + i] * scale + offset);
    if (p < held) *target = pack;
  }
}

bool allows_vectors(const Rows &rows) {
  const Layout &starts = rows.starts;
  int64_t size = dtype_size(starts.dtype),
          bits = reinterpret_cast<intptr_t>(starts.data) | rows.length * size;
  for (int axis = 0; axis < starts.shape.rank; axis++) {
    if (starts.shape.dims[axis] > 1) bits |= starts.strides[axis] * size;
  }
  return rows.stride == 1 && bits % VECTOR_BYTES == 0;
}

int items_per_thread(const Rows &x) {
  int lanes = most_lanes(layout_count(&x.starts), lie_across(x));
  return x.starts.dtype != TYCHO_FLOAT64 && x.length > lanes * FEW && x.length <= lanes * MANY ? MANY : FEW;
}

Division divide(const Rows &x) {
  bool across = lie_across(x);
  int64_t rows = layout_count(&x.starts), threads = divide_up(x.length, items_per_thread(x));
  Division division(rows, power_of_two(threads, most_lanes(rows, across)), across);
  division.splits = static_cast<unsigned>(divide_up(threads, division.lanes));
  return division;
}

template <class T, int N>
tycho_status softmax(Queue queue, const SoftmaxTask &task, void *workspace) {
  const Layout layouts[] = {task.out.starts, task.x.starts};
  Indexer<2> rows(layouts);
  Division division = divide(task.x);
  auto *measures = static_cast<Measure<Wide<T>> *>(workspace);
  auto kernel = softmax_kernel<T, N, FEW>;
  if constexpr (sizeof(T) < 8) {
    if (items_per_thread(task.x) == MANY) kernel = softmax_kernel<T, N, MANY>;
  }
  auto run = [&](Phase phase, unsigned left_to_join) {
    Job job = {task.x.length / N, task.x.stride, task.out.stride, task.logarithm, phase, left_to_join};
    return launch(queue, division.blocks(), THREADS, kernel, rows, job, division, measures);
  };
  if (division.splits == 1) return run(Phase::WHOLE, 0);
  TRY(run(Phase::MEASURE, 0));
  // Every team joins the measures for itself, as long as that takes one for each lane.
  if (division.splits <= static_cast<unsigned>(division.lanes)) return run(Phase::WRITE, division.splits);
  Division joining(rows.count, power_of_two(division.splits / 8), false);
  TRY(launch(queue, joining.blocks(), THREADS, join_kernel<Wide<T>>, joining, division.splits, measures));
  return run(Phase::WRITE, 1);
}

}  // namespace

size_t cuda_softmax_workspace(const SoftmaxTask *task) {
  Division division = divide(task->x);
  size_t size = task->x.starts.dtype == TYCHO_FLOAT64 ? sizeof(Measure<double>) : sizeof(Measure<float>);
  return division.splits > 1 ? static_cast<size_t>(division.rows) * division.splits * size : 0;
}

tycho_status cuda_softmax(Queue queue, const SoftmaxTask *task, void *workspace, IndexFault *fault) {
  bool vectors = allows_vectors(task->x) && allows_vectors(task->out);
  return with_float(task->x.starts.dtype, [&](auto value) {
    using T = decltype(value);
    return (vectors ? softmax<T, VECTOR_BYTES / sizeof(T)> : softmax<T, 1>)(queue, *task, workspace);
  });
}
