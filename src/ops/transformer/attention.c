// Scaled dot-product attention.
#include <float.h>
#include <inttypes.h>

#include "ops/transformer/operands.h"
#include "tycho/transformer.h"

enum { OWN_AXES = 3 };  // tokens, heads and size; those before them count sequences

static tycho_status check_shapes(const tycho_shape *q, const tycho_shape *k, const tycho_shape *v) {
  tycho_shape q_sequences = leading_shape(q, OWN_AXES), k_sequences = leading_shape(k, OWN_AXES);
  int64_t size = q->dims[q->rank - 1], heads = q->dims[q->rank - 2], kv_heads = k->dims[k->rank - 2];
  if (!shape_equal(k, v))
    return FAIL(ARGUMENT, "k and v must have one shape, got %s and %s", shape_text(k).text,
                shape_text(v).text);
  if (!shape_equal(&q_sequences, &k_sequences) || k->dims[k->rank - 1] != size) {
    return FAIL(
        ARGUMENT,
        "q and k must be {..., tokens, heads, size} and differ only in tokens and heads, got %s and %s",
        shape_text(q).text, shape_text(k).text);
  }
  if (kv_heads ? heads % kv_heads : heads) {
    return FAIL(ARGUMENT,
                "the heads of q must be a multiple of those of k, got %" PRId64 " and %" PRId64
                "; the axes are {..., tokens, heads, size}",
                heads, kv_heads);
  }
  if (size <= MAX_HEAD_SIZE) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "the size of a head is at most %d, got %" PRId64, MAX_HEAD_SIZE, size);
}

tycho_status run_attention(Op *op, const attention_arguments *arguments) {
  View q = arguments->q->view, k = arguments->k->view, v = arguments->v->view, length, out;
  OptionalNumber scale = arguments->scale;
  TRY(check_shapes(&q.layout.shape, &k.layout.shape, &v.layout.shape));
  if (scale.given && !(fabs(scale.value) <= FLT_MAX))
    return FAIL(ARGUMENT, "scale must be finite, got %g", scale.value);
  tycho_shape sequences = leading_shape(&q.layout.shape, OWN_AXES);
  TRY(broadcast_optional(&length, arguments->length, "length", &sequences));
  TRY(op_result(op, &out, &q.layout.shape));
  if (layout_count(&q.layout) == 0) return TYCHO_OK;

  tycho_shape queries = folded_shape(&q.layout.shape, OWN_AXES),
              keys = folded_shape(&k.layout.shape, OWN_AXES);
  TRY(op_fit_input(op, &q, &queries));
  TRY(op_fit_input(op, &k, &keys));
  TRY(op_fit_input(op, &v, &keys));
  TRY(op_fit_result(op, &out, &queries));
  AttentionTask task = {
      .out = out.layout,
      .q = q.layout,
      .k = k.layout,
      .v = v.layout,
      .length = length.layout,
      .scale = (float)(scale.given ? scale.value : 1 / sqrt((double)queries.dims[SIZE_AXIS])),
      .causal = arguments->causal,
  };
  return op_launch(op, &(KernelCall){TASK_ATTENTION, &task, .reads = {&q, &k, &v, &length}, .writes = {&out},
                                     .may_fault = arguments->length != NULL});
}

tycho_status tycho_array_attention(tycho_stream *stream, tycho_array **out, const tycho_array *q,
                                   const tycho_array *k, const tycho_array *v,
                                   const tycho_attention_options *options) {
  tycho_attention_options given = options ? *options : (tycho_attention_options){0};
  attention_arguments arguments = {q, k, v, given.causal, given.length, {given.has_scale, given.scale}};
  return call_attention(stream, &out, &arguments);
}
