// Sorting long rows, with CUB's device-wide radix sort.
//
// A batch of rows is sorted as one list of pairs: a key, and a label that has the row above the position. A
// second stable sort, on the labels' row bits alone, then separates the rows again. Unlike a segmented sort,
// which gives each row one block, this fills the GPU with any number of rows.
#define CCCL_DISABLE_NVTX
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "backend/cuda/ops/sort.cuh"

namespace {

constexpr int64_t BATCH_ELEMENTS = 1 << 25;
constexpr int64_t FILLS_THE_GPU = 1 << 23;  // such a row is a batch of its own, which spares the second sort
constexpr int ITEMS = 4, TILE = THREADS * ITEMS;

int bits_to_count(int64_t count) {
  return count > 1 ? 64 - __builtin_clzll(count - 1) : 0;
}

int64_t rows_per_batch(const SortTask &task) {
  if (task.x.length >= FILLS_THE_GPU) return 1;
  return std::min(layout_count(&task.x.starts), BATCH_ELEMENTS / task.x.length);
}

// The workspace holds two buffers of keys, two of labels, and CUB's own storage.
struct Sizes {
  size_t keys, labels, library;

  // Asking CUB would need the device, so its share is an upper bound. It takes 1 KiB for each tile of some
  // thousand pairs, and fails cleanly if it gets too little.
  Sizes(const SortTask &task, size_t key_size) {
    size_t pairs = divide_up(rows_per_batch(task) * task.x.length, 256) * 256;
    keys = pairs * key_size;
    labels = pairs * sizeof(uint32_t);
    library = pairs + (256 << 10);
  }
};

struct Batch {
  int64_t first_row;
  unsigned rows, tiles;  // each row has that many tiles
  int position_bits;
  bool labelled;  // if not, it is one row whose values all follow from their keys

  // Keys without labels are sorted as signed integers, which sort_directly has compiled anyway.
  template <class Key>
  __device__ Key with_sign(Key key) const {
    return labelled ? key : key ^ Order<Key>::TOP;
  }
};

template <class Key>
__global__ void __launch_bounds__(THREADS)
    label_kernel(const __grid_constant__ SortArrays<Key> arrays, Batch batch, Key *keys, uint32_t *labels) {
  unsigned row = blockIdx.x / batch.tiles, first = blockIdx.x % batch.tiles * TILE + threadIdx.x;
  char *at[3];
  arrays.rows.locate(at, batch.first_row + row);
  Key bits[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; i++) bits[i] = arrays.element(at, min(first + i * THREADS, arrays.length - 1));
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    unsigned position = first + i * THREADS;
    if (position >= arrays.length) break;
    keys[row * arrays.length + position] = batch.with_sign(arrays.order(bits[i]));
    if (labels) labels[row * arrays.length + position] = row << batch.position_bits | position;
  }
}

// A value follows from its key, where there are keys. That spares a random access.
template <class Key>
__global__ void __launch_bounds__(THREADS)
    write_kernel(const __grid_constant__ SortArrays<Key> arrays, Batch batch, const Key *keys,
                 const uint32_t *labels) {
  unsigned row = blockIdx.x / batch.tiles, first = blockIdx.x % batch.tiles * TILE + threadIdx.x;
  char *at[3];
  arrays.rows.locate(at, batch.first_row + row);
  bool decodes = keys && arrays.wants_values();
  Key sorted[ITEMS];
  unsigned positions[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    unsigned slot = row * arrays.length + min(first + i * THREADS, arrays.kept - 1);
    sorted[i] = decodes ? batch.with_sign(keys[slot]) : arrays.order.zero;
    positions[i] = labels ? labels[slot] & ((1U << batch.position_bits) - 1) : 0;
  }
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    bool reads = labels && arrays.wants_values() && arrays.order.is_shared(sorted[i]);
    sorted[i] = reads ? arrays.element(at, positions[i]) : arrays.order.element(sorted[i]);
  }
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    unsigned rank = first + i * THREADS;
    if (rank >= arrays.kept) break;
    if (arrays.wants_values()) arrays.write_value(at, rank, sorted[i]);
    if (arrays.wants_indices()) arrays.write_index(at, batch.first_row + row, rank, positions[i]);
  }
}

template <class T>
cub::DoubleBuffer<T> double_buffer(void *first, void *second) {
  return {static_cast<T *>(first), static_cast<T *>(second)};
}

template <class Key>
struct Pairs {
  cub::DoubleBuffer<Key> keys;
  cub::DoubleBuffer<uint32_t> values;
  char *storage;
  size_t storage_size;

  tycho_status sort(Queue queue, uint32_t count, int begin_bit, int end_bit) {
    return ON_DEVICE(queue.device, "sorting",
                     cub::DeviceRadixSort::SortPairs(storage, storage_size, keys, values, count, begin_bit,
                                                     end_bit, static_cast<cudaStream_t>(queue.native)));
  }

  tycho_status sort_keys(Queue queue, uint32_t count, int begin_bit, int end_bit) {
    using Signed = std::make_signed_t<Key>;
    auto buffers = double_buffer<Signed>(keys.Current(), keys.Alternate());
    TRY(ON_DEVICE(queue.device, "sorting",
                  cub::DeviceRadixSort::SortKeys(storage, storage_size, buffers, count, begin_bit, end_bit,
                                                 static_cast<cudaStream_t>(queue.native))));
    keys.selector ^= buffers.selector;
    return TYCHO_OK;
  }
};

template <class Key>
tycho_status sort_batch(Queue queue, const SortArrays<Key> &arrays, Batch batch, Pairs<Key> pairs) {
  constexpr int KEY_BITS = 8 * sizeof(Key);
  uint32_t count = batch.rows * arrays.length;
  batch.tiles = divide_up(arrays.length, TILE);
  TRY(launch(queue, batch.rows * batch.tiles, THREADS, label_kernel<Key>, arrays, batch, pairs.keys.Current(),
             batch.labelled ? pairs.values.Current() : nullptr));
  int lowest_bit = KEY_BITS - 8 * arrays.element_size;
  TRY(batch.labelled ? pairs.sort(queue, count, lowest_bit, KEY_BITS)
                     : pairs.sort_keys(queue, count, lowest_bit, KEY_BITS));
  const Key *keys = pairs.keys.Current();
  const uint32_t *labels = batch.labelled ? pairs.values.Current() : nullptr;
  if (batch.rows > 1) {
    // Keys of 32 bits travel with their labels. Wider ones are given up, to save compiling a third sort.
    Pairs<uint32_t> by_row = {pairs.values,
                              double_buffer<uint32_t>(pairs.keys.Current(), pairs.keys.Alternate()),
                              pairs.storage, pairs.storage_size};
    TRY(by_row.sort(queue, count, batch.position_bits, batch.position_bits + bits_to_count(batch.rows)));
    labels = by_row.keys.Current();
    keys = KEY_BITS == 32 ? reinterpret_cast<const Key *>(by_row.values.Current()) : nullptr;
  }
  batch.tiles = divide_up(arrays.kept, TILE);
  return launch(queue, batch.rows * batch.tiles, THREADS, write_kernel<Key>, arrays, batch, keys, labels);
}

// Whether CUB can sort the task's array itself, into the result.
bool sorts_directly(const SortTask &task) {
  const Rows &x = task.x, &values = task.values;
  tycho_dtype dtype = x.starts.dtype;
  int64_t size = dtype_size(dtype);
  return (is_signed_integer(dtype) || dtype_is_float(dtype)) && size >= 4 && !task.descending &&
         !task.indices.starts.data && layout_count(&x.starts) == 1 && x.stride == 1 && values.stride == 1 &&
         values.length == x.length && llabs(values.starts.data - x.starts.data) >= x.length * size;
}

// CUB leaves NaNs their payloads, and puts those with a sign first. If there are any, one kernel makes a
// corrected copy and the next brings it back.
template <class Key>
struct NanRepair {
  Order<Key> order;
  Key *sorted, *copy;
  bool *is_needed;
  unsigned length;
};

template <class Key>
__global__ void __launch_bounds__(THREADS) move_nans_kernel(const NanRepair<Key> repair) {
  const auto &[order, sorted, copy, is_needed, length] = repair;
  bool has_nans = order.is_special(sorted[0]) || order.is_special(sorted[length - 1]);
  unsigned first = blockIdx.x * THREADS + threadIdx.x, leading = 0;
  if (first == 0) *is_needed = has_nans;
  if (!has_nans) return;
  for (unsigned step = 1U << 30; step; step /= 2) {
    if (leading + step <= length && sorted[leading + step - 1] > (order.sign | order.largest))
      leading += step;
  }
  for (unsigned i = first; i < length; i += gridDim.x * THREADS)
    copy[i] = i < length - leading ? order.canonical(sorted[leading + i]) : order.special_canonical;
}

template <class Key>
__global__ void __launch_bounds__(THREADS) bring_back_kernel(const NanRepair<Key> repair) {
  if (!*repair.is_needed) return;
  for (unsigned i = blockIdx.x * THREADS + threadIdx.x; i < repair.length; i += gridDim.x * THREADS)
    repair.sorted[i] = repair.copy[i];
}

template <class Key>
tycho_status sort_directly(Queue queue, const SortTask &task, char *workspace) {
  constexpr unsigned BLOCKS = 1024;
  auto length = static_cast<uint32_t>(task.x.length);
  auto sort_as = [&](auto element) {
    using T = decltype(element);
    size_t workspace_size = cuda_sort_workspace(&task);
    return ON_DEVICE(queue.device, "sorting",
                     cub::DeviceRadixSort::SortKeys(workspace, workspace_size,
                                                    reinterpret_cast<const T *>(task.x.starts.data),
                                                    reinterpret_cast<T *>(task.values.starts.data), length, 0,
                                                    8 * sizeof(T), static_cast<cudaStream_t>(queue.native)));
  };
  tycho_dtype dtype = task.x.starts.dtype;
  if (!dtype_is_float(dtype)) return sort_as(std::make_signed_t<Key>{});
  TRY(sort_as(std::conditional_t<sizeof(Key) == 8, double, float>{}));
  auto *copy = reinterpret_cast<Key *>(workspace);
  NanRepair<Key> repair = {Order<Key>(dtype, false), reinterpret_cast<Key *>(task.values.starts.data), copy,
                           reinterpret_cast<bool *>(copy + length), length};
  TRY(launch(queue, BLOCKS, THREADS, move_nans_kernel<Key>, repair));
  return launch(queue, BLOCKS, THREADS, bring_back_kernel<Key>, repair);
}

template <class Key>
tycho_status sort_long_rows(Queue queue, const SortTask &task, const int64_t *origins, char *workspace) {
  if (sorts_directly(task)) return sort_directly<Key>(queue, task, workspace);
  SortArrays<Key> arrays(task, origins);
  Sizes sizes(task, sizeof(Key));
  char *labels = workspace + 2 * sizes.keys;
  Pairs<Key> pairs = {double_buffer<Key>(workspace, workspace + sizes.keys),
                      double_buffer<uint32_t>(labels, labels + sizes.labels), labels + 2 * sizes.labels,
                      sizes.library};
  bool needs_positions =
      task.indices.starts.data || (dtype_is_float(task.x.starts.dtype) && !task.may_drop_signs);
  for (int64_t first = 0, most = rows_per_batch(task); first < arrays.rows.count; first += most) {
    auto rows = static_cast<unsigned>(std::min(most, arrays.rows.count - first));
    TRY(sort_batch(queue, arrays, {first, rows, 0, bits_to_count(task.x.length), rows > 1 || needs_positions},
                   pairs));
  }
  return TYCHO_OK;
}

}  // namespace

tycho_status sort_rows(Queue queue, const SortTask &task, const int64_t *origins, void *workspace) {
  if (has_short_rows(task)) return sort_short_rows(queue, task, origins);
  return with_key(task, [&](auto key) {
    return sort_long_rows<decltype(key)>(queue, task, origins, static_cast<char *>(workspace));
  });
}

size_t cuda_sort_workspace(const SortTask *task) {
  if (has_short_rows(*task)) return 0;
  Sizes sizes(*task, with_key(*task, [](auto key) { return sizeof key; }));
  return 2 * (sizes.keys + sizes.labels) + sizes.library;
}

tycho_status cuda_sort(Queue queue, const SortTask *task, void *workspace, IndexFault *) {
  return sort_rows(queue, *task, nullptr, workspace);
}
