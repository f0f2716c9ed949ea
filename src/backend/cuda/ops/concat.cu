// Copies the pieces of a concatenation in one launch. Their addresses travel in the kernel's parameters, and
// each block finds its piece by a binary search.
#include "backend/cuda/vectors.cuh"

namespace {

constexpr int WORDS = 4;  // for each thread
constexpr int FEW = 8;    // a launch with fewer bytes of parameters is quicker

template <int CAPACITY>
struct Pieces {
  int64_t dst_pitch;
  unsigned rows, count;
  bool interleaved;  // equal pieces take turns, so that narrow rows fill their cache lines together
  unsigned first_blocks[CAPACITY];
  ConcatPiece pieces[CAPACITY];
};
static_assert(sizeof(Pieces<CONCAT_PIECES>) <= 4096, "the limit on a kernel's parameters");

template <class Word, int CAPACITY>
__global__ void __launch_bounds__(THREADS) concat_kernel(const __grid_constant__ Pieces<CAPACITY> all) {
  unsigned number = 0, block = 0;
  if (all.interleaved) {
    number = blockIdx.x % all.count;
    block = blockIdx.x / all.count;
  } else {
    for (unsigned left = all.count; left > 1; left -= left / 2) {
      if (all.first_blocks[number + left / 2] <= blockIdx.x) number += left / 2;
    }
    block = blockIdx.x - all.first_blocks[number];
  }
  const ConcatPiece &piece = all.pieces[number];
  unsigned width = static_cast<unsigned>(piece.row_bytes) / sizeof(Word), count = width * all.rows;
  unsigned first = block * (THREADS * WORDS) + threadIdx.x;
  Word words[WORDS];
  Word *targets[WORDS];
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    unsigned position = min(first + i * THREADS, count - 1);
    unsigned row = all.rows == 1 ? 0 : position / width, column = position - row * width;
    words[i] = reinterpret_cast<const Word *>(piece.src + row * piece.src_pitch)[column];
    targets[i] = reinterpret_cast<Word *>(piece.dst + row * all.dst_pitch) + column;
  }
#pragma unroll
  for (int i = 0; i < WORDS; i++) {
    if (first + i * THREADS < count) *targets[i] = words[i];
  }
}

// The widest word to which every row of every piece is aligned.
int64_t word_bytes(const ConcatTask &task) {
  int64_t bits = VECTOR_BYTES | task.dst_pitch;
  for (int i = 0; i < task.count; i++) {
    const ConcatPiece &piece = task.pieces[i];
    bits |= reinterpret_cast<intptr_t>(piece.dst) | reinterpret_cast<intptr_t>(piece.src) | piece.src_pitch |
            piece.row_bytes;
  }
  return bits & -bits;
}

template <class Word, int CAPACITY>
tycho_status copy_pieces(Queue queue, const ConcatTask &task) {
  Pieces<CAPACITY> all = {task.dst_pitch, static_cast<unsigned>(task.rows), static_cast<unsigned>(task.count),
                          task.rows > 1};
  unsigned blocks = 0;
  for (int i = 0; i < task.count; i++) {
    all.pieces[i] = task.pieces[i];
    all.first_blocks[i] = blocks;
    all.interleaved &= task.pieces[i].row_bytes == task.pieces[0].row_bytes;
    blocks += divide_up(task.rows * task.pieces[i].row_bytes, sizeof(Word) * THREADS * WORDS);
  }
  return launch(queue, blocks, THREADS, concat_kernel<Word, CAPACITY>, all);
}

}  // namespace

tycho_status cuda_concat(Queue queue, const ConcatTask *task, void *, IndexFault *) {
  return with_word_or_vector(word_bytes(*task), [&](auto word) {
    using Word = decltype(word);
    return task->count <= FEW ? copy_pieces<Word, FEW>(queue, *task)
                              : copy_pieces<Word, CONCAT_PIECES>(queue, *task);
  });
}
