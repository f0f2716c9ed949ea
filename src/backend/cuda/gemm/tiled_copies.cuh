// Filling the stages of the tiled kernel with cp.async: before Hopper, and for rows that must be gathered.
#ifndef TYCHO_BACKEND_CUDA_TILED_COPIES_CUH
#define TYCHO_BACKEND_CUDA_TILED_COPIES_CUH

#include "backend/cuda/gemm/tiled_items.cuh"
#include "backend/cuda/runtime/chain.cuh"

// A thread copies one vector of every 32nd or 64th line. Of the narrow planes two threads share a line.
template <class Tile>
class CopyLoader {
 public:
  using Slot = StageSlot<Tile>;
  static constexpr int PRODUCERS = 0;

  struct Maps {};

  __device__ CopyLoader(const TiledProduct &task, const Maps &, WorkItems<Tile> items, char *memory)
      : task(task),
        cursor{items},
        stages(shared_address(memory) + TILED_BARRIER_BYTES),
        swizzle(kept(swizzled<CODE_BYTES>(threadIdx.x / CODE_VECTORS, own_byte(CODE_VECTORS)))) {
    locate();
  }

  // Fills every stage, and waits for the chain. A burst would delay the small loads of the kernels that still
  // run, so until then it fetches one stage at a time.
  template <class Consume>
  __device__ __forceinline__ void run(bool is_early, Consume consume) {
    CopyLoader early = *this;
    int count = is_early ? Tile::STAGES : 0;
#pragma unroll 1
    for (int i = 0; i < count && !early.cursor.has_ended(); i++, early.advance()) {
      await_copies();
      early.fetch_weights(stages + i * Tile::STAGE_BYTES);
    }
    await_chain();
#pragma unroll 1
    for (int i = 0; i < Tile::STAGES; i++) refill(i, i >= count);
    consume();
  }

  __device__ __forceinline__ void await(Slot slot) const {
    if (!slot.number && !slot.round) {
      await_batches<Tile::STAGES - 1>();
    } else {
      await_batches<Tile::STAGES - 2 - Tile::LAG>();
    }
    if constexpr (HAS_WGMMA) hopper::fence_async_proxy();
    __syncthreads();
  }

  // Runs while the tensor cores work on that step.
  __device__ __forceinline__ void meanwhile(Slot slot) {
    if (slot.round || slot.number > Tile::LAG) refill(slot.before(1 + Tile::LAG), true);
  }

 private:
  static_assert(Tile::LINES == TILED_USUAL_LINES && Tile::THREADS == THREADS);
  static constexpr int CODE_BYTES = Tile::template BOX_BYTES<PLANE_CODES>;
  static constexpr int CODE_VECTORS = CODE_BYTES / VECTOR_BYTES, CODE_LINES = THREADS / CODE_VECTORS;
  static constexpr int INPUT_VECTORS = TILED_PANEL_BYTES / VECTOR_BYTES,
                       INPUT_LINES = THREADS / INPUT_VECTORS;
  static constexpr int CODE_COPIES = Tile::LINES / CODE_LINES,
                       INPUT_COPIES = divide_up(Tile::ROWS, INPUT_LINES);
  static constexpr int COPY_BYTES = THREADS * VECTOR_BYTES;

  __device__ static int own_byte(int vectors) {
    return threadIdx.x % vectors * VECTOR_BYTES;
  }

  __device__ __forceinline__ void refill(int slot, bool with_weights) {
    if (!cursor.has_ended()) {
      fetch_input(stages + slot * Tile::STAGE_BYTES);
      if (with_weights) fetch_weights(stages + slot * Tile::STAGE_BYTES);
      advance();
    }
    close_batch();
  }

  // The stage enters the address through an XOR, as stream_async needs.
  template <class Copy>
  __device__ __forceinline__ void fetch_codes(uint32_t stage, Copy copy) const {
    constexpr int BOXES = Tile::template PLANE_BYTES<PLANE_CODES> / CODE_BYTES;
    uint32_t first = (stage ^ swizzle % 1024) + swizzle / 1024 * 1024 + Tile::template PLANE_AT<PLANE_CODES>;
    int position = Tile::template plane_position<PLANE_CODES>(cursor.step) + own_byte(CODE_VECTORS);
#pragma unroll
    for (int i = 0; i < CODE_COPIES * BOXES; i++) {
      int at = position + i % BOXES * CODE_BYTES;
      copy(first + (i % BOXES * CODE_COPIES + i / BOXES) * COPY_BYTES, codes[i / BOXES] + at,
           at < task.plane_starts[PLANE_CODES + 1]);
    }
  }

  __device__ __forceinline__ void fetch_weights(uint32_t stage) const {
    if (task.streams) {
      fetch_codes(stage,
                  [](uint32_t to, const void *from, bool present) { stream_async(to, from, present); });
    } else {
      fetch_codes(stage, [](uint32_t to, const void *from, bool present) { copy_async(to, from, present); });
    }
    Tile::template each_plane<PLANE_CODES + 1>([&](auto plane) {
      constexpr int PLANE = plane.value, BYTES = Tile::template PLANE_BYTES<PLANE>;
      int position = task.plane_starts[PLANE] + Tile::template plane_position<PLANE>(cursor.step);
#pragma unroll
      for (int first = 0; first < BYTES; first += 2 * VECTOR_BYTES) {
        int byte = first + own_byte(2);
        if (byte < BYTES)
          copy_async(stage + Tile::template place_of<PLANE>(threadIdx.x / 2, byte),
                     shared_line + position + byte, position + byte < task.plane_starts[PLANE + 1]);
      }
    });
  }

  // The lines of rows past the end keep what they held, and their sums are dropped.
  __device__ __forceinline__ void fetch_input(uint32_t stage) const {
    int line = threadIdx.x / INPUT_VECTORS, end = task.k * sizeof(typename Tile::T);
    int position = cursor.step * Tile::PANELS * TILED_PANEL_BYTES + own_byte(INPUT_VECTORS);
    uint32_t first = stage + swizzled<TILED_PANEL_BYTES>(line, own_byte(INPUT_VECTORS));
#pragma unroll
    for (int i = 0; i < INPUT_COPIES * Tile::PANELS; i++) {
      int copy = i / Tile::PANELS, panel = i % Tile::PANELS, at = position + panel * TILED_PANEL_BYTES;
      if (line + copy * INPUT_LINES < cursor.item.rows.count)
        copy_async(first + copy * COPY_BYTES + panel * Tile::PANEL_BYTES, inputs[copy] + at, at < end);
    }
  }

  __device__ __forceinline__ void advance() {
    if (cursor.advance()) locate();
  }

  // Columns past the end repeat the last one, and their sums are dropped.
  __device__ const char *weights_of(unsigned line) const {
    constexpr unsigned WIDTH = Tile::LINES / Tile::HALVES;
    int column =
        cursor.item.first_column + line % WIDTH + (Tile::HALVES > 1 ? line / WIDTH * (task.n / 2) : 0);
    return task.b.data + cursor.item.rows.expert * task.expert_stride +
           min(column, task.n - 1) * task.b.pitch;
  }

  __device__ __forceinline__ void locate() {
    RowGroup rows = cursor.item.rows;
    shared_line = weights_of(threadIdx.x / 2);
#pragma unroll
    for (int i = 0; i < CODE_COPIES; i++) codes[i] = weights_of(threadIdx.x / CODE_VECTORS + i * CODE_LINES);
#pragma unroll
    for (int i = 0; i < INPUT_COPIES; i++) {
      int row =
          rows.first + min(static_cast<int>(threadIdx.x) / INPUT_VECTORS + i * INPUT_LINES, rows.count - 1);
      inputs[i] = task.a.data + (Tile::FORM == TILED_GROUPED ? task.pairs[row].offset : row * task.a.pitch);
    }
  }

  const TiledProduct &task;
  Cursor<Tile> cursor;
  uint32_t stages, swizzle;
  const char *codes[CODE_COPIES], *shared_line, *inputs[INPUT_COPIES];
};

#endif
