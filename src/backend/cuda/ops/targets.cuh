// Finding the number of the element to which each entry of a scatter goes, from one index or several, in 32
// bits. A thread takes a batch of ENTRIES positions that lie a block's WIDTH apart, and has their loads in
// flight together.
#ifndef TYCHO_BACKEND_CUDA_TARGETS_CUH
#define TYCHO_BACKEND_CUDA_TARGETS_CUH

#include <algorithm>

#include "backend/cuda/ops/along.cuh"

constexpr int MOST_TERMS = 4;

// One index, which adds `step` to the element's number for each of its own steps.
struct Term {
  Indexer<1> entries;
  IndexReader index;
  unsigned step;
};

struct Targets {
  Indexer<1> starts;  // no address, but the number to which the terms are added
  int term_count;
  Term terms[MOST_TERMS];
};

// With the fewest axes that the array needs by itself.
inline Indexer<1> indexer_of(Layout layout) {
  layouts_coalesce(&layout, 1);
  return Indexer<1>(&layout);
}

// How many elements the task's positions count through.
inline int64_t raveled_length(const RavelTask &task) {
  int64_t last = task.origin;
  for (int k = 0; k < task.count; k++) last += std::max<int64_t>(0, (task.lengths[k] - 1) * task.steps[k]);
  return last + 1;
}

inline bool has_targets(const RavelTask &task) {
  for (int k = 1; k <= task.count; k++) {
    if (task.layouts[k].dtype != TYCHO_INT32 && task.layouts[k].dtype != TYCHO_INT64) return false;
  }
  return task.count <= MOST_TERMS && raveled_length(task) <= UINT32_MAX;
}

inline Targets targets_of(const RavelTask &task, IndexFault *fault) {
  Targets targets = {
      indexer_of({reinterpret_cast<char *>(task.origin), TYCHO_UINT8, task.layouts->shape, {}}), task.count};
  for (int k = 0; k < task.count; k++) {
    const Layout &index = task.layouts[1 + k];
    targets.terms[k] = {
        indexer_of(index), {index.dtype, task.lengths[k], true, fault}, static_cast<unsigned>(task.steps[k])};
  }
  return targets;
}

// Positions past the end repeat the last. An Address is a pointer to char, or the unsigned number of an
// element.
template <int WIDTH, class Address>
__device__ void locate_batch(Address *at, const Indexer<1> &indexer, unsigned first) {
  using Step = std::conditional_t<std::is_same_v<Address, unsigned>, unsigned, int64_t>;
  Address origin;
  memcpy(&origin, indexer.origins, sizeof origin);
  unsigned rest[ENTRIES];
  int last = indexer.rank - 1;
#pragma unroll
  for (int i = 0; i < ENTRIES; i++)
    rest[i] = min(first + i * WIDTH, static_cast<unsigned>(indexer.count) - 1);
  if (last == 0) {
#pragma unroll
    for (int i = 0; i < ENTRIES; i++) at[i] = origin + rest[i] * static_cast<Step>(indexer.axes[0].steps[0]);
    return;
  }
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) at[i] = origin;
#pragma unroll 1
  for (int back = 0; back < last; back++) {
    const auto axis = indexer.axes[back];
#pragma unroll
    for (int i = 0; i < ENTRIES; i++) at[i] += axis.peel(rest[i]) * static_cast<Step>(axis.steps[0]);
  }
  auto step = static_cast<Step>(indexer.axes[last].steps[0]);
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) at[i] += rest[i] * step;
}

template <class T, class Wider>
__device__ void load_batch(Wider *loaded, char *const (&at)[ENTRIES]) {
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) loaded[i] = *in_global_memory(reinterpret_cast<const T *>(at[i]));
}

// Returns a bit for each entry that is out of range.
template <int WIDTH>
__device__ unsigned add_term(unsigned *elements, const Term &term, unsigned first) {
  char *at[ENTRIES];
  uint64_t entries[ENTRIES], outside = 0;
  locate_batch<WIDTH>(at, term.entries, first);
  if (term.index.dtype == TYCHO_INT32) {
    load_batch<int32_t>(entries, at);
  } else {
    load_batch<int64_t>(entries, at);
  }
  bool are_plain = true;
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) {
    are_plain &= term.index.allows(entries[i]);
    elements[i] += static_cast<unsigned>(entries[i]) * term.step;
  }
  if (are_plain) return 0;
  unsigned skipped = 0;
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) {
    uint64_t target = wrap_entry(entries[i], term.index.wrap);
    elements[i] += static_cast<unsigned>(target - entries[i]) * term.step;
    skipped |= !term.index.allows(target) << i;
    outside = term.index.allows(target) ? outside : target;
  }
  if (skipped) term.index.report(outside);
  return skipped;
}

// Finds the numbers of a batch's elements, and returns a bit for each that is skipped.
template <int WIDTH>
__device__ unsigned find_elements(unsigned *elements, const Targets &targets, unsigned first) {
  unsigned skipped = 0;
  locate_batch<WIDTH>(elements, targets.starts, first);
#pragma unroll
  for (int i = 0; i < ENTRIES; i++) {
    skipped |= (first + i * WIDTH >= static_cast<unsigned>(targets.starts.count)) << i;
  }
#pragma unroll 1
  for (int k = 0; k < targets.term_count; k++) skipped |= add_term<WIDTH>(elements, targets.terms[k], first);
  return skipped;
}

#endif
