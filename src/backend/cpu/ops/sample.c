// Drawing from logits.
#include "backend/cpu/cpu.h"
#include "backend/cpu/floats.h"
#include "backend/cpu/runtime/parallel.h"

static uint64_t larger(uint64_t a, uint64_t b) {
  return a > b ? a : b;
}

static uint32_t find_threshold(const SampleTask *task, const char *logits, const Draw *draw, bool by_mass) {
  Search search = search_begin(draw, by_mass);
  while (search.shift >= 0) {
    uint64_t histogram[DIGITS] = {0}, total = 0;
    for (int64_t i = 0; i < task->logits.shape.dims[1]; i++) {
      float logit = float_at(logits, task->logits.dtype, i);
      histogram[search_digit(&search, logit)] += search_weight(&search, draw, logit);
    }
    for (int digit = 0; digit < DIGITS; digit++) total += histogram[digit];
    search_set_wanted(&search, draw, total);
    search_step(&search, histogram, 0, DIGITS);
  }
  return search.threshold;
}

static int64_t draw_from(const SampleTask *task, int64_t row) {
  tycho_dtype dtype = task->logits.dtype;
  int64_t count = task->logits.shape.dims[1];
  const char *logits = layout_address(&task->logits, row * count);
  uint64_t largest = 0, best = 0;
  for (int64_t i = 0; i < count; i++) largest = larger(largest, pack_key(float_at(logits, dtype, i), i));
  Draw draw = draw_begin(task, row, float_at(logits, dtype, unpack_position(largest)));
  if (draw.is_greedy) return unpack_position(largest);
  if (draw.top_k) draw.threshold = find_threshold(task, logits, &draw, false);
  if (draw.top_p < 1) draw.threshold = find_threshold(task, logits, &draw, true);
  for (int64_t i = 0; i < count; i++) best = larger(best, noisy_key(&draw, float_at(logits, dtype, i), i));
  return unpack_position(best);
}

static void sample_rows(const void *context, int64_t begin, int64_t end) {
  const SampleTask *task = context;
  for (int64_t row = begin; row < end; row++)
    *(int64_t *)layout_address(&task->out, row) = draw_from(task, row);
}

static void sample(const void *arguments) {
  const SampleTask *task = arguments;
  cpu_parallel(task->logits.shape.dims[0], 1, sample_rows, task);
}

tycho_status cpu_sample(Queue queue, const SampleTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, sample, task, sizeof *task);
}
