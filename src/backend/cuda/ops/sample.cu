// Drawing from logits. A short row takes one block, as does each of many rows. Otherwise many blocks first
// find the peak of each chunk, which is its maximum with its position. Then
//
//   with a small top_k, one block lists the logits as high as the k highest peaks, and draws among them;
//   with no temperature, that block takes the highest peak;
//   otherwise each pass over the row is a launch, with a block for each slice.
//
// If each row has its own top_k, both ways are launched, and each skips the rows of the other.
//
// Threads combine their results only by integer sums and maxima, so every way gives the same draw, in
// whatever order they run. A launch reads only those parts of the workspace that earlier launches finished.
#include <algorithm>
#include <cfloat>

#include "backend/cuda/ops/sample.cuh"

namespace {

constexpr int ROW_THREADS = WARP * WARP;  // of a block that has a row to itself
constexpr int SHORT_ROW = 4096;
constexpr int MANY_ROWS = 512;            // fill the GPU with a small block each
constexpr int MOST_CHUNKS = ROW_THREADS;  // so that each thread can hold a peak
constexpr int SMALL_K = 128;              // well below that, or the highest peaks would rule out little
constexpr int SHORTLIST = 8192;           // what fits in shared memory
constexpr int SLICE = 2048;
constexpr int MOST_PASSES = 2 * PASSES_PER_THRESHOLD;
constexpr int64_t BATCH_ROWS = 128;  // bounds the workspace

// The workspace of a long row, which carries its state from one launch to the next.
struct RowState {
  uint64_t peaks[MOST_CHUNKS];
  uint64_t histograms[MOST_PASSES][DIGITS];
  Progress before[MOST_PASSES];  // each pass
  uint64_t winner;
};

__host__ __device__ int row_length(const SampleTask &task) {
  return static_cast<int>(task.logits.shape.dims[1]);
}

__host__ __device__ bool is_small_k(int top_k) {
  return top_k > 0 && top_k <= SMALL_K;
}

// Whether the host knows that of every row.
__host__ __device__ bool is_all_greedy(const SampleTask &task) {
  return !task.temperature.each && task.temperature.all == 0;
}

// The same.
bool has_small_k(const SampleTask &task) {
  return !task.top_k.each && is_small_k(effective_top_k(&task, task.top_k.all));
}

// The most passes that a row can need.
int most_passes(const SampleTask &task) {
  bool may_have_k = task.top_k.each || effective_top_k(&task, task.top_k.all) > 0;
  return PASSES_PER_THRESHOLD * (may_have_k + (task.top_p.each || task.top_p.all < 1));
}

// The passes that a long row takes part in.
__device__ int own_passes(const Draw &draw) {
  return draw.is_greedy || is_small_k(draw.top_k) ? 0 : count_passes(draw);
}

// A shortlist spares a long row several passes, however many rows there are.
bool takes_whole_rows(const SampleTask &task) {
  return row_length(task) <= SHORT_ROW || (task.logits.shape.dims[0] >= MANY_ROWS && !has_small_k(task));
}

__device__ Choices whole_row(const SampleTask &task, int64_t row) {
  const Layout &logits = task.logits;
  return {
      {logits.data + row * logits.strides[0] * dtype_size(logits.dtype), logits.dtype}, 0, row_length(task)};
}

// A chunk or a slice.
__device__ Choices part_of(const Choices &row, int number, int length) {
  return {row.logits, number * length, min((number + 1) * length, row.end)};
}

__device__ void write_result(const SampleTask &task, int64_t row, uint64_t winner) {
  if (threadIdx.x == 0)
    *reinterpret_cast<int64_t *>(layout_address(&task.out, row)) = unpack_position(winner);
}

__global__ void __launch_bounds__(ROW_THREADS) row_kernel(const __grid_constant__ SampleTask task) {
  for (int64_t row = blockIdx.x; row < task.logits.shape.dims[0]; row += gridDim.x) {
    Choices all = whole_row(task, row);
    uint64_t winner = block_max(all.peak(threadIdx.x, blockDim.x));
    Draw draw = begin_draw(task, row, all.logits, winner);
    if (!draw.is_greedy) winner = draw_among(all, draw);
    write_result(task, row, winner);
  }
}

// The long rows that are in the workspace together, one for each blockIdx.y.
struct Batch {
  SampleTask task;
  RowState *states;
  int chunk_length, chunks;
  int64_t first_row;

  __device__ int64_t row() const {
    return first_row + blockIdx.y;
  }

  __device__ RowState &state() const {
    return states[blockIdx.y];
  }

  __device__ uint64_t peak_of(int chunk) const {
    return chunk < chunks ? state().peaks[chunk] : 0;
  }
};

// A warp takes a chunk. The first block also clears what later launches accumulate.
__global__ void __launch_bounds__(THREADS) peaks_kernel(const __grid_constant__ Batch batch) {
  static_assert(THREADS == DIGITS);
  RowState &state = batch.state();
  if (blockIdx.x == 0) {
    for (auto &histogram : state.histograms) histogram[threadIdx.x] = 0;
    if (threadIdx.x == 0) state.winner = 0;
  }
  int chunk = (blockIdx.x * THREADS + threadIdx.x) / WARP, lane = threadIdx.x % WARP;
  if (chunk >= batch.chunks) return;
  Choices all = whole_row(batch.task, batch.row());
  uint64_t peak = warp_max(part_of(all, chunk, batch.chunk_length).peak(lane, WARP));
  if (lane == 0) state.peaks[chunk] = peak;
}

// A key that k of the threads' keys reach, and unless they tie not many more. The whole block calls it.
__device__ uint32_t find_cutoff(uint32_t key, int k) {
  uint32_t cutoff = 0;
#pragma unroll 1
  for (uint32_t bit = 1U << 31; bit; bit >>= 1) {
    int reaching = __syncthreads_count(key >= (cutoff | bit));
    if (reaching < k) continue;
    cutoff |= bit;
    if (reaching <= k + k / 4) break;
  }
  return cutoff;
}

// What threads append in any order. It counts the entries that it has no room for too.
template <int ROOM>
struct List {
  int count, entries[ROOM];

  __device__ void append(int entry) {
    int place = atomicAdd(&count, 1);
    if (place < ROOM) entries[place] = entry;
  }
};

// The finite logits that reach a cutoff which k peaks reach, and so all that top_k keeps; or the whole row,
// if those are too many. The whole block calls it, each thread with the peak of its chunk.
__device__ Choices shortlist(const Batch &batch, const Choices &all, uint64_t peak, int k) {
  __shared__ List<MOST_CHUNKS> chunks;
  __shared__ List<SHORTLIST> positions;
  if (threadIdx.x == 0) chunks.count = positions.count = 0;
  uint32_t key = unpack_key(peak), cutoff = max(find_cutoff(key, k), logit_key(-FLT_MAX));
  if (key >= cutoff) chunks.append(threadIdx.x);
  __syncthreads();
  for (int i = threadIdx.x / WARP; i < chunks.count; i += ROW_THREADS / WARP) {
    Choices chunk = part_of(all, chunks.entries[i], batch.chunk_length);
    chunk.for_each(threadIdx.x % WARP, WARP, [&](float logit, int position) {
      if (logit_key(logit) >= cutoff) positions.append(position);
    });
  }
  __syncthreads();
  return positions.count <= SHORTLIST ? Choices{all.logits, 0, positions.count, positions.entries} : all;
}

__global__ void __launch_bounds__(ROW_THREADS) shortlist_kernel(const __grid_constant__ Batch batch) {
  Choices all = whole_row(batch.task, batch.row());
  uint64_t peak = batch.peak_of(threadIdx.x), winner = block_max(peak);
  Draw draw = begin_draw(batch.task, batch.row(), all.logits, winner);
  if (!is_small_k(draw.top_k) && !is_all_greedy(batch.task)) return;
  if (!draw.is_greedy) winner = draw_among(shortlist(batch, all, peak, draw.top_k), draw);
  write_result(batch.task, batch.row(), winner);
}

// The progress before a pass. Every block works it out, which spares a launch between the passes.
__device__ Progress resume(const Batch &batch, const Logits &logits, int pass) {
  const RowState &state = batch.state();
  if (pass > 0) {
    const Progress &before = state.before[pass - 1];
    return pass <= own_passes(before.draw) ? advance(before, state.histograms[pass - 1]) : before;
  }
  uint64_t peak = 0;
#pragma unroll
  for (int first = 0; first < MOST_CHUNKS; first += THREADS)
    peak = max(peak, batch.peak_of(first + threadIdx.x));
  return begin_progress(begin_draw(batch.task, batch.row(), logits, block_max(peak)));
}

__global__ void __launch_bounds__(THREADS) histogram_kernel(const __grid_constant__ Batch batch, int pass) {
  RowState &state = batch.state();
  Choices slice = part_of(whole_row(batch.task, batch.row()), blockIdx.x, SLICE);
  Progress progress = resume(batch, slice.logits, pass);
  if (blockIdx.x == 0 && threadIdx.x == 0) state.before[pass] = progress;
  if (pass >= own_passes(progress.draw)) return;
  uint64_t weight = build_histogram(slice, progress)[threadIdx.x];
  if (weight) atomicAdd(reinterpret_cast<unsigned long long *>(&state.histograms[pass][threadIdx.x]), weight);
}

__global__ void __launch_bounds__(THREADS) draw_kernel(const __grid_constant__ Batch batch, int passes) {
  Choices slice = part_of(whole_row(batch.task, batch.row()), blockIdx.x, SLICE);
  Draw draw = resume(batch, slice.logits, passes).draw;
  if (is_small_k(draw.top_k)) return;
  uint64_t best = draw.is_greedy ? block_max(slice.peak(threadIdx.x, THREADS)) : find_winner(slice, draw);
  if (threadIdx.x == 0) atomicMax(reinterpret_cast<unsigned long long *>(&batch.state().winner), best);
}

__global__ void result_kernel(const __grid_constant__ Batch batch) {
  write_result(batch.task, batch.row(), batch.state().winner);
}

tycho_status sample_batch(Queue queue, const Batch &batch, unsigned rows) {
  const SampleTask &task = batch.task;
  dim3 by_chunks(divide_up(batch.chunks, THREADS / WARP), rows);
  dim3 by_slices(divide_up(row_length(task), SLICE), rows), by_rows(1, rows);
  TRY(launch(queue, by_chunks, THREADS, peaks_kernel, batch));
  if (!has_small_k(task) && !is_all_greedy(task)) {
    int passes = most_passes(task);
    for (int pass = 0; pass < passes; pass++)
      TRY(launch(queue, by_slices, THREADS, histogram_kernel, batch, pass));
    TRY(launch(queue, by_slices, THREADS, draw_kernel, batch, passes));
    TRY(launch(queue, by_rows, 1, result_kernel, batch));
    if (!task.top_k.each) return TYCHO_OK;
  }
  return launch(queue, by_rows, ROW_THREADS, shortlist_kernel, batch);
}

tycho_status sample(Queue queue, const SampleTask &task, RowState *states) {
  int64_t rows = task.logits.shape.dims[0];
  int length = row_length(task);
  if (takes_whole_rows(task))
    return launch(queue, grid_size(rows), rows < MANY_ROWS ? ROW_THREADS : THREADS, row_kernel, task);
  int chunk_length = divide_up(length, MOST_CHUNKS * WARP) * WARP, chunks = divide_up(length, chunk_length);
  for (int64_t first = 0; first < rows; first += BATCH_ROWS) {
    Batch batch = {task, states, chunk_length, chunks, first};
    TRY(sample_batch(queue, batch, std::min(rows - first, BATCH_ROWS)));
  }
  return TYCHO_OK;
}

}  // namespace

size_t cuda_sample_workspace(const SampleTask *task) {
  if (takes_whole_rows(*task)) return 0;
  return std::min(task->logits.shape.dims[0], BATCH_ROWS) * sizeof(RowState);
}

tycho_status cuda_sample(Queue queue, const SampleTask *task, void *workspace, IndexFault *fault) {
  return sample(queue, *task, static_cast<RowState *>(workspace));
}
