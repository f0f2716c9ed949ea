// Scaled dot-product attention.
#include <float.h>
#include <inttypes.h>

#include "ops/operands.h"
#include "tycho/transformer.h"

enum { OWN_AXES = 3 };  // tokens, heads and size; those before them count sequences

static tycho_status launch_attention(const Launch *launch, const void *task) {
  return launch->backend->attention(launch->queue, task, launch->workspace, launch->fault);
}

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

static tycho_status check_operands(const Op *op, const View *q, const View *k, const View *v) {
  TRY(check_floats(op, q, "q", OWN_AXES, "queries, heads, size"));
  TRY(check_floats(op, k, "k", OWN_AXES, "keys, heads, size"));
  TRY(check_floats(op, v, "v", OWN_AXES, "keys, heads, size"));
  TRY(op_check_same_dtype(q->layout.dtype, k->layout.dtype));
  TRY(op_check_same_dtype(q->layout.dtype, v->layout.dtype));
  return check_shapes(&q->layout.shape, &k->layout.shape, &v->layout.shape);
}

static tycho_status attend(Op *op, const tycho_array *given, View q, View k, View v,
                           const tycho_attention_options *options) {
  View length, out;
  TRY(check_operands(op, &q, &k, &v));
  if (options->has_scale && !(fabs(options->scale) <= FLT_MAX))
    return FAIL(ARGUMENT, "scale must be finite, got %g", options->scale);
  tycho_shape sequences = leading_shape(&q.layout.shape, OWN_AXES);
  TRY(read_integers(op, &length, options->length, "length", &sequences));
  TRY(op_output(op, &out, given, &q, &q.layout.shape, q.layout.dtype));
  if (layout_count(&q.layout) == 0) return TYCHO_OK;

  tycho_shape queries = folded_shape(&q.layout.shape, OWN_AXES),
              keys = folded_shape(&k.layout.shape, OWN_AXES);
  TRY(fit_input(op, &q, &queries));
  TRY(fit_input(op, &k, &keys));
  TRY(fit_input(op, &v, &keys));
  AttentionTask task = {
      .q = q.layout,
      .k = k.layout,
      .v = v.layout,
      .length = length.layout,
      .scale = (float)(options->has_scale ? options->scale : 1 / sqrt((double)queries.dims[SIZE_AXIS])),
      .causal = options->causal,
  };
  const Backend *backend = op->stream->device->backend;
  KernelCall kernel = {
      launch_attention,
      &task,
      &task.out,
      TASK_ATTENTION,
      "attention",
      .workspace = backend->attention_workspace ? backend->attention_workspace(&task) : 0,
      .may_fault = options->length != NULL,
      .inputs = {&q, &k, &v, &length},
  };
  return run_kernel(op, &kernel, &out, &queries);
}

tycho_status tycho_array_attention(tycho_stream *stream, tycho_array **out, const tycho_array *q,
                                   const tycho_array *k, const tycho_array *v,
                                   const tycho_attention_options *options) {
  static const tycho_attention_options DEFAULTS = {0};
  REQUIRE(out);
  REQUIRE(q);
  REQUIRE(k);
  REQUIRE(v);
  Op op;
  TRY(op_open(&op, stream, q->view.device));
  return op_close(&op, out, attend(&op, *out, q->view, k->view, v->view, options ? options : &DEFAULTS));
}
