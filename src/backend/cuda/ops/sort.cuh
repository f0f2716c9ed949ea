// What the sorts of short and of long rows share. Both sort pairs of a key and a position, and only keys of
// 32 and 64 bits are compiled.
#ifndef TYCHO_BACKEND_CUDA_SORT_CUH
#define TYCHO_BACKEND_CUDA_SORT_CUH

#include <array>

#include "backend/cuda/ops/indexer.cuh"
#include "backend/cuda/ops/order.cuh"

// One block can sort a row whose keys take this many bytes.
constexpr int SHORT_ROW_BYTES = 64 << 10;

inline bool has_short_rows(const SortTask &task) {
  return task.x.length <= SHORT_ROW_BYTES / (dtype_size(task.x.starts.dtype) == 8 ? 8 : 4);
}

// `origins` may be NULL. If not, it is a row-major matrix that gives the index to report for each element.
tycho_status sort_rows(Queue queue, const SortTask &task, const int64_t *origins, void *workspace);
tycho_status sort_short_rows(Queue queue, const SortTask &task, const int64_t *origins);

// The arrays of a task, as a kernel sees them.
template <class Key>
struct SortArrays {
  enum { VALUES, INDICES, X };
  Indexer<3> rows;
  int64_t steps[3];  // along a row, in bytes
  Order<Key> order;
  const int64_t *origins;
  unsigned length, kept;  // of the rows of `x`, and of the results
  int element_size;

  SortArrays(const SortTask &task, const int64_t *given_origins)
      : rows(std::array<Layout, 3>{task.values.starts, task.indices.starts, task.x.starts}.data()),
        order(task.x.starts.dtype, task.descending),
        origins(given_origins),
        length(task.x.length),
        kept(task.values.length),
        element_size(dtype_size(task.x.starts.dtype)) {
    steps[VALUES] = task.values.stride * element_size;
    steps[INDICES] = task.indices.stride * int64_t{sizeof(int64_t)};
    steps[X] = task.x.stride * element_size;
  }

  __device__ int size() const {
    return sizeof(Key) == 8 ? 8 : element_size == 4 ? 4 : element_size == 2 ? 2 : 1;
  }

  __device__ Key element(char *const (&at)[3], unsigned position) const {
    return high_bits_load(at[X] + position * steps[X], size()) >> Order<Key>::SHIFT;
  }

  __device__ bool wants_values() const {
    return rows.origins[VALUES];
  }

  __device__ bool wants_indices() const {
    return rows.origins[INDICES];
  }

  __device__ void write_value(char *const (&at)[3], unsigned rank, Key bits) const {
    high_bits_store(at[VALUES] + rank * steps[VALUES], size(),
                    uint64_t{order.canonical(bits)} << Order<Key>::SHIFT);
  }

  __device__ void write_index(char *const (&at)[3], int64_t row, unsigned rank, unsigned position) const {
    *reinterpret_cast<int64_t *>(at[INDICES] + rank * steps[INDICES]) =
        origins ? origins[row * length + position] : position;
  }
};

// Calls `body` with a key that is wide enough for the task.
template <class Body>
auto with_key(const SortTask &task, Body body) {
  return dtype_size(task.x.starts.dtype) == 8 ? body(uint64_t{}) : body(uint32_t{});
}

#endif
