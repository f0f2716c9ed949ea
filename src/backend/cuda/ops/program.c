// Finding the kernel of a program, and packing its argument.
#include "backend/cuda/ops/program.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "backend/cuda/gemm/kernel_name.h"
#include "backend/cuda/ops/divisor.h"
#include "backend/cuda/ops/program_source.h"

_Static_assert(sizeof(Divisor) == DIVISOR_WORDS * sizeof(uint64_t), "a divisor fills its words");
_Static_assert(MAX_PROGRAM_WORDS <= UINT8_MAX && MAX_GPUS <= UINT8_MAX, "a variant counts in bytes");

typedef struct Program {
  Variant variant;
  uint64_t words[MAX_PROGRAM_WORDS];
} Program;

static void add_word(Program *program, uint64_t word) {
  program->words[program->variant.word_count++] = word;
}

static ArrayAccess access_of(const Layout *layout, int64_t lanes) {
  int last = layout->shape.rank - 1;
  int64_t size = dtype_size(layout->dtype), outer_strides = 0, count = layout->shape.dims[last];
  bool is_flat = layout->strides[last] == 1;
  for (int axis = last - 1; axis >= 0; count *= layout->shape.dims[axis--]) {
    outer_strides |= layout->strides[axis];
    is_flat &= layout->strides[axis] == count;
  }
  int64_t misalignment = (lanes * size < WIDEST_LOAD_BYTES ? lanes * size : WIDEST_LOAD_BYTES) - 1;
  bool is_aligned = ((intptr_t)layout->data & misalignment) == 0;
  bool stays_in_row = (layout->shape.dims[last] & (lanes - 1)) == 0;
  if (is_flat && is_aligned) return ACCESS_FLAT;
  if (layout->strides[last] == 0 && (stays_in_row || !outer_strides)) return ACCESS_REPEATED;
  bool has_vectors = layout->strides[last] == 1 && is_aligned && ((outer_strides * size) & misalignment) == 0;
  return has_vectors && stays_in_row ? ACCESS_ROWS : ACCESS_SCATTERED;
}

static void add_arrays(Program *program, const ExpressionTask *task) {
  Variant *variant = &program->variant;
  const tycho_shape *shape = &task->arrays->shape;
  for (int i = 0; i < expression_array_count(task); i++) {
    ArrayVariant *array = &variant->arrays[i];
    array->dtype = (uint8_t)task->arrays[i].dtype;
    array->access = (uint8_t)access_of(&task->arrays[i], variant->kernel.lanes);
    if (i >= task->input_count) array->node = task->stored[i - task->input_count];
    if (array->access != ACCESS_FLAT) variant->rank = (uint8_t)shape->rank;
  }
  for (int back = 0; back < variant->rank; back++, variant->word_count += DIVISOR_WORDS) {
    Divisor divisor = divisor_of(shape->dims[shape->rank - 1 - back]);
    memcpy(&program->words[variant->word_count], &divisor, sizeof divisor);
  }
  for (int i = 0; i < expression_array_count(task); i++) {
    const Layout *layout = &task->arrays[i];
    variant->arrays[i].word = variant->word_count;
    add_word(program, (uintptr_t)layout->data);
    for (int axis = shape->rank - 1; axis >= 0 && variant->arrays[i].access != ACCESS_FLAT; axis--)
      add_word(program, (uint64_t)(layout->strides[axis] * dtype_size(layout->dtype)));
  }
}

// The bits of a number in its working dtype. A narrower integer lies in the low ones.
static uint64_t number_bits(const ExpressionNode *node) {
  tycho_dtype working = dtype_working(node->dtype);
  double value = scalar_to_double(node->number);
  if (working == TYCHO_FLOAT32) return (uint32_t)float_to_bits((float)value);
  return working == TYCHO_FLOAT64 ? double_to_bits(value) : node->number.as.u;
}

// Squares and cubes are common. With such an exponent in the source, the general power is never compiled.
static void spell_exponent(Variant *variant, const ExpressionTask *task, int index) {
  double value = scalar_to_double(task->nodes[index].number);
  if (task->nodes[index].kind == NODE_NUMBER && (value == 2 || value == 3))
    variant->nodes[index].literal = (uint8_t)value;
}

static void add_nodes(Program *program, const ExpressionTask *task) {
  for (int i = 0; i < task->node_count; i++) {
    const ExpressionNode *node = &task->nodes[i];
    NodeVariant *variant = &program->variant.nodes[i];
    *variant = (NodeVariant){.kind = (uint8_t)node->kind, .dtype = (uint8_t)node->dtype};
    variant->operands[0] = node->kind == NODE_NUMBER ? program->variant.word_count : node->operands[0];
    if (node->kind == NODE_NUMBER) add_word(program, number_bits(node));
    if (node->kind != NODE_APPLY) continue;
    variant->operation = (uint8_t)node->operation;
    variant->promoted = (uint8_t)node->promoted;
    for (int k = 1; k < node_operand_count(node); k++) variant->operands[k] = node->operands[k];
    if (node->operation == TYCHO_ELEMENTWISE_POW) spell_exponent(&program->variant, task, node->operands[1]);
  }
}

static void describe(Program *program, int device, const ExpressionTask *task, const ProgramKernel *kernel) {
  Variant *variant = &program->variant;
  memset(variant, 0, offsetof(Variant, nodes));
  variant->kernel = *kernel;
  variant->device = (uint8_t)device;
  variant->input_count = (uint8_t)task->input_count;
  variant->output_count = (uint8_t)task->output_count;
  variant->node_count = (uint8_t)task->node_count;
  variant->returned = task->consumer.kind == CONSUMER_NONE ? task->stored[0] : (uint8_t)task->consumer.node;
  variant->is_long = layout_count(task->arrays) > INT32_MAX;
  add_arrays(program, task);
  add_nodes(program, task);
}

__attribute__((cold, noinline)) static tycho_status generate(DeviceFunction **function,
                                                             const Variant *variant) {
  char *source = NULL, *name = NULL;
  TRY(program_print(&source, &name, variant));
  tycho_status status = cuda_generate(function, variant->device, source, name);
  free(source);
  free(name);
  return status;
}

// Printing the source takes longer than a launch, so recent kernels are found by their variant.
static tycho_status find_kernel(DeviceFunction **function, const Variant *variant) {
  enum { REMEMBERED = 1024 };
  static struct {
    XXH128_hash_t key;
    DeviceFunction *function;
  } remembered[REMEMBERED];  // kernels are queued one at a time: see backend.h
  XXH128_hash_t key =
      XXH3_128bits(variant, offsetof(Variant, nodes) + variant->node_count * sizeof(NodeVariant));
  size_t slot = key.low64 % REMEMBERED;
  if (!remembered[slot].function || !XXH128_isEqual(remembered[slot].key, key)) {
    TRY(generate(function, variant));
    remembered[slot].key = key;
    remembered[slot].function = *function;
  }
  *function = remembered[slot].function;
  return TYCHO_OK;
}

__attribute__((hot)) tycho_status cuda_launch_program(Queue queue, const Producer *producer,
                                                      const ProgramKernel *kernel, LaunchShape shape,
                                                      void **arguments) {
  Program program;
  describe(&program, queue.device, producer->task, kernel);
  program.variant.is_chained = producer->chaining.link >= LINK_OVERLAPS || producer->chaining.followed;
  shape.link = program.variant.is_chained ? producer->chaining.link : LINK_NEVER;
  DeviceFunction *function = NULL;
  TRY(find_kernel(&function, &program.variant));
  arguments[0] = program.words;
  return cuda_launch_function(queue, function, &shape, arguments);
}

tycho_status cuda_launch_consumer(Queue queue, const Producer *producer, const ProgramKernel *kernel,
                                  tycho_dtype dtype, LaunchShape shape, void **arguments) {
  if (producer) return cuda_launch_program(queue, producer, kernel, shape, arguments);
  char source[96], name[128];
  arguments[0] = &(char){0};  // InMemory, which has no member
  (void)snprintf(source, sizeof source, "#include \"%s\"", kernel->header);
  (void)snprintf(name, sizeof name, "%s<Vector<%s, %d>, %d>", kernel->name, element_type_name(dtype),
                 kernel->lanes, kernel->option);
  DeviceFunction *function = NULL;
  TRY(cuda_generate(&function, queue.device, source, name));
  return cuda_launch_function(queue, function, &shape, arguments);
}
