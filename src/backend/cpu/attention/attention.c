// Attention: divides the rows into tiles for the threads, and chooses each tile's kernel.
#include "backend/cpu/attention/kernels.h"
#include "backend/cpu/cpu.h"
#include "backend/cpu/runtime/parallel.h"

enum { GRAIN = 1 << 13 };  // multiplications that are worth handing to another thread

typedef struct Job {
  AttentionTask task;
  IndexFault *fault;
  int64_t tile_rows;
} Job;

// More rows fill over half of a vector.
static int64_t few_rows(void) {
  return simd_level() == SIMD_AVX512 ? DECODE_ROWS : DECODE_ROWS / 2;
}

static void attend_tiles(const void *context, int64_t begin, int64_t end) {
  const Job *job = context;
  const AttentionTask *task = &job->task;
  int64_t tiles = attention_tiles(task, job->tile_rows);
  for (int64_t i = begin; i < end; i++) {
    // A later tile of a causal sequence sees more keys, so taking them from both ends evens out the pieces.
    int64_t turn = i % tiles, number = turn % 2 ? tiles - 1 - turn / 2 : turn / 2;
    RowTile tile = attention_tile(task, job->tile_rows, number, i / tiles, job->fault);
    if (tile.rows <= 0) continue;
    bool has_few = tile.group.queries * attention_heads_per_group(task) <= few_rows();
    (has_few ? SIMD_CHOOSE(attend_decode) : SIMD_CHOOSE(attend_prefill))(task, tile, job->fault);
  }
}

// A tile's rows share each read of a key, so tiles are as large as leaves work for every thread.
static int64_t choose_tile_rows(const AttentionTask *task) {
  enum { TILES_PER_THREAD = 2 };
  int64_t rows = task->q.shape.dims[TOKEN_AXIS] * attention_heads_per_group(task), tile_rows = PREFILL_ROWS;
  int64_t fewest = rows <= few_rows() ? 1 : 2 * few_rows(), threads = cpu_threads();
  while (threads > 1 && tile_rows > fewest &&
         attention_tiles(task, tile_rows) * task->k.shape.dims[HEAD_AXIS] < TILES_PER_THREAD * threads) {
    tile_rows /= 2;
  }
  return tile_rows;
}

static void attend(const void *arguments) {
  const Job *job = arguments;
  const AttentionTask *task = &job->task;
  int64_t tiles = attention_tiles(task, job->tile_rows) * task->k.shape.dims[HEAD_AXIS];
  bool is_small = (double)layout_count(&task->q) * (double)task->capacity < GRAIN;
  cpu_parallel(tiles, is_small ? tiles : 1, attend_tiles, job);
}

tycho_status cpu_attention(Queue queue, const AttentionTask *task, void *workspace, IndexFault *fault) {
  Job job = {*task, fault, choose_tile_rows(task)};
  return cpu_enqueue(queue, attend, &job, sizeof job);
}
