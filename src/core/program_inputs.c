// Which arrays a program can run on.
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

static Extent used_by_input(const tycho_program *program, const tycho_array *const *inputs, size_t at) {
  const Terminal *input = &program->inputs[at];
  if (!input->buffer || input->leader != at || !input->buffer->last_use) return (Extent){0};
  Extent used = held_of(input->buffer)->used;
  uintptr_t distance = distance_of(program, inputs, at);
  return (Extent){used.begin + distance, used.end + distance};
}

// Whether any input but the one at `except` overlaps the extent.
static bool meets_input(const tycho_program *program, const tycho_array *const *inputs, Extent extent,
                        size_t except) {
  for (size_t at = 0; at < program->input_count; at++) {
    if (at != except && extents_overlap(extent, used_by_input(program, inputs, at))) return true;
  }
  return false;
}

static bool meets_constant(const tycho_program *program, Extent extent) {
  for (size_t i = 0; i < program->constants.count; i++) {
    if (extents_overlap(extent, held_of(program->constants.items[i])->used)) return true;
  }
  return false;
}

// The calls were checked, and fused, as if separate buffers were apart.
__attribute__((noinline)) static bool writes_shared_memory(const tycho_program *program,
                                                           const tycho_array *const *inputs) {
  for (size_t at = 0; at < program->input_count; at++) {
    const Buffer *buffer = program->inputs[at].buffer;
    if (!buffer || !held_of(buffer)->is_written) continue;
    Extent used = used_by_input(program, inputs, at);
    if (meets_input(program, inputs, used, at) || meets_constant(program, used)) return true;
  }
  for (size_t i = 0; i < program->constants.count; i++) {
    const Held *held = held_of(program->constants.items[i]);
    if (held->is_written && meets_input(program, inputs, held->used, SIZE_MAX)) return true;
  }
  return false;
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
