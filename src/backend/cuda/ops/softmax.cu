// Chooses the kernels of softmax and log_softmax.
#include "backend/cuda/ops/softmax.cuh"

#include <algorithm>

using namespace softmax;

namespace {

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

constexpr const char *HEADER = "backend/cuda/ops/softmax.cuh";

bool needs_cluster(const SoftmaxTask &task) {
  return task.x.length > MANY * THREADS && task.x.stride == 1 && task.out.stride == 1 &&
         task.x.starts.dtype != TYCHO_FLOAT64;
}

template <class T, int N>
tycho_status normalize(Queue queue, const SoftmaxTask &task, void *workspace, const Producer *producer) {
  tycho_dtype dtype = task.x.starts.dtype;
  int64_t rows = layout_count(&task.x.starts);
  if (int items = needs_cluster(task) ? items_in_cluster(queue.device, task.x.length) : 0) {
    const Layout layouts[] = {task.out.starts, task.x.starts};
    return launch_generated(queue, producer, {HEADER, "softmax::cluster_kernel", CONSUMED_PACK, items, N},
                            dtype, cluster_for_each_row(rows, task.x.length, items), Indexer<2>(layouts),
                            Job{task.x.length / N, 1, 1, task.logarithm});
  }
  Division division = divide(task.x);
  auto *measures = static_cast<Measure<Wide<T>> *>(workspace);
  int items = items_per_thread(task.x);
  auto kernel = softmax_kernel<Vector<T, N>, FEW>;
  if constexpr (sizeof(T) < 8) {
    if (items == MANY) kernel = softmax_kernel<Vector<T, N>, MANY>;
  }
  // A generated kernel holds few more than it needs. Padding adds only zeros, so the sums stay the same.
  constexpr int STEP = std::max(N, 4);
  if (division.splits == 1) items = static_cast<int>(divide_up(task.x.length, division.lanes * STEP)) * STEP;
  ProgramKernel generated = {HEADER, "softmax::softmax_kernel", CONSUMED_PACK, items, N};
  auto run = [&](Phase phase, unsigned left_to_join) {
    const Rows &x = producer && phase == Phase::WRITE ? task.out : task.x;
    const Layout layouts[] = {task.out.starts, x.starts};
    Job job = {x.length / N, x.stride, task.out.stride, task.logarithm, phase, left_to_join};
    if (items > FEW && items <= MANY * 3 / 4 && is_worth_compiling(rows * x.length)) {
      return launch_generated(queue, producer, generated, dtype, {division.blocks(), THREADS},
                              Indexer<2>(layouts), job, division, measures);
    }
    return launch_from(queue, phase == Phase::WRITE ? nullptr : producer, generated, division.blocks(),
                       kernel, Indexer<2>(layouts), job, division, measures);
  };
  if (division.splits == 1) return run(Phase::WHOLE, 0);
  TRY(run(Phase::MEASURE, 0));
  // Every team joins the measures for itself, as long as that takes one for each lane.
  if (division.splits <= static_cast<unsigned>(division.lanes)) return run(Phase::WRITE, division.splits);
  Division joining(division.rows, power_of_two(division.splits / 8), false);
  TRY(launch(queue, joining.blocks(), THREADS, join_kernel<Wide<T>>, joining, division.splits, measures));
  return run(Phase::WRITE, 1);
}

}  // namespace

size_t cuda_softmax_workspace(const SoftmaxTask *task) {
  Division division = divide(task->x);
  size_t size = task->x.starts.dtype == TYCHO_FLOAT64 ? sizeof(Measure<double>) : sizeof(Measure<float>);
  return division.splits > 1 ? static_cast<size_t>(division.rows) * division.splits * size : 0;
}

tycho_status cuda_softmax_from(Queue queue, const SoftmaxTask *task, void *workspace,
                               const Producer *producer) {
  bool vectors = allows_vectors(task->x) && allows_vectors(task->out);
  return with_float(task->x.starts.dtype, [&](auto value) {
    using T = decltype(value);
    return (vectors ? normalize<T, VECTOR_BYTES / sizeof(T)> : normalize<T, 1>)(queue, *task, workspace,
                                                                                producer);
  });
}

tycho_status cuda_softmax(Queue queue, const SoftmaxTask *task, void *workspace, IndexFault *fault) {
  return cuda_softmax_from(queue, task, workspace, nullptr);
}
