// The variants of the tiled kernel, and how its work is dealt out to the blocks.
#ifndef TYCHO_BACKEND_CUDA_TILED_ITEMS_CUH
#define TYCHO_BACKEND_CUDA_TILED_ITEMS_CUH

#include "backend/cuda/attention/pipeline.cuh"
#include "backend/cuda/attention/wgmma.cuh"
#include "backend/cuda/gemm/tiled.h"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool HAS_WGMMA = true;
#else
constexpr bool HAS_WGMMA = false;
#endif

// Where a byte of a box lies. Lines of 32, 64 and 128 bytes have TMA's swizzle of that width.
template <int BYTES>
__device__ uint32_t swizzled(int line, int byte) {
  constexpr bool SWIZZLES = BYTES == 32 || BYTES == 64 || BYTES == 128;
  return line * BYTES + (SWIZZLES ? byte ^ (line * BYTES / 8 & BYTES - VECTOR_BYTES) : byte);
}

// Inputs of type T meet weights of that type, or quantised ones of that KEY.
template <class Element, uint64_t LAYOUT_KEY, int TILE_LINES, int TILE_ROWS, int STAGE_PANELS,
          int STAGE_COUNT, TiledForm TILE_FORM, int THREAD_REGISTERS>
struct Tiling {
  using T = Element;
  using Sums = Fragment<1, TILE_ROWS>;
  static constexpr uint64_t KEY = LAYOUT_KEY;
  static constexpr int LINES = TILE_LINES, ROWS = TILE_ROWS, PANELS = STAGE_PANELS, STAGES = STAGE_COUNT;
  static constexpr TiledForm FORM = TILE_FORM;
  static constexpr int THREADS = 2 * LINES, HALVES = FORM == TILED_GATED ? 2 : 1;
  static constexpr int REGISTERS = THREAD_REGISTERS;  // at the launch
  static constexpr int STEP_COLUMNS = PANELS * TILED_PANEL_BYTES / sizeof(T);

  // The earlier stages that wgmma may still be reading when a step begins.
  static constexpr int LAG = HAS_WGMMA && sizeof(T) == 2 && STAGES > 3 && ROWS > 48;

  template <int PLANE>
  static constexpr int PLANE_BYTES = tiled_plane_bytes(quantized_from_key(KEY), PANELS, PLANE);
  template <int PLANE>
  static constexpr int BOX_BYTES = tiled_box_bytes(quantized_from_key(KEY), PANELS, PLANE);

  // Offsets into a stage.
  static constexpr int PANEL_BYTES = ROWS * TILED_PANEL_BYTES;
  template <int PLANE>
  static constexpr int PLANE_AT = PANELS *PANEL_BYTES +
                                  LINES *tiled_line_bytes(quantized_from_key(KEY), PANELS, PLANE);
  static constexpr int STAGE_BYTES = PLANE_AT<TILED_PLANES>;

  template <int PLANE>
  __device__ static uint32_t place_of(int line, int byte) {
    constexpr int BOX = BOX_BYTES<PLANE>;
    int box = PLANE_BYTES<PLANE> > BOX ? byte / BOX : 0;
    return PLANE_AT<PLANE> + box * LINES * BOX + swizzled<BOX>(line, byte - box * BOX);
  }

  // The first byte of a row's plane that the stage of that step has.
  template <int PLANE>
  __device__ static int plane_position(unsigned step) {
    constexpr QuantizedLayout Q = quantized_from_key(KEY);
    unsigned column = step * STEP_COLUMNS;
    constexpr unsigned ALIGNED = ~(VECTOR_BYTES - 1U);
    if (PLANE == PLANE_GROUPS) return quantized_group_of(Q, column) * quantized_group_bytes(Q) & ALIGNED;
    if (PLANE == PLANE_SPANS) return column / QUANTIZED_SPAN * quantized_span_bytes(Q) & ALIGNED;
    return step * PLANE_BYTES<PLANE>;
  }

  // Calls `body` with a constant for each plane that the weights have, from the FIRST on.
  template <int FIRST = 0, class Body>
  __device__ __forceinline__ static void each_plane(Body body) {
    if constexpr (PLANE_BYTES < FIRST >> 0) body(std::integral_constant<int, FIRST>{});
    if constexpr (FIRST + 1 < TILED_PLANES) each_plane<FIRST + 1>(body);
  }
};

// The stage of a step, and how often the block has used it before.
template <class Tile>
struct StageSlot {
  int number = 0, round = 0;

  __device__ void advance() {
    if (++number == Tile::STAGES) number = 0, round++;
  }

  __device__ int before(int steps) const {
    return number - steps + (number < steps ? Tile::STAGES : 0);
  }
};

// On Hopper they lie before the stages.
template <class Tile>
struct Barriers {
  hopper::Barrier inputs[Tile::STAGES], weights[Tile::STAGES], empties[Tile::STAGES];
  hopper::Barrier splits;  // the sums of the cluster's other blocks have arrived
};

// One tile of columns, one group of rows, and one split of k or all of them. A step along k fills one stage.
struct WorkItem {
  RowGroup rows;
  int first_column, split, first_step, end_step;
};

template <class Tile>
class WorkItems {
 public:
  __device__ explicit WorkItems(const TiledProduct &task)
      : task(task),
        tiles((task.n - 1U) / (task.width << pairing()) + 1),
        groups(GROUPED ? __ldcg(task.group_count) : (task.m - 1U) / task.group_rows + 1) {}

  __device__ int count() const {
    return tiles * groups * splits() << pairing();
  }

  __device__ int first_step(unsigned split) const {
    constexpr unsigned UNIT = tiled_most_panels(quantized_from_key(Tile::KEY)) / Tile::PANELS;
    unsigned steps = (task.k - 1U) / Tile::STEP_COLUMNS + 1, units = (steps + UNIT - 1) / UNIT;
    return min(split * units / (GROUPED ? 1 : task.splits) * UNIT, steps);
  }

  // A band of groups goes through the tiles together, so that both operands are reused from L2.
  __device__ WorkItem operator[](unsigned number) const {
    constexpr unsigned BAND = GROUPED ? 8 : 16;
    unsigned partner = number & pairing();
    number >>= pairing();
    unsigned split = number % splits(), rest = number / splits();
    unsigned band = groups > BAND ? rest / (BAND * tiles) * BAND : 0, width = min(BAND, groups - band);
    rest -= band * tiles;
    return {group(band + rest % width),
            static_cast<int>(((rest / width << pairing()) + partner) * (task.width / Tile::HALVES)),
            static_cast<int>(split), first_step(split), first_step(SERIAL ? task.splits : split + 1)};
  }

 private:
  static constexpr bool GROUPED = Tile::FORM == TILED_GROUPED, SERIAL = Tile::FORM == TILED_SERIAL;

  __device__ unsigned pairing() const {
    return !GROUPED && task.sharers > 1;
  }

  __device__ unsigned splits() const {
    return GROUPED || SERIAL ? 1 : task.splits;
  }

  __device__ RowGroup group(int number) const {
    if constexpr (GROUPED) return task.groups[number];
    int first = number * task.group_rows;
    return {first, min(task.group_rows, task.m - first), 0};
  }

  const TiledProduct &task;
  unsigned tiles, groups;
};

// Walks through the steps of all the items of a block, which must have one.
template <class Tile>
struct Cursor {
  WorkItems<Tile> items;
  int number = blockIdx.x;
  WorkItem item = items[number];
  int step = item.first_step;

  __device__ bool has_ended() const {
    return step == item.end_step;
  }

  // Returns whether it has entered another item.
  __device__ __forceinline__ bool advance() {
    if (++step < item.end_step || (number += gridDim.x) >= items.count()) return false;
    item = items[number];
    step = item.first_step;
    return true;
  }
};

#endif
