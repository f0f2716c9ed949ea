// Rotary position embeddings. The tokens share their frequencies, and the heads of a token their angles.
#include "backend/cpu/ops/row_kernels.h"
#include "backend/cpu/simd/maths.h"
#include "backend/transformer.h"

enum { PAIRS = 256 };  // that are turned at a time

// Of `count` pairs from `first` on.
typedef struct Turns {
  int64_t first, count;
  float frequencies[PAIRS], sines[PAIRS], cosines[PAIRS];
} Turns;

static void find_angles(Turns *turns, float position) {
  for (int64_t start = 0; start < turns->count; start += DOUBLES_LANES) {
    Doubles angles = {0};
    for (int i = 0; i < DOUBLES_LANES; i++) angles[i] = position * turns->frequencies[start + i];
    Doubles sines = doubles_sin(angles), cosines = doubles_cos(angles);
    for (int i = 0; i < DOUBLES_LANES; i++) {
      turns->sines[start + i] = (float)sines[i];
      turns->cosines[start + i] = (float)cosines[i];
    }
  }
}

// The results may be the inputs themselves, but overlap them in no other way.
PORTABLE void turn(float *new_first, float *new_second, const float *first, const float *second, int64_t step,
                   const Turns *turns) {
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (int64_t i = 0; i < turns->count; i++) {
    float a = first[i * step], b = second[i * step], sine = turns->sines[i], cosine = turns->cosines[i];
    float new_a = a * cosine - b * sine, new_b = b * cosine + a * sine;
    new_first[i * step] = float_without_payload(new_a);
    new_second[i * step] = float_without_payload(new_b);
  }
}

static Run head_part(const Layout *layout, int64_t token, int64_t head, int64_t start, int64_t length) {
  int64_t size = dtype_size(layout->dtype);
  return (Run){rope_head(layout, token, head) + start * size, layout->dtype, size, length};
}

static void turn_head(const RopeTask *task, int64_t token, int64_t head, const Turns *turns) {
  RopePair at = rope_pair(task, turns->first);
  int sides = task->interleaved ? 1 : 2;
  int64_t length = 2 * turns->count / sides;
  float buffers[2][2 * PAIRS], *results[2];
  const float *x[2];
  Run targets[2];
  for (int side = 0; side < sides; side++) {
    int64_t start = side ? at.second : at.first;
    x[side] = line_read(head_part(&task->x, token, head, start, length), TYCHO_FLOAT32, buffers[side]);
    targets[side] = head_part(&task->out, token, head, start, length);
    results[side] = line_place(targets[side], TYCHO_FLOAT32, buffers[side]);
  }
  if (sides == 1) {
    turn(results[0], results[0] + 1, x[0], x[0] + 1, 2, turns);
  } else {
    turn(results[0], results[1], x[0], x[1], 1, turns);
  }
  for (int side = 0; side < sides; side++) line_write(targets[side], TYCHO_FLOAT32, results[side]);
}

static void copy_unturned(const RopeTask *task, int64_t token, int64_t head) {
  int64_t size = task->x.shape.dims[2];
  for (int64_t start = 2 * task->pairs; start < size; start += RUN_CAPACITY) {
    int64_t length = least_of(size - start, RUN_CAPACITY);
    Run target = head_part(&task->out, token, head, start, length);
    float buffer[RUN_CAPACITY], *results = line_place(target, TYCHO_FLOAT32, buffer);
    const float *x = line_read(head_part(&task->x, token, head, start, length), TYCHO_FLOAT32, buffer);
    for (int64_t i = 0; i < length; i++) results[i] = float_without_payload(x[i]);
    line_write(target, TYCHO_FLOAT32, results);
  }
}

void SIMD(rope_tokens)(const void *context, int64_t begin, int64_t end) {
  const RopeTask *task = context;
  int64_t heads = task->x.shape.dims[1];
  for (int64_t first = 0; first < task->pairs; first += PAIRS) {
    Turns turns = {.first = first, .count = least_of(PAIRS, task->pairs - first)};
    for (int64_t i = 0; i < turns.count; i++) turns.frequencies[i] = rope_frequency(task, first + i);
    for (int64_t token = begin; token < end; token++) {
      find_angles(&turns, rope_position(task, token));
      for (int64_t head = 0; head < heads; head++) turn_head(task, token, head, &turns);
    }
  }
  for (int64_t token = begin; token < end; token++) {
    for (int64_t head = 0; head < heads; head++) copy_unturned(task, token, head);
  }
}
