// The functions that the specs call through `tycho.foreign`.
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

#include "tycho/tycho.h"

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

int a_variable;

static atomic_int calls;

int call_count(void) {
  return calls;
}

// More of each kind than fit in registers.
const char *describe(int8_t a, uint8_t b, int16_t c, uint16_t d, int32_t e, uint32_t f, int64_t g, uint64_t h,
                     bool i, float j, double k) {
  static char text[256];
  (void)snprintf(text, sizeof text, "%d %d %d %d %d %u %" PRId64 " %" PRIu64 " %d %.9g %.17g", a, b, c, d, e,
                 f, g, h, i, j, k);
  return text;
}

int8_t narrow(int value) {
  return (int8_t)value;
}

uint64_t shifted(int bits) {
  return (uint64_t)1 << bits;
}

float halved(float value) {
  return value / 2;
}

bool is_null(const void *pointer) {
  return !pointer;
}

uintptr_t address_of(const void *pointer) {
  calls++;
  return (uintptr_t)pointer;
}

const char *address_after(const char *pointer) {
  return pointer + 1;
}

uintptr_t second_address(int first, const void *second, int third) {
  return first == 1 && third == 3 ? (uintptr_t)second : 1;
}

// On the host.
void scale_add(float *out, const float *x, int64_t n, float scale) {
  calls++;
  for (int64_t i = 0; i < n; i++) out[i] += scale * x[i];
}

// A launcher on a GPU, and done at once on the CPU.
int copy_floats(float *out, const float *x, int64_t n, void *stream) {
  calls++;
#ifdef WITH_CUDA
  if (stream) return (int)cudaMemcpyAsync(out, x, (size_t)n * sizeof *x, cudaMemcpyDefault, stream);
#endif
  memcpy(out, x, (size_t)n * sizeof *x);
  return 0;
}

// As a library that knows no streams, or that was given one before. `state` only tells Tycho so.
static void *chosen_stream = (void *)1;

void choose_stream(void *stream) {
  chosen_stream = stream;
}

static void delay(void *unused) {
  (void)thrd_sleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
}

int copy_late(float *out, const float *x, int64_t n, const void *state) {
#ifdef WITH_CUDA
  if (cudaLaunchHostFunc(chosen_stream, delay, NULL)) return -1;
#endif
  return copy_floats(out, x, n, chosen_stream);
}

// Returns the scratch memory's address, or 0.
uintptr_t copy_through_scratch(float *out, const float *x, int64_t n, void *stream) {
  tycho_scratch *scratch = NULL;
  if (tycho_scratch_create(tycho_foreign_stream(), &scratch, (size_t)n * sizeof *x)) return 0;
  float *between = tycho_scratch_data(scratch);
  int failed = copy_floats(between, x, n, stream) || copy_floats(out, between, n, stream);
  tycho_scratch_release(scratch);
  return failed ? 0 : (uintptr_t)between;
}

// Has Tycho compute a float16 row of 8 values that are 8 * value^2, and then copies that by itself.
int copy_product(float *out, double value, void *stream) {
  tycho_stream *own = tycho_foreign_stream();
  tycho_array *x = NULL, *product = NULL;
  int failed = tycho_array_create(own, &x, &(tycho_shape){2, {8, 8}}, TYCHO_FLOAT16, NULL) ||
               tycho_array_fill(own, x, (tycho_scalar){TYCHO_SCALAR_FLOAT, {.f = value}}) ||
               tycho_array_matmul(own, &product, x, x, &(tycho_gemm_options){.trans_b = true}, NULL) ||
               copy_floats(out, tycho_array_data(product), 4, stream);
  tycho_array_release(product);
  tycho_array_release(x);
  return failed;
}

// Makes Tycho see the stream as idle before the copy is queued behind a delay.
int copy_after_looking(float *out, const float *x, int64_t n, void *stream) {
  if (tycho_stream_synchronize(tycho_foreign_stream())) return -1;
  if (stream && tycho_stream_enqueue(tycho_foreign_stream(), delay, NULL)) return -1;
  return copy_floats(out, x, n, stream);
}

typedef struct Counter {
  int id;
  double total;
} Counter;

// The ids of the destroyed counters and their totals, in order.
static char ended[1024];

void *counter_create(int id) {
  Counter *counter = id < 0 ? NULL : malloc(sizeof *counter);
  if (counter) *counter = (Counter){id, 0};
  return counter;
}

void *counter_create_child(const Counter *parent) {
  return counter_create(parent->id + 1);
}

void counter_destroy(Counter *counter) {
  size_t used = strlen(ended);
  (void)snprintf(ended + used, sizeof ended - used, "%d=%g;", counter->id, counter->total);
  free(counter);
}

void counter_destroy_aloud(Counter *counter) {
  printf("destroyed at %g\n", counter->total);
  free(counter);
}

// The order of the calls shows in the total.
void counter_append(Counter *counter, double digit) {
  counter->total = 10 * counter->total + digit;
}

double counter_total(const Counter *counter) {
  return counter->total;
}

const char *take_ended(void) {
  static char copy[sizeof ended];
  memcpy(copy, ended, sizeof copy);
  ended[0] = '\0';
  return copy;
}
