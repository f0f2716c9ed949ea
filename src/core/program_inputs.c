// Which arrays a program can run on.
#include <stdlib.h>

#include "core/program.h"

static const Held *held_of(const Buffer *buffer) {
  return buffer->owner;
}

// How far the array lies from its placeholder. It wraps around.
static uintptr_t distance_of(const tycho_program *program, const tycho_array *const *inputs, size_t at) {
  return (uintptr_t)inputs[at]->view.layout.data - (uintptr_t)program->inputs[at].view.layout.data;
}

static bool matches(const tycho_program *program, const tycho_array *const *inputs, size_t at) {
  const Terminal *input = &program->inputs[at];
  const View *given = &inputs[at]->view, *recorded = &input->view;
  if (given->device != recorded->device || given->space != recorded->space || given->raw != recorded->raw ||
      given->writable != recorded->writable || !layouts_alike(&given->layout, &recorded->layout))
    return false;
  if (!input->buffer) return true;
  uintptr_t distance = distance_of(program, inputs, at), alignment = held_of(input->buffer)->alignment;
  if (input->leader == at) return !alignment || distance % alignment == 0;
  return given->storage == inputs[input->leader]->view.storage &&
         distance == distance_of(program, inputs, input->leader);
}

// The memory that a run uses of one input's buffer.
typedef struct Claim {
  Extent extent;
  bool is_written;
  uintptr_t reach, written_reach;  // the furthest end of the claims up to this one, and of the written ones
} Claim;

static int compare_claims(const void *a, const void *b) {
  uintptr_t first = ((const Claim *)a)->extent.begin, second = ((const Claim *)b)->extent.begin;
  return (first > second) - (first < second);
}

// Sorted by address. Returns their number.
static size_t list_claims(Claim *claims, const tycho_program *program, const tycho_array *const *inputs) {
  size_t count = 0;
  for (size_t at = 0; at < program->input_count; at++) {
    const Terminal *input = &program->inputs[at];
    if (!input->buffer || input->leader != at || !input->buffer->last_use) continue;
    const Held *held = held_of(input->buffer);
    uintptr_t distance = distance_of(program, inputs, at);
    claims[count++] =
        (Claim){{held->used.begin + distance, held->used.end + distance}, .is_written = held->is_written};
  }
  qsort(claims, count, sizeof *claims, compare_claims);
  return count;
}

// For claims that all begin before the extent ends, of which this is the last.
static bool conflicts(const Claim *last, Extent extent, bool is_written) {
  return (is_written ? last->reach : last->written_reach) > extent.begin;
}

// Also fills in the reaches.
static bool conflict_with_each_other(Claim *claims, size_t count) {
  Claim before = {0};
  for (Claim *claim = claims; claim < claims + count; before = *claim++) {
    if (conflicts(&before, claim->extent, claim->is_written)) return true;
    claim->reach = claim->extent.end > before.reach ? claim->extent.end : before.reach;
    claim->written_reach = claim->is_written ? claim->extent.end : before.written_reach;
  }
  return false;
}

static bool conflict_with_constant(const Claim *claims, size_t count, const Held *constant) {
  size_t earlier = 0;
  while (earlier < count) {
    size_t middle = (earlier + count) / 2;
    if (claims[middle].extent.begin < constant->used.end) {
      earlier = middle + 1;
    } else {
      count = middle;
    }
  }
  return earlier && conflicts(&claims[earlier - 1], constant->used, constant->is_written);
}

// The calls were checked, and fused, as if separate buffers were apart. Without memory to tell, it says yes.
__attribute__((noinline)) static bool writes_shared_memory(const tycho_program *program,
                                                           const tycho_array *const *inputs) {
  enum { FEW = 16 };
  Claim few[FEW], *claims = program->input_count <= FEW ? few : malloc(program->input_count * sizeof *claims);
  if (!claims) return true;
  size_t count = list_claims(claims, program, inputs);
  bool found = conflict_with_each_other(claims, count);
  for (size_t i = 0; !found && i < program->constants.count; i++)
    found = conflict_with_constant(claims, count, held_of(program->constants.items[i]));
  if (claims != few) free(claims);
  return found;
}

__attribute__((hot)) bool tycho_program_accepts(const tycho_program *program,
                                                const tycho_array *const *inputs, size_t count) {
  if (count != program->input_count || (count && !inputs)) return false;
  for (size_t at = 0; at < count; at++) {
    if (!inputs[at]) return false;
  }
  for (size_t at = 0; at < count; at++) {
    if (!matches(program, inputs, at)) return false;
  }
  if (recording_find_moved(&program->recording)) return false;
  return !program->writes_outside || !writes_shared_memory(program, inputs);
}
