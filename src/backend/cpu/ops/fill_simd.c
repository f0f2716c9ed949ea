// The loops of the fills. Values are made a chunk at a time, in 64 bits, and then converted to the dtype.
#include <string.h>

#include "backend/cpu/ops/fill.h"
#include "backend/cpu/simd/vectors.h"
#include "backend/fill.h"

enum { CHUNK = 512 };

typedef union Chunk {
  uint64_t integers[CHUNK];
  double floats[CHUNK];
} Chunk;

// Each lane has a word of the generator in its lower half. The upper half may hold anything.
typedef uint64_t Words __attribute__((vector_size(sizeof(Doubles))));

// Compilers do not find this instruction by themselves.
static inline Words multiply_words(Words words, uint32_t factor) {
#if defined TYCHO_SIMD_AVX512
  return (Words)_mm512_mul_epu32((__m512i)words, _mm512_set1_epi64(factor));
#elif defined TYCHO_SIMD_AVX2
  return (Words)_mm256_mul_epu32((__m256i)words, _mm256_set1_epi64x(factor));
#else
  return (words & UINT32_MAX) * factor;
#endif
}

// The generator's words for neighbouring positions, as the two halves of RandomBits.
typedef struct Draws {
  uint64_t first[CHUNK], second[CHUNK];
} Draws;

// random_words, a vector of positions at a time. Several vectors take turns, which hides the multiplier's
// latency.
static void draw(Draws *draws, uint64_t seed, int64_t position, uint32_t sequence, int count) {
  enum { LANES = sizeof(Words) / sizeof(uint64_t), VECTORS = 2 };
  Words lanes;
  for (int lane = 0; lane < LANES; lane++) lanes[lane] = (uint64_t)lane;
  for (int i = 0; i < count; i += VECTORS * LANES) {
    Words c[VECTORS][4];
    for (int v = 0; v < VECTORS; v++) {
      c[v][0] = lanes + (uint64_t)(position + i + (int64_t)v * LANES);
      c[v][1] = c[v][0] >> 32;
      c[v][3] = (Words){0};
      c[v][2] = c[v][3] + sequence;
    }
    uint64_t k0 = seed, k1 = seed >> 32;
#pragma GCC unroll 10
    for (int round = 0; round < PHILOX_ROUNDS; round++, k0 += PHILOX_KEY_STEP_0, k1 += PHILOX_KEY_STEP_1) {
      for (int v = 0; v < VECTORS; v++) {
        Words p0 = multiply_words(c[v][0], PHILOX_MULTIPLIER_0),
              p1 = multiply_words(c[v][2], PHILOX_MULTIPLIER_1);
        c[v][0] = p1 >> 32 ^ (c[v][1] ^ k0);
        c[v][1] = p1;
        c[v][2] = p0 >> 32 ^ (c[v][3] ^ k1);
        c[v][3] = p0;
      }
    }
    for (int v = 0; v < VECTORS; v++) {
      Words first = c[v][0] << 32 | (c[v][1] & UINT32_MAX), second = c[v][2] << 32 | (c[v][3] & UINT32_MAX);
      memcpy(&draws->first[i + v * LANES], &first, sizeof first);
      memcpy(&draws->second[i + v * LANES], &second, sizeof second);
    }
  }
}

// One word for each position of `count` groups.
static void draw_groups(uint32_t *words, uint64_t seed, int64_t first, uint32_t sequence, int count) {
  Draws draws;
  draw(&draws, seed, first, sequence, count);
  for (int i = 0; i < count; i++, words += FILL_GROUP) {
    words[0] = (uint32_t)(draws.first[i] >> 32);
    words[1] = (uint32_t)draws.first[i];
    words[2] = (uint32_t)(draws.second[i] >> 32);
    words[3] = (uint32_t)draws.second[i];
  }
}

// Takes every first draw of a narrow span. False if one of them had to be rejected.
static bool try_first_draws(uint64_t *restrict values, const FillTask *restrict task, int64_t first,
                            int count) {
  uint32_t words[CHUNK] = {0}, span = (uint32_t)task->as.random_integers.span, least = UINT32_MAX;
  draw_groups(words, task->seed, first, SEQUENCE_INTEGERS, count);
  for (int i = 0; i < count * FILL_GROUP; i++) {
    values[i] = task->as.random_integers.low + ((uint64_t)words[i] * span >> 32);
    least = words[i] * span < least ? words[i] * span : least;
  }
  return least >= task->as.random_integers.rejected;
}

static void make_integers(uint64_t *restrict values, const FillTask *restrict task, int64_t first,
                          int count) {
  if (task->kind == FILL_INTEGER_STEPS) {
    for (int64_t i = 0; i < count; i++)
      fill_integers(values + i * FILL_GROUP, task, FILL_INTEGER_STEPS, first + i);
  } else if (!span_is_narrow(task->as.random_integers.span) || !try_first_draws(values, task, first, count)) {
    for (int64_t i = 0; i < count; i++)
      fill_integers(values + i * FILL_GROUP, task, FILL_RANDOM_INTEGERS, first + i);
  }
}

// For a dtype narrower than float64.
static void make_narrow_normals(double *restrict values, uint64_t seed, int64_t start, int length) {
  Draws draws;
  uint32_t doubts[CHUNK], any = 0;
  draw(&draws, seed, start, 0, length);
  for (int i = 0; i < length; i++) {
    RandomBits bits = {draws.first[i], draws.second[i]};
    values[i] = normal_estimate(bits);
    any |= doubts[i] = normal_is_in_doubt(bits, values[i]);
  }
  for (int i = 0; any && i < length; i++) {
    if (doubts[i]) values[i] = random_normal((RandomBits){draws.first[i], draws.second[i]});
  }
}

static void make_floats(double *restrict values, const FillTask *restrict task, int64_t first, int count) {
  int length = count * FILL_GROUP;
  int64_t start = first * FILL_GROUP;
  if (task->kind == FILL_STEPS) {
    const FillTask steps = *task;  // a compiler does not vectorise a conditional load through a pointer
    for (int i = 0; i < length; i++) values[i] = fill_step(&steps, (double)start + i);
  } else if (task->dst.dtype == TYCHO_FLOAT64) {
    for (int64_t i = 0; i < count; i++)
      fill_floats(values + i * FILL_GROUP, task, task->kind, true, first + i);
  } else if (task->kind == FILL_UNIFORM) {
    uint32_t words[CHUNK] = {0};
    draw_groups(words, task->seed, first, SEQUENCE_UNIFORM, count);
    for (int i = 0; i < length; i++) values[i] = fill_narrow_uniform(task, words[i]);
  } else {
    make_narrow_normals(values, task->seed, start, length);
  }
}

void SIMD(fill_computed)(const void *context, int64_t begin, int64_t end) {
  const FillTask *task = context;
  tycho_dtype made = fill_makes_integers(task->kind) ? TYCHO_INT64 : TYCHO_FLOAT64;
  while (begin < end) {
    Chunk chunk;
    int64_t start = begin - begin % FILL_GROUP, stop = end - start < CHUNK ? end : start + CHUNK;
    int groups = (int)(stop - start + FILL_GROUP - 1) / FILL_GROUP;
    if (made == TYCHO_INT64) {
      make_integers(chunk.integers, task, start / FILL_GROUP, groups);
    } else {
      make_floats(chunk.floats, task, start / FILL_GROUP, groups);
    }
    layout_write(&task->dst, begin, run_of(&chunk.integers[begin - start], made, stop - begin));
    begin = stop;
  }
}
