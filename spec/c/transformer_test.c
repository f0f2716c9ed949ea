// The operations of a transformer, with the defaults and the NULLs that only C can pass.
#include "check.h"

static tycho_array *new_heads(int64_t tokens, double value) {
  tycho_array *array = NULL;
  OK(tycho_array_create(NULL, &array, &(tycho_shape){3, {tokens, 2, 4}}, TYCHO_FLOAT32, NULL));
  OK(tycho_array_fill(NULL, array, number(value)));
  return array;
}

static void check_norms(void) {
  tycho_array *x = new_matrix(NULL, 3, 8, -4), *out = NULL;
  REFUSED(tycho_array_rms_norm(NULL, NULL, x, NULL, 0));
  REFUSED(tycho_array_layer_norm(NULL, &out, NULL, NULL, NULL, 0));
  REFUSED(tycho_array_layer_norm(NULL, &out, x, NULL, NULL, -1));
  CHECK(!out);
  OK(tycho_array_rms_norm(NULL, &out, x, NULL, 48));
  CHECK(all_equal(NULL, out, -0.5F));
  OK(tycho_array_layer_norm(NULL, &out, x, NULL, NULL, 1));
  CHECK(all_equal(NULL, out, 0));
  tycho_array_release(x);
  tycho_array_release(out);
}

static void check_rope_and_attention(void) {
  tycho_array *q = new_heads(1, 3), *k = new_heads(4, 0), *v = new_heads(4, 5), *out = NULL;
  REFUSED(tycho_array_rope(NULL, &out, NULL, NULL, NULL));
  REFUSED(tycho_array_rope(NULL, &out, q, NULL, &(tycho_rope_options){.has_theta = true}));
  REFUSED(tycho_array_attention(NULL, &out, q, NULL, v, NULL));
  REFUSED(tycho_array_attention(NULL, &out, q, k, NULL, NULL));
  OK(tycho_array_rope(NULL, &out, q, NULL, NULL));
  CHECK(all_equal(NULL, out, 3));
  OK(tycho_array_attention(NULL, &out, q, k, v, NULL));
  CHECK(all_equal(NULL, out, 5));
  tycho_array *arrays[] = {q, k, v, out};
  for (int i = 0; i < 4; i++) tycho_array_release(arrays[i]);
}

// With no options the temperature is 0, which takes the first of equal logits.
static void check_sample(void) {
  tycho_array *logits = new_matrix(NULL, 1, 100, 1), *out = NULL;
  int64_t drawn = -1;
  REFUSED(tycho_array_sample(NULL, &out, NULL, NULL));
  OK(tycho_array_sample(NULL, &out, logits, NULL));
  OK(tycho_array_read(NULL, &drawn, sizeof drawn, out));
  CHECK(drawn == 0);
  tycho_array_release(logits);
  tycho_array_release(out);
}

// A repetition penalty that is left at 0 changes nothing.
static void check_penalize(void) {
  tycho_array *logits = new_matrix(NULL, 3, 1, 4), *tokens = NULL, *out = NULL;
  OK(tycho_array_argmax(NULL, &tokens, logits,
                        &(tycho_reduce_options){.has_axis = true, .axis = 1, .keepdims = true}));
  REFUSED(tycho_array_penalize(NULL, &out, logits, NULL, NULL));
  OK(tycho_array_penalize(NULL, &out, logits, tokens, NULL));
  CHECK(all_equal(NULL, out, 4));
  OK(tycho_array_penalize(NULL, &out, logits, tokens, &(tycho_penalize_options){.presence = 1}));
  CHECK(all_equal(NULL, out, 3));
  tycho_array *arrays[] = {logits, tokens, out};
  for (int i = 0; i < 3; i++) tycho_array_release(arrays[i]);
}

int main(void) {
  check_norms();
  check_rope_and_attention();
  check_sample();
  check_penalize();
  check_nothing_leaked();
  return 0;
}
