// Rotary position embeddings.
#include "backend/cpu/cpu.h"
#include "backend/cpu/floats.h"
#include "backend/cpu/runtime/parallel.h"

enum { TOKENS_PER_THREAD = 8 };

// The heads of a token share their angles.
static void turn_pair(const RopeTask *task, int64_t token, int64_t pair) {
  tycho_dtype dtype = task->x.dtype;
  RopePair at = rope_pair(task, pair);
  bool turns = pair < task->pairs;
  double angle = turns ? rope_angle(task, token, pair) : 0, sine = sin(angle), cosine = cos(angle);
  for (int64_t head = 0; head < task->x.shape.dims[1]; head++) {
    const char *x = rope_head(&task->x, token, head);
    char *out = rope_head(&task->out, token, head);
    double first = float_at(x, dtype, at.first), second = float_at(x, dtype, at.second);
    float_set(out, dtype, at.first, turns ? first * cosine - second * sine : first);
    float_set(out, dtype, at.second, turns ? second * cosine + first * sine : second);
  }
}

static void turn_tokens(const void *context, int64_t begin, int64_t end) {
  const RopeTask *task = context;
  for (int64_t token = begin; token < end; token++) {
    for (int64_t pair = 0; pair < task->x.shape.dims[2] / 2; pair++) turn_pair(task, token, pair);
  }
}

static void rope(const void *arguments) {
  const RopeTask *task = arguments;
  cpu_parallel(task->x.shape.dims[0], TOKENS_PER_THREAD, turn_tokens, task);
}

tycho_status cpu_rope(Queue queue, const RopeTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, rope, task, sizeof *task);
}
