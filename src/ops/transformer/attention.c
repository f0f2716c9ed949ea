// Scaled dot-product attention.
#include <float.h>
#include <inttypes.h>

#include "ops/transformer/operands.h"
#include "tycho/transformer.h"

enum { OWN_AXES = 3 };  // tokens, heads and size; those before them count sequences or pages

typedef struct Operands {
  View q, k, v, length, mask, sinks, pages, offsets;
  tycho_shape sequences;
  int64_t capacity;  // the most keys of a sequence
} Operands;

static int64_t own_dim(const View *view, int axis) {
  return view->layout.shape.dims[view->layout.shape.rank - 1 - SIZE_AXIS + axis];
}

static tycho_status refuse_shapes(const Operands *given, const char *rule) {
  return FAIL(ARGUMENT, "%s, got %s and %s", rule, shape_text(&given->q.layout.shape).text,
              shape_text(&given->k.layout.shape).text);
}

static tycho_status check_heads(const Operands *given) {
  const tycho_shape *k = &given->k.layout.shape, *v = &given->v.layout.shape;
  int64_t size = own_dim(&given->q, SIZE_AXIS), heads = own_dim(&given->q, HEAD_AXIS);
  int64_t kv_heads = own_dim(&given->k, HEAD_AXIS);
  if (!shape_equal(k, v))
    return FAIL(ARGUMENT, "k and v must have one shape, got %s and %s", shape_text(k).text,
                shape_text(v).text);
  if (own_dim(&given->k, SIZE_AXIS) != size)
    return refuse_shapes(given, "q and k must be {..., tokens, heads, size} with one size");
  if (kv_heads ? heads % kv_heads : heads) {
    return FAIL(ARGUMENT,
                "the heads of q must be a multiple of those of k, got %" PRId64 " and %" PRId64
                "; the axes are {..., tokens, heads, size}",
                heads, kv_heads);
  }
  if (size <= MAX_HEAD_SIZE) return TYCHO_OK;
  return FAIL(UNSUPPORTED, "the size of a head is at most %d, got %" PRId64, MAX_HEAD_SIZE, size);
}

static bool has_packed_keys(const attention_arguments *arguments) {
  return arguments->offsets && arguments->k->view.layout.shape.rank == OWN_AXES;
}

// The keys say how many sequences there are, unless they are packed too.
static tycho_status find_packed_sequences(Operands *given, const attention_arguments *arguments) {
  const tycho_shape *offsets = &given->offsets.layout.shape;
  if (offsets->rank != 1)
    return FAIL(ARGUMENT, "offsets must have the shape {sequences}, got %s", shape_text(offsets).text);
  if (given->q.layout.shape.rank != OWN_AXES || given->k.layout.shape.rank > OWN_AXES + 1) {
    return refuse_shapes(given,
                         "with offsets, q must be {queries, heads, size}, and k may have one more axis");
  }
  if (!offsets->dims[0] && own_dim(&given->q, TOKEN_AXIS))
    return FAIL(ARGUMENT, "offsets must start at 0, but it is empty");
  if (has_packed_keys(arguments)) {
    given->sequences = *offsets;
    if (own_dim(&given->q, TOKEN_AXIS) == own_dim(&given->k, TOKEN_AXIS)) return TYCHO_OK;
    return refuse_shapes(given, "offsets divides both q and k, so they must have as many tokens");
  }
  const tycho_shape *owner = arguments->pages ? &given->pages.layout.shape : &given->k.layout.shape;
  int64_t count = owner->rank > 1 ? owner->dims[0] : 1;
  given->sequences = shape_flat(count);
  if (offsets->dims[0] == count || offsets->dims[0] == count + 1) return TYCHO_OK;
  return FAIL(ARGUMENT,
              "offsets must have an entry for each of the %" PRId64
              " sequences of %s, or one more, got %" PRId64,
              count, arguments->pages ? "pages" : "k", offsets->dims[0]);
}

static tycho_status find_sequences(Operands *given, const attention_arguments *arguments) {
  const tycho_shape *k = &given->k.layout.shape;
  if (arguments->pages && k->rank != OWN_AXES + 1) {
    return FAIL(ARGUMENT, "with pages, k must have the shape {pages, page_size, heads, size}, got %s",
                shape_text(k).text);
  }
  if (arguments->offsets) return find_packed_sequences(given, arguments);
  tycho_shape k_sequences = leading_shape(k, OWN_AXES);
  given->sequences = leading_shape(&given->q.layout.shape, OWN_AXES);
  if (arguments->pages || shape_equal(&given->sequences, &k_sequences)) return TYCHO_OK;
  return refuse_shapes(given,
                       "q and k must be {..., tokens, heads, size} and differ only in tokens and heads");
}

static tycho_status broadcast(View *view, const char *name, const tycho_shape *shape) {
  if (layout_broadcast(&view->layout, shape)) return TYCHO_OK;
  return FAIL(ARGUMENT, "%s must broadcast to %s, got %s", name, shape_text(shape).text,
              shape_text(&view->layout.shape).text);
}

static tycho_status check_pages(Operands *given) {
  tycho_shape lists = given->sequences;
  int64_t count = given->pages.layout.shape.dims[given->pages.layout.shape.rank - 1];
  lists.dims[lists.rank++] = count;
  TRY(broadcast(&given->pages, "pages", &lists));
  if (__builtin_mul_overflow(given->capacity, count, &given->capacity) || given->capacity > INT64_C(1) << 53)
    return FAIL(UNSUPPORTED, "the pages of a sequence hold at most 2^53 keys");
  if (given->k.layout.shape.dims[0] || !layout_count(&given->pages.layout)) return TYCHO_OK;
  return FAIL(ARGUMENT, "pages must be empty, because k has no page");
}

static tycho_status check_mask(Operands *given) {
  tycho_dtype dtype = given->mask.layout.dtype;
  if (dtype != TYCHO_BOOL && dtype != TYCHO_FLOAT32 && !is_half(dtype)) {
    return FAIL(ARGUMENT, "mask must be bool, float32, float16 or bfloat16, got %s; convert it with `cast`",
                tycho_dtype_name(dtype));
  }
  tycho_shape scores = leading_shape(&given->q.layout.shape, OWN_AXES);
  scores.dims[scores.rank++] = own_dim(&given->q, HEAD_AXIS);
  scores.dims[scores.rank++] = own_dim(&given->q, TOKEN_AXIS);
  scores.dims[scores.rank++] = given->capacity;
  TRY(shape_check(&scores, TYCHO_BOOL));
  return broadcast(&given->mask, "mask", &scores);
}

static tycho_status check_arrays(Operands *given, const attention_arguments *arguments) {
  TRY(check_heads(given));
  TRY(find_sequences(given, arguments));
  TRY(broadcast_optional(&given->length, arguments->length, "length", &given->sequences));
  tycho_shape heads = shape_flat(own_dim(&given->q, HEAD_AXIS));
  TRY(broadcast_optional(&given->sinks, arguments->sinks, "sinks", &heads));
  given->capacity = own_dim(&given->k, TOKEN_AXIS);
  if (arguments->pages) TRY(check_pages(given));
  return arguments->mask ? check_mask(given) : TYCHO_OK;
}

static tycho_status check_numbers(const attention_arguments *arguments) {
  OptionalNumber scale = arguments->scale, window = arguments->window, softcap = arguments->softcap;
  if (scale.given && !(fabs(scale.value) <= FLT_MAX))
    return FAIL(ARGUMENT, "scale must be finite, got %g", scale.value);
  if (window.given && !(window.value >= 1 && isfinite(window.value) && window.value == floor(window.value)))
    return FAIL(ARGUMENT, "window must be a positive integer, got %g", window.value);
  if (softcap.given && !(softcap.value >= FLT_MIN && softcap.value <= FLT_MAX))
    return FAIL(ARGUMENT, "softcap must be positive and finite, got %g", softcap.value);
  return TYCHO_OK;
}

// Gives the arrays the ranks that the task has.
static tycho_status fold_sequences(Op *op, Operands *given, View *out) {
  tycho_shape queries = folded_shape(&given->q.layout.shape, OWN_AXES);
  tycho_shape keys = folded_shape(&given->k.layout.shape, OWN_AXES);
  TRY(op_regularize_input(op, &given->q));
  TRY(op_regularize_input(op, &given->k));
  TRY(op_regularize_input(op, &given->v));
  TRY(op_regularize_result(op, out));
  TRY(op_fit_input(op, &given->q, &queries));
  TRY(op_fit_input(op, &given->k, &keys));
  TRY(op_fit_input(op, &given->v, &keys));
  if (layout_count(&given->pages.layout)) {
    tycho_shape lists = folded_shape(&given->pages.layout.shape, 1);
    if (!layout_reshape(&given->pages.layout, &lists)) TRY(op_fit_input(op, &given->pages, &lists));
  }
  return op_fit_result(op, out, &queries);
}

// An array without elements is as good as absent.
static Layout optional_layout(const View *view) {
  return layout_count(&view->layout) ? view->layout : view_or_nothing(NULL).layout;
}

tycho_status run_attention(Op *op, const attention_arguments *arguments) {
  Operands given = {.q = arguments->q->view,
                    .k = arguments->k->view,
                    .v = arguments->v->view,
                    .mask = view_or_nothing(arguments->mask),
                    .pages = view_or_nothing(arguments->pages),
                    .offsets = view_or_nothing(arguments->offsets)};
  View out;
  TRY(check_arrays(&given, arguments));
  TRY(check_numbers(arguments));
  TRY(op_result(op, &out, &given.q.layout.shape));
  if (layout_count(&given.q.layout) == 0) return TYCHO_OK;

  TRY(fold_sequences(op, &given, &out));
  OptionalNumber scale = arguments->scale, window = arguments->window;
  AttentionTask task = {
      .out = out.layout,
      .q = given.q.layout,
      .k = given.k.layout,
      .v = given.v.layout,
      .length = optional_layout(&given.length),
      .pages = optional_layout(&given.pages),
      .offsets = optional_layout(&given.offsets),
      .mask = optional_layout(&given.mask),
      .sinks = optional_layout(&given.sinks),
      .sequences = shape_count(&given.sequences),
      .capacity = given.capacity,
      .window = window.given && window.value < (double)given.capacity ? (int64_t)window.value : 0,
      .scale = (float)(scale.given ? scale.value : 1 / sqrt((double)own_dim(&given.q, SIZE_AXIS))),
      .softcap = arguments->softcap.given ? (float)arguments->softcap.value : 0,
      .device = op->stream->device->index,
      .causal = arguments->causal || window.given,
      .batch_invariant = op->stream->batch_invariant,
      .packed_keys = has_packed_keys(arguments),
  };
  return op_launch(
      op, &(KernelCall){TASK_ATTENTION, &task,
                        .reads = {&given.q, &given.k, &given.v, &given.length, &given.pages, &given.offsets,
                                  &given.mask, &given.sinks},
                        .writes = {&out},
                        .may_fault = arguments->length || arguments->pages || arguments->offsets});
}

tycho_status tycho_array_attention(tycho_stream *stream, tycho_array **out, const tycho_array *q,
                                   const tycho_array *k, const tycho_array *v,
                                   const tycho_attention_options *options) {
  tycho_attention_options given = options ? *options : (tycho_attention_options){0};
  attention_arguments arguments = {.q = q,
                                   .k = k,
                                   .v = v,
                                   .causal = given.causal,
                                   .length = given.length,
                                   .scale = {given.has_scale, given.scale},
                                   .window = {given.window != 0, (double)given.window},
                                   .softcap = {given.softcap != 0, given.softcap},
                                   .mask = given.mask,
                                   .sinks = given.sinks,
                                   .pages = given.pages,
                                   .offsets = given.offsets};
  return call_attention(stream, &out, &arguments);
}
