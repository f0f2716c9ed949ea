// The loops of the fills. Values are made a chunk at a time, in 64 bits, and then converted to the dtype.
#include <string.h>

#include "backend/cpu/ops/fill.h"
#include "backend/cpu/simd/vectors.h"
#include "backend/fill.h"

enum { CHUNK = 512 };

void SIMD(repeat_pattern)(char *data, size_t nbytes, uint64_t pattern) {
  size_t whole = nbytes - nbytes % sizeof pattern;
  for (size_t at = 0; at < whole; at += sizeof pattern) memcpy(data + at, &pattern, sizeof pattern);
  memcpy(data + whole, &pattern, nbytes - whole);
}

typedef union Chunk {
  uint64_t integers[CHUNK];
  double floats[CHUNK];
} Chunk;

// Makes `count` groups from the group `first` on. Each kind has a loop of its own, for the vectoriser.
static void make_groups(Chunk *restrict chunk, const FillTask *restrict task, int64_t first, int64_t count) {
  uint64_t *integers = chunk->integers;
  double *floats = chunk->floats;
  bool is_float64 = task->dst.dtype == TYCHO_FLOAT64;
  int64_t length = count * FILL_GROUP, start = first * FILL_GROUP;
  if (task->kind == FILL_INTEGER_STEPS) {
    for (int64_t i = 0; i < count; i++)
      fill_integers(integers + i * FILL_GROUP, task, FILL_INTEGER_STEPS, first + i);
  } else if (task->kind == FILL_RANDOM_INTEGERS) {
    for (int64_t i = 0; i < count; i++)
      fill_integers(integers + i * FILL_GROUP, task, FILL_RANDOM_INTEGERS, first + i);
  } else if (task->kind == FILL_STEPS) {
    for (int64_t i = 0; i < length; i++) floats[i] = fill_step(task, start + i);
  } else if (task->kind == FILL_UNIFORM) {
    for (int64_t i = 0; i < count; i++)
      fill_floats(floats + i * FILL_GROUP, task, FILL_UNIFORM, is_float64, first + i);
  } else if (is_float64) {
    for (int64_t i = 0; i < length; i++) floats[i] = fill_normal(task, true, start + i);
  } else {
    for (int64_t i = 0; i < length; i++) floats[i] = fill_normal(task, false, start + i);
  }
}

void SIMD(fill_computed)(const void *context, int64_t begin, int64_t end) {
  const FillTask *task = context;
  tycho_dtype made = fill_makes_integers(task->kind) ? TYCHO_INT64 : TYCHO_FLOAT64;
  while (begin < end) {
    Chunk chunk;
    int64_t start = begin - begin % FILL_GROUP, stop = end - start < CHUNK ? end : start + CHUNK;
    make_groups(&chunk, task, start / FILL_GROUP, (stop - start + FILL_GROUP - 1) / FILL_GROUP);
    layout_write(&task->dst, begin, run_of(&chunk.integers[begin - start], made, stop - begin));
    begin = stop;
  }
}
