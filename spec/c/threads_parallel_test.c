// Several streams run jobs that are large enough to divide, so that they compete for the CPU backend's helper
// threads, while several threads wait for each stream. Every value is a small integer, so results are exact.
#include <time.h>

#include "check.h"

enum { THREADS = 4, STREAMS = 2, ROUNDS = 24, M = 7, N = 701, K = 150 };

static tycho_stream *streams[STREAMS];
static tycho_array *columns;  // {K, N}

static float weight_at(int p, int j) {
  return (float)((p * 7 + j * 3) % 11 - 5);
}

static void fill_columns(void) {
  static float values[K][N];
  for (int p = 0; p < K; p++) {
    for (int j = 0; j < N; j++) values[p][j] = weight_at(p, j);
  }
  columns = new_matrix(streams[0], K, N, 0);
  OK(tycho_array_write(streams[0], columns, values, sizeof values));
}

// relu(x * columns) + 1, by way of a transposing cast.
static tycho_array *layer(tycho_stream *stream, tycho_dtype dtype, int value) {
  tycho_array *wide = new_matrix(stream, M, K, value), *x = NULL, *view = NULL, *weight = NULL, *y = NULL;
  OK(tycho_array_cast(stream, &x, wide, dtype));
  OK(tycho_array_permute(&view, columns, (int64_t[]){1, 0}, 2));
  OK(tycho_array_cast(stream, &weight, view, dtype));
  tycho_gemm_options options = {
      .trans_b = true, .out_dtype = TYCHO_FLOAT32, .activation = TYCHO_ACTIVATION_RELU};
  OK(tycho_array_matmul(stream, &y, x, weight, &options, NULL));
  tycho_operand operands[] = {{.array = y}, {.scalar = number(1)}};
  OK(tycho_array_elementwise(stream, &y, TYCHO_ELEMENTWISE_ADD, operands, 2));
  tycho_array_release(wide);
  tycho_array_release(x);
  tycho_array_release(view);
  tycho_array_release(weight);
  return y;
}

static void check_layer(tycho_stream *stream, const tycho_array *y, int value) {
  float results[M][N];
  OK(tycho_array_read(stream, results, sizeof results, y));
  for (int j = 0; j < N; j++) {
    float sum = 0;
    for (int p = 0; p < K; p++) sum += (float)value * weight_at(p, j);
    for (int i = 0; i < M; i++) CHECK(results[i][j] == (sum < 0 ? 0 : sum) + 1);
  }
}

static void *work(void *argument) {
  static const tycho_dtype DTYPES[] = {TYCHO_FLOAT32, TYCHO_FLOAT16, TYCHO_BFLOAT16};
  int id = *(int *)argument;
  for (int round = 0; round < ROUNDS; round++) {
    tycho_stream *stream = streams[id % STREAMS];
    tycho_array *y = layer(stream, DTYPES[round % 3], id + round);
    OK(tycho_stream_synchronize(stream));
    check_layer(stream, y, id + round);
    tycho_array_release(y);
    // Long enough for the helpers to fall asleep.
    if (round % 4 == 0) nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
  }
  return NULL;
}

int main(void) {
  for (int i = 0; i < STREAMS; i++) streams[i] = new_stream();
  fill_columns();

  run_threads(work, THREADS);

  tycho_array_release(columns);
  for (int i = 0; i < STREAMS; i++) tycho_stream_release(streams[i]);
  check_nothing_leaked();
  return 0;
}
