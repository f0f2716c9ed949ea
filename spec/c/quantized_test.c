// Quantised arrays through the C API, and NULL arguments.
#include "check.h"

static void multiplies_described_weights(tycho_stream *stream) {
  tycho_array *bytes = NULL, *scale = new_matrix(stream, 1, 1, 0.5), *x = new_matrix(stream, 2, 32, 1),
              *out = NULL;
  OK(tycho_array_create(stream, &bytes, &(tycho_shape){1, {48}}, TYCHO_UINT8, NULL));
  OK(tycho_array_fill(stream, bytes, number(0xC9)));
  tycho_quantized_description description = {
      .shape = {2, {3, 32}},
      .zero = 8,
      .codes.parts = {{bytes, .bits = 4, .rows.rest = 128, .columns.rest = 4}},
      .scales.array = scale};
  tycho_quantized *weights = NULL, *last = NULL;
  OK(tycho_quantized_pack(stream, &weights, &description));
  OK(tycho_quantized_matmul(stream, &out, x, weights, &(tycho_gemm_options){.trans_b = true}, NULL));
  CHECK(tycho_array_count(out) == 6 && all_equal(stream, out, 16 * 0.5F * (1 + 4)));

  tycho_array *rows = NULL;
  OK(tycho_array_slice(&rows, tycho_quantized_rows(weights), 0, 1, 3, 1));
  OK(tycho_quantized_with_rows(&last, weights, rows));
  tycho_quantized_release(weights);
  tycho_quantized_info info = tycho_quantized_get_info(last);
  CHECK(info.bits == 4 && info.shape.dims[0] == 2 && info.shape.dims[1] == 32);
  tycho_quantized_release(last);

  description.codes.parts[0].columns.count = TYCHO_MAX_DIGITS + 1;
  REFUSED(tycho_quantized_pack(stream, &weights, &description));
  description.codes.parts[0].columns =
      (tycho_bit_strides){1, {{INT64_C(1) << 62, INT64_MAX - 3}}, INT64_MAX - 3};
  REFUSED(tycho_quantized_pack(stream, &weights, &description));
  tycho_array *arrays[] = {bytes, scale, x, out, rows};
  for (size_t i = 0; i < sizeof arrays / sizeof(void *); i++) tycho_array_release(arrays[i]);
}

static void refuses_what_is_missing(tycho_stream *stream) {
  tycho_array *x = new_matrix(stream, 2, 32, 1), *out = NULL;
  tycho_quantized *weights = NULL, *result = NULL;
  OK(tycho_array_quantize(stream, &weights, x, "int8", NULL));
  tycho_quantized_release(tycho_quantized_retain(weights));
  REFUSED(tycho_array_quantize(stream, &result, x, NULL, NULL));
  REFUSED(tycho_quantized_pack(stream, &result, &(tycho_quantized_description){0}));
  REFUSED(tycho_quantized_unpack(stream, NULL, weights));
  REFUSED(tycho_quantized_dequantize(stream, &out, NULL, TYCHO_FLOAT32));
  REFUSED(tycho_quantized_take(stream, &out, weights, NULL, 0));
  REFUSED(tycho_quantized_matmul(stream, &out, x, NULL, NULL, NULL));
  REFUSED(tycho_gemm_plan_run_quantized(stream, &out, NULL, x, weights, NULL));
  REFUSED(tycho_quantized_linear_indexed(stream, &out, x, weights, NULL, NULL));
  REFUSED(tycho_quantized_concat(stream, &result, (const tycho_quantized *[]){weights, NULL}, 2, 0));
  REFUSED(tycho_quantized_stack(stream, &result, NULL, 0, 0));
  REFUSED(tycho_quantized_with_settings(&result, weights, NULL));
  CHECK(!out && !result && !tycho_quantized_rows(NULL));
  tycho_quantized_release(weights);
  tycho_array_release(x);
}

int main(void) {
  tycho_stream *stream = new_stream();
  multiplies_described_weights(stream);
  refuses_what_is_missing(stream);
  tycho_stream_release(stream);
  check_nothing_leaked();
  return 0;
}
