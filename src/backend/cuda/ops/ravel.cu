// Several index arrays into one.
#include "backend/cuda/ops/targets.cuh"

namespace {

// For up to N indices.
template <int N>
struct Ravel {
  int count;
  int64_t origin, lengths[N], steps[N];
  tycho_dtype dtypes[1 + N];
  RavelAction action;
  IndexFault *fault;

  __device__ int64_t position(char *const (&at)[1 + N]) const {
    int64_t result = origin;
#pragma unroll
    for (int k = 0; k < N; k++) {
      if (k < count) result = ravel_entry(result, at[1 + k], dtypes[1 + k], lengths[k], steps[k], fault);
    }
    return result;
  }

  __device__ void operator()(char *const (&at)[1 + N], int64_t) const {
    ravel_apply(action, at[0], dtypes[0], position(at));
  }
};

constexpr int PUT_BLOCKS = 16, PUT_THREADS = 1024;
static_assert(PUT_THREADS * ENTRIES == MOST_RAVEL_PUTS);

using Slot = unsigned long long;  // a position + 1, above the number of the last value that goes there

// Every block reads all the entries, and finds the winners among its share of the positions in a hash table,
// which is at most half full.
__global__ void __launch_bounds__(PUT_THREADS)
    put_kernel(const __grid_constant__ Targets targets, const __grid_constant__ Indexer<1> values,
               RavelAction action, unsigned mask) {
  extern __shared__ Slot slots[];
#pragma unroll 1
  for (unsigned i = threadIdx.x; i <= mask; i += PUT_THREADS) slots[i] = 0;
  char *at[ENTRIES];
  unsigned positions[ENTRIES] = {}, places[ENTRIES] = {}, skipped = ~0U;
  locate_batch<PUT_THREADS>(at, values, threadIdx.x);
  for (char *address : at) asm volatile("prefetch.L1 [%0];" ::"l"(address));
  if (threadIdx.x < values.count) skipped = find_elements<PUT_THREADS>(positions, targets, threadIdx.x);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) {
    skipped |= (positions[i] % PUT_BLOCKS != blockIdx.x) << i;
    if (skipped >> i & 1) continue;
    Slot key = Slot{positions[i]} + 1, own = key << RAVEL_PUT_BITS | (threadIdx.x + i * PUT_THREADS), holder;
    places[i] = target_hash(key) & mask;
    while ((holder = atomicCAS(&slots[places[i]], Slot{0}, own)) && holder >> RAVEL_PUT_BITS != key)
      places[i] = (places[i] + 1) & mask;
    if (holder && holder < own) atomicMax(&slots[places[i]], own);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) {
    if (!(skipped >> i & 1) && slots[places[i]] % MOST_RAVEL_PUTS == threadIdx.x + i * PUT_THREADS)
      high_bits_store(action.elements + positions[i] * action.step, action.size,
                      high_bits_load(at[i], action.size));
  }
}

tycho_status put_few(Queue queue, const RavelTask &task, IndexFault *fault) {
  auto slots = static_cast<unsigned>(target_slots(layout_count(task.layouts)));
  LaunchShape shape = {PUT_BLOCKS, PUT_THREADS, static_cast<unsigned>(slots * sizeof(Slot)), LINK_NEVER,
                       false};
  return launch(queue, shape, put_kernel, targets_of(task, fault), indexer_of(task.layouts[0]), task.action,
                slots - 1);
}

template <int N>
tycho_status ravel(Queue queue, const RavelTask &task, IndexFault *fault) {
  Ravel<N> visitor = {task.count, task.origin, {}, {}, {}, task.action, fault};
  Layout layouts[1 + N];
  for (int k = 0; k <= N; k++) {
    layouts[k] = task.layouts[k <= task.count ? k : 0];
    visitor.dtypes[k] = layouts[k].dtype;
  }
  memcpy(visitor.lengths, task.lengths, sizeof visitor.lengths);
  memcpy(visitor.steps, task.steps, sizeof visitor.steps);
  return visit(queue, layouts, 1, visitor);
}

bool needs_buckets(const RavelTask &task) {
  return task.may_collide && layout_count(task.layouts) > MOST_RAVEL_PUTS;
}

}  // namespace

bool cuda_ravel_puts(const RavelTask *task) {
  return !task->may_collide || (has_targets(*task) && (!needs_buckets(*task) || ravel_suits_buckets(*task)));
}

size_t cuda_ravel_workspace(const RavelTask *task) {
  return needs_buckets(*task) ? ravel_buckets_bytes(*task) : 0;
}

tycho_status cuda_ravel(Queue queue, const RavelTask *task, void *workspace, IndexFault *fault) {
  if (needs_buckets(*task)) return ravel_through_buckets(queue, *task, workspace, fault);
  if (task->may_collide) return put_few(queue, *task, fault);
  return task->count <= 2 ? ravel<2>(queue, *task, fault) : ravel<TYCHO_MAX_RANK>(queue, *task, fault);
}
