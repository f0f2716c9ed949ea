// Scatters that no single atomic instruction can do: letting the last duplicate win, and adding elements of
// under 32 bits. The entries first meet in a table, which has a 64-bit slot for each target. A second kernel
// then applies the slots to `x`.
//
// If the entries are few beside `x`, the table is a hash table, so that the cost follows their number.
#include "backend/cuda/ops/along.cuh"
#include "backend/order.h"

namespace {

using Slot = unsigned long long;

// What a slot holds. Zero always means that there is nothing to do.
enum class Content {
  WINNER,            // the highest position + 1
  WINNER_AND_VALUE,  // the same above the bits of its value, which spares a random access
  FLOAT_SUM,         // a double
  INTEGER_SUM,
};

struct Table {
  Slot *slots;
  Slot *keys;  // the number of the slot's element + 1, or NULL if every element has its own slot
  uint64_t size;

  __device__ Slot *find(uint64_t element) const {
    if (!keys) return &slots[element];
    for (uint64_t at = target_hash(element);; at++) {  // the table is never more than half full
      Slot holder = atomicCAS(&keys[at & (size - 1)], Slot{0}, Slot{element + 1});
      if (!holder || holder == element + 1) return &slots[at & (size - 1)];
    }
  }
};

struct Enter {
  using Item = uint64_t;  // an element, in the high bits
  Table table;
  Content content;
  tycho_dtype dtype;
  int size;
  int64_t stride;  // between the numbers of a row's elements
  bool is_constant;
  uint64_t constant;

  __device__ Item load(const Addresses &at, uint64_t, bool) const {
    if (is_constant || content == Content::WINNER) return constant;
    return high_bits_load(at[VALUES], size);
  }

  __device__ double widen(Item item) const {
    auto code = static_cast<uint32_t>(item >> 48);
    if (dtype == TYCHO_BFLOAT16) return __uint_as_float(code << 16);
    if (dtype == TYCHO_FLOAT16) return minifloat_decode(code, 5, 10);
    return dtype == TYCHO_FLOAT8_E4M3 ? minifloat_decode(code >> 8, 4, 3) : minifloat_decode(code >> 8, 5, 2);
  }

  __device__ void store(const Addresses &at, uint64_t target, bool valid, Item item) const {
    if (!valid) return;
    Slot *slot = in_global_memory(table.find(reinterpret_cast<uintptr_t>(at[X]) + target * stride));
    Slot winner = reinterpret_cast<uintptr_t>(at[PLACE]) + 1;
    if (content == Content::FLOAT_SUM) {
      atomicAdd(reinterpret_cast<double *>(slot), widen(item));
    } else if (content == Content::INTEGER_SUM) {
      atomicAdd(slot, Slot{item >> (64 - 8 * size)});  // the sign does not matter to a sum that wraps
    } else {
      atomicMax(slot, content == Content::WINNER ? winner : winner << 32 | item >> 32);
    }
  }
};

struct Apply {
  Indexer<2> elements;  // of `x`, and the start of their row of the values
  Table table;
  Content content;
  tycho_dtype dtype;
  int size;
  int64_t values_step;

  __device__ void operator()(uint64_t element, Slot slot) const {
    char *at[2];
    elements.locate(at, element);
    if (content == Content::WINNER_AND_VALUE) return high_bits_store(at[0], size, slot << 32);
    if (content == Content::WINNER)
      return high_bits_store(at[0], size,
                             high_bits_load(at[1] + static_cast<int64_t>(slot - 1) * values_step, size));
    tycho_scalar sum = element_load(at[0], dtype);
    if (content == Content::FLOAT_SUM) {
      sum.as.f += double_from_bits(slot);
    } else {
      sum.as.u += slot;
    }
    element_store(at[0], dtype, sum);
  }
};

__global__ void __launch_bounds__(THREADS) apply_kernel(const __grid_constant__ Apply apply) {
  const Table &table = apply.table;
  for (uint64_t at = uint64_t{blockIdx.x} * THREADS + threadIdx.x; at < table.size;
       at += uint64_t{gridDim.x} * THREADS) {
    if (Slot slot = table.slots[at]) apply(table.keys ? table.keys[at] - 1 : at, slot);
  }
}

bool is_hashed(const AlongTask &task) {
  return task.x.length > 8 * task.index.length;
}

uint64_t slot_count(const AlongTask &task) {
  int64_t rows = layout_count(&task.x.starts);
  return is_hashed(task) ? target_slots(rows * task.index.length) : rows * task.x.length;
}

Content content_of(const AlongTask &task) {
  tycho_dtype dtype = task.x.starts.dtype;
  if (task.mode == ALONG_ADD) return dtype_is_float(dtype) ? Content::FLOAT_SUM : Content::INTEGER_SUM;
  return dtype_size(dtype) <= 4 && task.index.length <= UINT32_MAX ? Content::WINNER_AND_VALUE
                                                                   : Content::WINNER;
}

}  // namespace

size_t scatter_table_bytes(const AlongTask &task) {
  return slot_count(task) * sizeof(Slot) * (is_hashed(task) ? 2 : 1);
}

tycho_status scatter_through_table(Queue queue, const AlongTask &task, void *workspace, IndexFault *fault) {
  auto *slots = static_cast<Slot *>(workspace);
  Table table = {slots, is_hashed(task) ? slots + slot_count(task) : nullptr, slot_count(task)};
  Numbering numbering(task);

  tycho_dtype dtype = task.x.starts.dtype;
  int size = dtype_size(dtype);
  TRY(ON_DEVICE(
      queue.device, "clearing a table",
      cudaMemsetAsync(slots, 0, scatter_table_bytes(task), static_cast<cudaStream_t>(queue.native))));
  TRY(for_each_entry(queue, entries_of(task, numbering.starts, fault),
                     Enter{table, content_of(task), dtype, size, numbering.stride, !task.values.starts.data,
                           task.constant << (64 - 8 * size)}));
  return launch(
      queue, grid_size(divide_up(table.size, THREADS * ENTRIES)), THREADS, apply_kernel,
      Apply{Indexer<2>(numbering.elements), table, content_of(task), dtype, size, task.values.stride * size});
}
