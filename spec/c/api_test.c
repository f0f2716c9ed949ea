// The C API with no Lua: a small job on two streams, references, and calls that are refused.
#include <string.h>

#include "check.h"

static void runs_a_layer_on_two_streams(void) {
  tycho_stream *upload = new_stream(), *compute = new_stream();
  tycho_array *x = new_matrix(upload, 2, 2, 0), *w = new_matrix(NULL, 2, 2, 0), *y = NULL, *best = NULL;
  OK(tycho_array_write(upload, x, (float[]){1, 2, 3, -4}, 4 * sizeof(float)));
  OK(tycho_array_write(NULL, w, (float[]){0, 1, 1, 0}, 4 * sizeof(float)));
  tycho_gemm_plan *plan = NULL;
  tycho_gemm_config config = {.m = 2, .n = 2, .k = 2, .options.activation = TYCHO_ACTIVATION_RELU};
  OK(tycho_gemm_plan_create(&plan, default_device(), &config));
  OK(tycho_gemm_plan_run(compute, &y, plan, x, w, NULL));
  OK(tycho_array_argmax(compute, &best, y, &(tycho_reduce_options){.has_axis = true, .axis = -1}));
  tycho_gemm_plan_release(plan);
  tycho_array_release(x);
  tycho_array_release(w);
  tycho_stream_release(upload);
  tycho_stream_release(compute);

  float values[4];
  int64_t positions[2];
  OK(tycho_array_read(NULL, values, sizeof values, y));
  OK(tycho_array_read(NULL, positions, sizeof positions, best));
  CHECK(values[0] == 2 && values[1] == 1 && values[2] == 0 && values[3] == 3);
  CHECK(positions[0] == 0 && positions[1] == 1);
  tycho_array_release(y);
  tycho_array_release(best);
}

static void reduces_a_list_of_axes(void) {
  tycho_array *x = new_matrix(NULL, 2, 2, 0), *variance = NULL, *sums = NULL;
  OK(tycho_array_write(NULL, x, (float[]){1, 2, 6, 3}, 4 * sizeof(float)));
  tycho_reduce_options options = {.axes = (int64_t[]){-1, 0}, .axis_count = 2};
  OK(tycho_array_var(NULL, &variance, x, 2, &options));
  OK(tycho_array_cumsum(NULL, &sums, x, &(tycho_scan_options){.include_initial = true}));
  float values[5];
  OK(tycho_array_read(NULL, values, sizeof(float), variance));
  CHECK(values[0] == 7);
  OK(tycho_array_read(NULL, values, sizeof values, sums));
  CHECK(values[0] == 0 && values[4] == 12);
  options.axis_count = -1;
  REFUSED(tycho_array_sum(NULL, &variance, x, &options));
  tycho_array_release(x);
  tycho_array_release(variance);
  tycho_array_release(sums);
}

static void lives_until_the_last_release(void) {
  tycho_stream *stream = new_stream();
  tycho_array *x = new_matrix(stream, 1, 1, 3);
  tycho_event *event = NULL;
  OK(tycho_event_create(&event, default_device()));
  tycho_stream_release(tycho_stream_retain(stream));
  tycho_array_release(tycho_array_retain(x));
  tycho_event_release(tycho_event_retain(event));
  CHECK(tycho_memory_get_stats(default_device(), TYCHO_SPACE_DEVICE).live_objects == 3);
  OK(tycho_event_record(stream, event));
  CHECK(all_equal(stream, x, 3));
  tycho_stream_release(stream);
  tycho_array_release(x);
  tycho_event_release(event);
}

static void refuses_null_for_streams_and_events(void) {
  tycho_stream *stream = new_stream(), *none = NULL;
  tycho_event *event = NULL;
  bool flag = false;
  double ms = 0;
  REFUSED(tycho_device_find(NULL, "cpu"));
  REFUSED(tycho_device_synchronize(NULL));
  REFUSED(tycho_memory_trim(NULL, TYCHO_SPACE_DEVICE));
  REFUSED(tycho_memory_set_limit(NULL, TYCHO_SPACE_DEVICE, 0));
  REFUSED(tycho_stream_create(NULL, default_device(), 0));
  REFUSED(tycho_stream_create(&none, NULL, 0));
  REFUSED(tycho_stream_borrow(&none, NULL, NULL));
  REFUSED(tycho_stream_default(&none, NULL));
  REFUSED(tycho_stream_synchronize(NULL));
  REFUSED(tycho_stream_query(stream, NULL));
  REFUSED(tycho_stream_wait_event(stream, NULL));
  REFUSED(tycho_stream_wait_stream(stream, NULL));
  REFUSED(tycho_stream_touch(stream, NULL, 1, NULL, 0));
  REFUSED(tycho_stream_touch(stream, NULL, 0, (const tycho_array *[]){NULL}, 1));
  REFUSED(tycho_stream_enqueue(stream, NULL, NULL));
  REFUSED(tycho_stream_memcpy(stream, NULL, &ms, sizeof ms));
  REFUSED(tycho_event_create(&event, NULL));
  REFUSED(tycho_event_record(stream, NULL));
  REFUSED(tycho_event_synchronize(NULL));
  REFUSED(tycho_event_query(NULL, &flag));
  REFUSED(tycho_event_elapsed_ms(&ms, NULL, NULL));
  CHECK(!none && !event);
  tycho_stream_release(stream);
}

static void refuses_null_for_arrays_and_plans(void) {
  tycho_array *x = new_matrix(NULL, 1, 1, 3), *out = NULL;
  tycho_gemm_plan *plan = NULL;
  tycho_shape shape = {1, {1}};
  float value = 0;
  REFUSED(tycho_array_create(NULL, NULL, &shape, TYCHO_FLOAT32, NULL));
  REFUSED(tycho_array_create(NULL, &out, NULL, TYCHO_FLOAT32, NULL));
  REFUSED(tycho_array_wrap(&out, NULL, &shape, TYCHO_FLOAT32, NULL));
  REFUSED(tycho_array_wrap(&out, &value, NULL, TYCHO_FLOAT32, NULL));
  REFUSED(tycho_array_resize(NULL, x, NULL));
  REFUSED(tycho_array_synchronize(NULL));
  REFUSED(tycho_array_slice(NULL, x, 0, 0, 1, 1));
  REFUSED(tycho_array_select(&out, NULL, 0, 0));
  REFUSED(tycho_array_reshape(&out, x, NULL));
  REFUSED(tycho_array_permute(&out, x, NULL, 2));
  REFUSED(tycho_array_transpose(&out, NULL));
  REFUSED(tycho_array_view(&out, NULL, NULL, TYCHO_DTYPE_NONE));
  REFUSED(tycho_array_copy(NULL, x, NULL));
  REFUSED(tycho_array_copy_now(NULL, NULL, x));
  REFUSED(tycho_array_write(NULL, x, NULL, sizeof value));
  REFUSED(tycho_array_read(NULL, NULL, sizeof value, x));
  REFUSED(tycho_array_fill(NULL, NULL, number(0)));
  REFUSED(tycho_array_cast(NULL, NULL, x, TYCHO_INT32));
  REFUSED(tycho_array_contiguous(NULL, &out, NULL));
  REFUSED(tycho_array_to(NULL, &out, x, NULL, TYCHO_SPACE_HOST));
  REFUSED(tycho_array_argmax(NULL, &out, NULL, NULL));
  REFUSED(tycho_array_matmul(NULL, &out, x, NULL, NULL, NULL));
  REFUSED(tycho_gemm_plan_create(&plan, default_device(), NULL));
  REFUSED(tycho_gemm_plan_run(NULL, &out, NULL, x, x, NULL));
  REFUSED(tycho_gemm_plan_set_algorithm(NULL, 0));
  CHECK(!out && !plan && all_equal(NULL, x, 3));
  tycho_array_release(x);
}

static void refuses_values_that_lua_cannot_pass(void) {
  tycho_array *out = NULL;
  REFUSED(tycho_array_create(NULL, &out, &(tycho_shape){.rank = -1}, TYCHO_FLOAT32, NULL));
  REFUSED(tycho_array_create(NULL, &out, &(tycho_shape){.rank = TYCHO_MAX_RANK + 1}, TYCHO_FLOAT32, NULL));
  REFUSED(tycho_array_create(NULL, &out, &(tycho_shape){1, {INT64_MAX}}, TYCHO_FLOAT32, NULL));
  REFUSED(tycho_array_create(NULL, &out, &(tycho_shape){0}, TYCHO_DTYPE_NONE, NULL));
  CHECK(!out);
}

int main(void) {
  CHECK(strcmp(tycho_version(), TYCHO_VERSION) == 0);
  tycho_array_release(NULL);
  tycho_stream_release(NULL);
  tycho_event_release(NULL);
  tycho_gemm_plan_release(NULL);
  runs_a_layer_on_two_streams();
  reduces_a_list_of_axes();
  lives_until_the_last_release();
  refuses_null_for_streams_and_events();
  refuses_null_for_arrays_and_plans();
  refuses_values_that_lua_cannot_pass();
  check_nothing_leaked();
  return 0;
}
