// Moving neighbouring elements in one load or store, where their layout allows it.
#ifndef TYCHO_BACKEND_CUDA_VECTORS_CUH
#define TYCHO_BACKEND_CUDA_VECTORS_CUH

#include <type_traits>

#include "backend/cuda/runtime/launch.cuh"

constexpr int VECTOR_BYTES = 16;  // the widest load

// Calls `body` with a value of an unsigned type of that many bytes, for code that only moves bits.
template <class Body>
tycho_status with_word(int64_t bytes, Body body) {
  switch (bytes) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    default: return body(uint64_t{});
  }
}

template <class Body>
tycho_status with_word_or_vector(int64_t bytes, Body body) {
  return bytes == VECTOR_BYTES ? body(uint4{}) : with_word(bytes, body);
}

// Neighbours that are loaded or stored together.
template <class T, int LANES>
struct alignas(LANES * sizeof(T) < VECTOR_BYTES ? LANES * sizeof(T) : VECTOR_BYTES) Vector {
  T lanes[LANES];
};

// Loads a vector if it is present, and otherwise repeats `padding`. Narrow elements stay packed in words
// until they are used, so that several loads can be in flight.
template <class T, int N>
__device__ Vector<T, N> load_or(const Vector<T, N> *address, bool present, T padding) {
  using Word = std::conditional_t<N * sizeof(T) % 4 == 0, uint32_t, T>;
  Vector<T, N> vector;
  Vector<Word, sizeof vector / sizeof(Word)> words;
  for (T &lane : vector.lanes) lane = padding;
  memcpy(&words, &vector, sizeof words);
  if (present) words = *reinterpret_cast<const decltype(words) *>(address);
  memcpy(&vector, &words, sizeof words);
  return vector;
}

// Stores a vector with one instruction. The compiler may split a plain assignment into its lanes.
template <class T, int N>
__device__ void store_vector(Vector<T, N> *address, Vector<T, N> vector) {
  constexpr int BYTES = sizeof vector;
  using Word = std::conditional_t<
      BYTES == 16, uint4,
      std::conditional_t<BYTES == 8, uint2, std::conditional_t<BYTES == 4, uint32_t, uint16_t>>>;
  static_assert(sizeof(Word) == BYTES);
  Word word;
  memcpy(&word, &vector, BYTES);
  __stwb(reinterpret_cast<Word *>(address), word);
}

// Whether the layout's last axis can be accessed `lanes` elements at a time, in aligned vectors.
inline bool allows_lanes(const Layout &layout, int64_t lanes) {
  int last = layout.shape.rank - 1;
  int64_t size = dtype_size(layout.dtype), bits = reinterpret_cast<intptr_t>(layout.data);
  for (int axis = 0; axis < last; axis++) bits |= layout.strides[axis] * size;
  return layout.strides[last] == 1 && bits % (lanes * size < VECTOR_BYTES ? lanes * size : VECTOR_BYTES) == 0;
}

constexpr int64_t WORTH_TWO_LAUNCHES = 1 << 20;  // elements

// Calls `body(layouts, lanes)` with the most lanes, a power of two up to `most`, that all the layouts allow.
// What is left of each row takes a second call with one lane, which pays only for a large array.
template <int N, class Body>
tycho_status with_lanes(const Layout (&layouts)[N], int64_t most, Body body) {
  int last = layouts->shape.rank - 1;
  int64_t row = layouts->shape.dims[last], lanes = most;
  for (; lanes > 1; lanes /= 2) {
    bool allowed = row % lanes == 0 || (row > lanes && layout_count(layouts) >= WORTH_TWO_LAUNCHES);
    for (const Layout &layout : layouts) allowed = allowed && allows_lanes(layout, lanes);
    if (allowed) break;
  }
  TRY(body(layouts, lanes));
  if (row % lanes == 0) return TYCHO_OK;
  Layout tails[N];
  for (int i = 0; i < N; i++) {
    tails[i] = layouts[i];
    layout_narrow(&tails[i], last, row - row % lanes, row % lanes);
  }
  return body(tails, 1);
}

#endif
