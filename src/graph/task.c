// The address fields of each kind of task. A kernel of the table that has none here fails to compile.
#include "graph/task.h"

#include <string.h>

_Static_assert(offsetof(Layout, data) == 0 && offsetof(Rows, starts) == 0,
               "a layout, or rows, can stand for the field with the address");

void address_fields_add(AddressFields *list, const void *const *fields, size_t count) {
  memcpy(list->fields + list->count, fields, count * sizeof *fields);
  list->count += count;
}

// Defines list_<name>, in whose fields `t` is the task.
#define ADDRESSES(name, Task, ...)                                 \
  static void list_##name(AddressFields *list, const void *task) { \
    const Task *t = task;                                          \
    ADD_ADDRESS_FIELDS(list, __VA_ARGS__);                         \
  }

ADDRESSES(along, AlongTask, &t->x, &t->values, &t->index)
ADDRESSES(attention, AttentionTask, &t->out, &t->q, &t->k, &t->v, &t->length, &t->pages, &t->offsets,
          &t->mask, &t->sinks)
ADDRESSES(band, BandTask, &t->dst, &t->src)
ADDRESSES(compare, CompareTask, &t->a, &t->b, &t->result)
ADDRESSES(copy, CopyTask, &t->dst, &t->src)
ADDRESSES(copy_indexed, IndexedTask, &t->dst, &t->src, &t->to.entries, &t->from.entries)
ADDRESSES(count_selected, CountTask, &t->compaction.x, &t->compaction.counts, &t->host_counts)
ADDRESSES(dequantize, QuantizeTask, &t->rows.data, &t->floats.data)
ADDRESSES(epilogue, EpilogueTask, &t->out, &t->product, &t->c, &t->bias, &t->device_scale)
ADDRESSES(fill, FillTask, &t->dst)
ADDRESSES(linear_indexed, LinearIndexedTask, &t->out, &t->x, &t->weights, &t->index, &t->scales)
ADDRESSES(nonzero, NonzeroTask, &t->compaction.x, &t->compaction.counts, &t->out)
ADDRESSES(norm, NormTask, &t->out, &t->x, &t->weight, &t->bias)
ADDRESSES(pad, PadTask, &t->dst, &t->src)
ADDRESSES(penalize, PenalizeTask, &t->out, &t->logits, &t->tokens, &t->length.each, &t->start.each,
          &t->ngram.each, &t->repetition.each, &t->presence.each, &t->frequency.each)
ADDRESSES(quantize, QuantizeTask, &t->rows.data, &t->floats.data)
ADDRESSES(reduce, ReduceTask, &t->out, &t->x)
ADDRESSES(rope, RopeTask, &t->out, &t->x, &t->positions, &t->frequencies)
ADDRESSES(sample, SampleTask, &t->out, &t->logits, &t->counter, &t->seed.each, &t->top_k.each,
          &t->temperature.each, &t->top_p.each, &t->min_p.each)
ADDRESSES(scan, ScanTask, &t->out, &t->x)
ADDRESSES(searchsorted, SearchTask, &t->out, &t->values, &t->starts)
ADDRESSES(softmax, SoftmaxTask, &t->out, &t->x)
ADDRESSES(sort, SortTask, &t->values, &t->indices, &t->x)
ADDRESSES(topk, SortTask, &t->values, &t->indices, &t->x)
ADDRESSES(unique, UniqueTask, &t->compaction.x, &t->compaction.counts, &t->order, &t->values, &t->indices,
          &t->inverse, &t->counts)
ADDRESSES(unpack_fields, UnpackTask, &t->rows.data, &t->codes, &t->scales, &t->zeros, &t->offsets)
ADDRESSES(widen, WidenTask, &t->rows.data, &t->source.data)

static void list_concat(AddressFields *list, const void *task) {
  const ConcatTask *t = task;
  for (int i = 0; i < t->count; i++) ADD_ADDRESS_FIELDS(list, &t->pieces[i].dst, &t->pieces[i].src);
}

static void list_elementwise(AddressFields *list, const void *task) {
  const ElementwiseTask *t = task;
  for (int slot = 0; slot < ELEMENTWISE_SLOTS; slot++) {
    ADD_ADDRESS_FIELDS(list, &t->data[slot]);
    if (!t->flat) ADD_ADDRESS_FIELDS(list, &t->layouts[slot]);
  }
}

static void list_product(AddressFields *list, const void *task);

static void list_expression(AddressFields *list, const void *task) {
  const ExpressionTask *t = task;
  for (int i = 0; i < expression_array_count(t); i++) ADD_ADDRESS_FIELDS(list, &t->arrays[i]);
  if (t->consumer.kind == CONSUMER_REDUCE) list_reduce(list, &t->consumer.task);
  if (t->consumer.kind == CONSUMER_SOFTMAX) list_softmax(list, &t->consumer.task);
  if (t->consumer.kind == CONSUMER_NORM) list_norm(list, &t->consumer.task);
  if (t->consumer.kind == CONSUMER_PRODUCT) list_product(list, &t->consumer.task);
}

static void list_pack_fields(AddressFields *list, const void *task) {
  const PackTask *t = task;
  ADD_ADDRESS_FIELDS(list, &t->rows.data);
  for (int i = 0; i < FIELD_COUNT; i++)
    ADD_ADDRESS_FIELDS(list, &t->fields[i].parts[0].data, &t->fields[i].parts[1].data);
}

static void list_ravel(AddressFields *list, const void *task) {
  const RavelTask *t = task;
  for (int i = 0; i <= t->count; i++) ADD_ADDRESS_FIELDS(list, &t->layouts[i]);
  ADD_ADDRESS_FIELDS(list, &t->action.elements);
}

ADDRESSES(fused_norm, FusedNorm, &t->range.out.data, &t->weight, &t->bias)

static void list_product(AddressFields *list, const void *task) {
  const FusedProduct *t = task;
  ADD_ADDRESS_FIELDS(list, &t->out.data, &t->a.data, &t->b.data, &t->c.data, &t->bias, &t->norm.x.data,
                     &t->norm.weight, &t->norm.bias, &t->activation.out.data, &t->binary.out.data,
                     &t->binary.other.data, &t->residual.y.data, &t->residual.other.data);
  list_fused_norm(list, &t->residual.norm);
  list_fused_norm(list, &t->result_norm);
  list_fused_norm(list, &t->final_norm);
  for (int i = 0; i < PRODUCT_MAX_RANGES; i++) {
    ADD_ADDRESS_FIELDS(list, &t->copies[i].out.data, &t->ropes[i].out.data);
    list_fused_norm(list, &t->head_norms[i]);
  }
  list_linear_indexed(list, &t->indexed);
  list_rope(list, &t->angles);
  for (int i = 0; i < PRODUCT_MAX_SCATTERS; i++)
    ADD_ADDRESS_FIELDS(list, &t->scatters[i].data, &t->lookups[i].entries);
}

const TaskType *task_type_of(TaskKind kind) {
  static const TaskType TYPES[] = {
      [TASK_PRODUCT] = {sizeof(FusedProduct), .list_addresses = list_product},
      [TASK_QUANTIZED_PRODUCT] = {sizeof(FusedProduct), .list_addresses = list_product},
#define KERNEL(constant, name, Task) [TASK_##constant] = {sizeof(Task), .list_addresses = list_##name},
#include "ops/table/expand.h"
  };
  return TYPES[kind].size ? &TYPES[kind] : NULL;
}
