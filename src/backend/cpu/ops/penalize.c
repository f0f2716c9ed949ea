// Penalties on the logits of repeated tokens.
#include "backend/cpu/cpu.h"
#include "backend/cpu/floats.h"
#include "backend/cpu/runtime/parallel.h"

// The tallies are zero before and after.
static void penalize_slice(const PenalizeTask *task, int64_t row, int64_t first, uint32_t *tallies) {
  int64_t width = task->logits.shape.dims[1];
  int64_t count = width - first < PENALTY_SLICE ? width - first : PENALTY_SLICE;
  Penalties penalties = penalties_of(task, row);
  uint16_t seen[PENALTY_SLICE];
  int seen_count = 0;
  for (int64_t position = 0; position < penalties.length; position++) {
    uint64_t place = (uint64_t)penalties.tokens[position] - (uint64_t)first;
    if (place >= (uint64_t)count) continue;
    if (!tallies[place]) seen[seen_count++] = (uint16_t)place;
    tallies[place] |= tally_flags(&penalties, position);
    if (position >= penalties.start) tallies[place] += TALLY_GENERATED;
  }

  tycho_dtype dtype = task->logits.dtype;
  const char *logits = layout_address(&task->logits, row * width + first);
  char *out = layout_address(&task->out, row * width + first);
  if (out != logits) memcpy(out, logits, (size_t)(count * dtype_size(dtype)));
  for (const uint16_t *place = seen; place < seen + seen_count; place++) {
    float_set(out, dtype, *place, penalized(&penalties, float_at(out, dtype, *place), tallies[*place]));
    tallies[*place] = 0;
  }
}

static void penalize_slices(const void *context, int64_t begin, int64_t end) {
  const PenalizeTask *task = context;
  int64_t slices = penalty_slices(task);
  uint32_t tallies[PENALTY_SLICE] = {0};
  for (int64_t i = begin; i < end; i++) penalize_slice(task, i / slices, i % slices * PENALTY_SLICE, tallies);
}

static void penalize(const void *arguments) {
  enum { SLICES_PER_THREAD = 16 };
  const PenalizeTask *task = arguments;
  cpu_parallel(task->logits.shape.dims[0] * penalty_slices(task), SLICES_PER_THREAD, penalize_slices, task);
}

tycho_status cpu_penalize(Queue queue, const PenalizeTask *task, void *workspace, IndexFault *fault) {
  return cpu_enqueue(queue, penalize, task, sizeof *task);
}
