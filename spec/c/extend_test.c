// Kernels, foreign functions and scratch memory, as a C program uses them.
#include <string.h>
#include <threads.h>

#include "check.h"

enum { THREADS = 3 };

static tycho_value scalar(double value) {
  return (tycho_value){TYCHO_VALUE_SCALAR, {.scalar = number(value)}};
}

static tycho_foreign *declare(const char *name, const char *signature, const char *destructor) {
  tycho_foreign *foreign = NULL;
  OK(tycho_foreign_create(&foreign, &(tycho_foreign_config){NULL, name, signature, destructor}));
  return foreign;
}

static void *use_foreign_functions(void *unused) {
  tycho_foreign *duplicate = declare("strdup", "void*(const char*)", "free");
  tycho_foreign *fill = declare("memset", "void(void*, int, size_t)", NULL);
  tycho_foreign *parse = declare("atol", "long(const void*)", NULL);
  tycho_stream *stream = new_stream();
  for (int round = 0; round < 50; round++) {
    tycho_value text, parsed;
    OK(tycho_foreign_call(stream, &text, duplicate, &(tycho_value){TYCHO_VALUE_STRING, {.string = "1234"}}, 1,
                          NULL));
    OK(tycho_foreign_enqueue(stream, fill, (tycho_value[]){text, scalar('7'), scalar(2)}, 3, NULL));
    OK(tycho_foreign_call(NULL, &parsed, parse, &text, 1, NULL));
    CHECK(parsed.kind == TYCHO_VALUE_SCALAR && parsed.as.scalar.as.i == 7734);
    REFUSED(tycho_foreign_call(NULL, &parsed, parse, NULL, 1, NULL));
    REFUSED(tycho_foreign_call(NULL, &parsed, parse, &(tycho_value){.kind = TYCHO_VALUE_ARRAY}, 1, NULL));
    REFUSED(tycho_foreign_call(NULL, &parsed, parse, &(tycho_value){.kind = (tycho_value_kind)99}, 1, NULL));
    OK(tycho_foreign_enqueue(stream, fill, (tycho_value[]){text, scalar('8'), scalar(2)}, 3, NULL));
    tycho_foreign_state_release(text.as.state);
  }
  CHECK(!tycho_foreign_stream());
  tycho_stream_release(stream);
  tycho_foreign_release(duplicate);
  tycho_foreign_release(fill);
  tycho_foreign_release(parse);
  return NULL;
}

static void *use_a_kernel(void *unused) {
  tycho_kernel *kernel = NULL;
  tycho_kernel_config config = {"__global__ void f(float *x, float a) { x[threadIdx.x] *= a; }", "f",
                                "void(float*, float)", .no_cache = true};
  tycho_status status = tycho_kernel_create(&kernel, &config);
  if (status == TYCHO_ERROR_UNSUPPORTED && strstr(tycho_error_message(), "no CUDA backend")) return NULL;
  OK(status);
  CHECK(tycho_kernel_device(kernel) == default_device());
  tycho_array *x = new_matrix(NULL, 2, 2, 3);
  status = tycho_kernel_launch(NULL, kernel, &(tycho_launch_config){.grid = {1, {1}}, .block = {1, {4}}},
                               (tycho_value[]){{TYCHO_VALUE_ARRAY, {.array = x}}, scalar(2)}, 2);
  tycho_kernel_release(kernel);
  bool on_gpu = strcmp(tycho_device_kind(default_device()), "cuda") == 0;
  CHECK(status == (on_gpu ? TYCHO_OK : TYCHO_ERROR_UNSUPPORTED) && all_equal(NULL, x, on_gpu ? 6 : 3));
  tycho_array_release(x);
  return NULL;
}

static void delay(void *unused) {
  (void)thrd_sleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
}

// Were the block given out at the release, the other stream's array would get it and be overwritten.
static void scratch_serves_queued_work(void) {
  tycho_stream *stream = new_stream(), *other = new_stream();
  tycho_array *ones = new_matrix(NULL, 8, 8, 1);
  tycho_scratch *scratch = NULL;
  OK(tycho_array_synchronize(ones));
  OK(tycho_scratch_create(stream, &scratch, tycho_array_nbytes(ones)));
  OK(tycho_stream_enqueue(stream, delay, NULL));
  OK(tycho_stream_memcpy(stream, tycho_scratch_data(scratch), tycho_array_data(ones),
                         tycho_array_nbytes(ones)));
  tycho_scratch_release(scratch);
  tycho_array *twos = new_matrix(other, 8, 8, 2);
  OK(tycho_stream_synchronize(stream));
  CHECK(all_equal(other, twos, 2));

  REFUSED(tycho_scratch_create(NULL, &scratch, 1));
  CHECK(tycho_scratch_create(stream, &scratch, SIZE_MAX) == TYCHO_ERROR_MEMORY);
  OK(tycho_scratch_create(stream, &scratch, 0));
  tycho_scratch_release(scratch);
  tycho_array_release(ones);
  tycho_array_release(twos);
  tycho_stream_release(stream);
  tycho_stream_release(other);
}

typedef struct Copy {
  tycho_stream *stream;
  tycho_array *dst, *src;
} Copy;

// The wait stands for another thread's, between the declaration and the work.
static tycho_status copy_late(void *native, void *context) {
  const Copy *copy = context;
  void *dst = tycho_array_data(copy->dst), *src = tycho_array_data(copy->src);
  size_t nbytes = tycho_array_nbytes(copy->dst);
  if (!native) {
    memcpy(dst, src, nbytes);
    return tycho_error_set(TYCHO_ERROR_IO, "passed on");
  }
  CHECK(native == tycho_stream_native(copy->stream));
  OK(tycho_stream_synchronize(copy->stream));
  OK(tycho_stream_enqueue(copy->stream, delay, NULL));
  OK(tycho_stream_memcpy(copy->stream, dst, src, nbytes));
  return tycho_error_set(TYCHO_ERROR_IO, "passed on");
}

static void a_launcher_is_ordered(void) {
  tycho_stream *other = new_stream();
  Copy copy = {new_stream(), new_matrix(NULL, 2, 2, 0), new_matrix(NULL, 2, 2, 0)};
  const tycho_array *writes[] = {copy.dst}, *reads[] = {copy.src};
  OK(tycho_stream_enqueue(other, delay, NULL));
  OK(tycho_array_fill(other, copy.src, number(4)));
  CHECK(tycho_stream_launch(copy.stream, writes, 1, reads, 1, copy_late, &copy) == TYCHO_ERROR_IO);
  CHECK(all_equal(other, copy.dst, 4));
  REFUSED(tycho_stream_launch(NULL, writes, 1, reads, 1, copy_late, &copy));
  tycho_array_release(copy.dst);
  tycho_array_release(copy.src);
  tycho_stream_release(copy.stream);
  tycho_stream_release(other);
}

int main(void) {
  a_launcher_is_ordered();
  scratch_serves_queued_work();
  run_threads(use_foreign_functions, THREADS);
  run_threads(use_a_kernel, THREADS);
  check_nothing_leaked();
  return 0;
}
