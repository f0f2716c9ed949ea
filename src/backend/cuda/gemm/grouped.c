// linear_indexed for many rows: one kernel sorts the pairs by expert, and the tiled kernel multiplies the
// groups. With scales, the products of a row's choices are its partial sums.
#include "backend/cuda/gemm/kernel_name.h"
#include "backend/cuda/gemm/product.h"
#include "backend/cuda/gemm/tiled_launch.h"

enum { MOST_EXPERTS = 8192, SORTING_THREADS = 1024, ALIGNMENT = 256 };

// Offsets into the workspace, which starts with the number of groups.
typedef struct Grouping {
  int rows;        // the most of a group
  int64_t groups;  // the most that there can be
  size_t groups_at, pairs_at, partials_at, size;
} Grouping;

// An expert's rows should mostly fit one group, and fill it well.
static int choose_rows(int64_t average, tycho_dtype dtype, int fitting) {
  int rows = 16, most = dtype == TYCHO_FLOAT32 ? 64 : 128;
  while (rows < most && 2 * rows <= fitting && rows < average + average / 2) rows *= 2;
  return rows;
}

static size_t aligned(size_t bytes) {
  return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static Grouping plan_groups(const FusedProduct *product, int fitting_rows) {
  const LinearIndexedTask *task = &product->indexed;
  int64_t pairs = layout_count(&task->index), experts = task->weights.shape.dims[0];
  if (experts > pairs) experts = pairs;
  Grouping plan = {.rows = choose_rows(pairs / experts, product->dtype, fitting_rows),
                   .groups_at = ALIGNMENT};
  plan.groups = pairs / plan.rows + experts;
  plan.pairs_at = plan.groups_at + aligned((size_t)plan.groups * sizeof(RowGroup));
  plan.partials_at = plan.pairs_at + aligned((size_t)pairs * sizeof(SortedPair));
  plan.size =
      plan.partials_at + (task->scales.data ? partial_sums_size(product, task->index.shape.dims[1]) : 0);
  return plan;
}

bool grouped_serves(const FusedProduct *product) {
  const LinearIndexedTask *task = &product->indexed;
  return tiled_takes(product) && task->weights.shape.dims[0] <= MOST_EXPERTS &&
         layout_count(&task->index) * pieces_in(product->n, TILED_USUAL_LINES) <= INT32_MAX / 2;
}

// Every GPU has room for groups of 64 rows, and larger ones need no more workspace.
size_t grouped_workspace(const FusedProduct *product) {
  return plan_groups(product, 64).size;
}

tycho_status cuda_grouped(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining) {
  LinearIndexedTask task = product->indexed;
  Grouping plan = plan_groups(product, tiled_fitting_rows(product, queue.device));
  int64_t top = task.index.shape.dims[1], experts = task.weights.shape.dims[0];
  char *memory = workspace;
  DeviceFunction *sort = NULL;
  TiledLaunch launch;
  TRY(find_product_kernel(&sort, queue.device, "grouped_sort", "sort_pairs"));
  TiledCut cut = {TILED_USUAL_LINES, plan.rows, 1, ADD_IN_CLUSTER, 1, false};
  TRY(tiled_prepare(&launch, queue.device, product, cut,
                    task.scales.data ? (float *)(memory + plan.partials_at) : NULL, (int)top));
  launch.sums.stride = launch.sums.pitch;
  launch.sums.pitch *= top;
  launch.task.group_count = workspace;
  launch.task.groups = (RowGroup *)(memory + plan.groups_at);
  launch.task.pairs = (SortedPair *)(memory + plan.pairs_at);
  launch.task.expert_stride = task.weights.strides[0] * dtype_size(task.weights.dtype);
  launch.task.streams = plan.groups < 2 * experts;

  Chaining first = {chaining.link, cuda_has_chains(queue.device)};
  IndexFault *fault = product->fault;
  LaunchShape shape = {.blocks = 1,
                       .threads = SORTING_THREADS,
                       .shared = (unsigned)experts * sizeof(int),
                       .link = chaining.link};
  TRY(cuda_launch_function(queue, sort, &shape, (void *[]){&task, &launch.task, &fault, &first}));
  return tiled_launch(queue, &launch, product, plan.groups * pieces_in(product->n, TILED_USUAL_LINES),
                      (Chaining){first.followed ? LINK_OVERLAPS : LINK_NONE, chaining.followed});
}
