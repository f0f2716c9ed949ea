// A product with float8 activations is two kernels. round_rows.cuh leaves the codes of the activations and
// the scales of both operands in the workspace, and cuBLASLt multiplies. Very many rows go in chunks, which
// bounds the workspace.
#include "backend/cuda/gemm/float8.h"

#include <pthread.h>

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/gemm/gemm.h"
#include "backend/cuda/gemm/round_rows.h"
#include "backend/cuda/jit/generated.h"

enum { ALIGNMENT = 16, CHUNK_BYTES = 64 << 20, CHUNK_STEP = 256 };

static tycho_dtype result_of(const FusedProduct *p) {
  return p->wide ? TYCHO_FLOAT32 : p->dtype;
}

static bool has_groups(const FusedProduct *p) {
  return p->quantized.group || p->quantized.activations == ROUND_BY_GROUP;
}

static int groups_of(const FusedProduct *p) {
  return has_groups(p) ? p->k / SCALE_GROUP : 1;
}

static bool has_aligned_rows(Strip strip, const FusedProduct *p) {
  return (uintptr_t)strip.data % ALIGNMENT == 0 && strip.pitch % pack_lanes(result_of(p)) == 0;
}

// With fewer rows a product is bound by reading the weights, and the kernels that keep the activations as
// they are fuse more steps.
static bool may_round(int device, const FusedProduct *p) {
  enum {
    FEWEST_ROWS = 97,
    SHORTEST = 256,
    LONGEST_NORM = 12 * ROUNDING_THREADS * ROUNDING_LANES,
    LONGEST = 40 << 10,
    MOST_COLUMNS = 1 << 20
  };
  const QuantizedLayout *q = &p->quantized;
  if (!q->float8 || q->activations == ROUND_NEVER || p->m < FEWEST_ROWS || p->batch_invariant) return false;
  if (is_indexed(p) || !is_half(p->dtype) || quantized_is_nested(*q) || (q->group && q->group != SCALE_GROUP))
    return false;
  if (p->k < SHORTEST || p->k > LONGEST || p->k % (has_groups(p) ? SCALE_GROUP : QUANTIZED_BLOCK))
    return false;
  if (((uintptr_t)p->norm.weight | (uintptr_t)p->norm.bias) % ALIGNMENT) return false;
  if (p->norm.x.data && p->k > LONGEST_NORM) return false;  // a longer norm adds in another order
  return p->n <= MOST_COLUMNS && p->n % ALIGNMENT == 0 && has_aligned_rows(p->out, p) &&
         has_aligned_rows(p->c, p) && cuda_capability(device) >= 89 && cuda_can_generate();
}

// With groups the library takes only multiples of 4 rows. The result of any other chunk is *staged*: it goes
// to the workspace, and is copied from there.
static int library_rows(const FusedProduct *p, int rows) {
  return has_groups(p) ? (rows + 3) / 4 * 4 : rows;
}

static int most_rows(const FusedProduct *p) {
  return CHUNK_BYTES / p->k / CHUNK_STEP * CHUNK_STEP;
}

// As many as memory allows, up to those that make reading the weights once more cheap.
static int most_staged_rows(const FusedProduct *p) {
  int64_t row_bytes = (int64_t)p->n * (p->wide ? 4 : 2);  // float32, or a half type
  int rows = (int)(CHUNK_BYTES / row_bytes) / 8 * 8;
  return rows < 2 * CHUNK_STEP ? rows : 2 * CHUNK_STEP;
}

// The rows of the chunk that starts with row `first`.
static int chunk_rows(const FusedProduct *p, int first) {
  int left = p->m - first, half = most_staged_rows(p) / 2;
  if (library_rows(p, left) > left && left > 2 * half) left = (left - half) / half * half;
  int chunks = (left - 1) / most_rows(p) + 1;
  return chunks == 1 ? left : ((left - 1) / chunks / CHUNK_STEP + 1) * CHUNK_STEP;
}

static GemmProblem problem_of(const FusedProduct *p, int rows) {
  bool is_staged = library_rows(p, rows) > rows;
  return (GemmProblem){.m = library_rows(p, rows),
                       .n = p->n,
                       .k = p->k,
                       .batch = 1,
                       .dtype = TYCHO_FLOAT8_E4M3,
                       .b_dtype = TYCHO_FLOAT8_E4M3,
                       .out_dtype = result_of(p),
                       .activation = p->relu ? TYCHO_ACTIVATION_RELU : TYCHO_ACTIVATION_NONE,
                       .scaling = has_groups(p) ? SCALE_BY_GROUP : SCALE_BY_ROW,
                       .has_c = p->c.data,
                       .has_bias = p->bias,
                       .a = {.pitch = p->k, .alignment = ALIGNMENT},
                       .b = {.pitch = p->b.pitch, .transposed = 1, .alignment = ALIGNMENT},
                       .c = {.pitch = is_staged ? p->n : p->c.pitch, .alignment = ALIGNMENT},
                       .out = {.pitch = is_staged ? p->n : p->out.pitch, .alignment = ALIGNMENT}};
}

// The descriptors of recent problems. Their mutex is held while one is used.
typedef struct Prepared {
  int device;
  GemmProblem problem;
  Gemm *gemm;  // NULL if the library has no kernel
  GemmAlgorithm algorithm;
} Prepared;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static bool is_same(const GemmProblem *a, const GemmProblem *b) {
  return a->m == b->m && a->n == b->n && a->k == b->k && a->out_dtype == b->out_dtype &&
         a->activation == b->activation && a->scaling == b->scaling && a->has_c == b->has_c &&
         a->has_bias == b->has_bias && a->b.pitch == b->b.pitch && a->c.pitch == b->c.pitch &&
         a->out.pitch == b->out.pitch;
}

static tycho_status prepare(const Prepared **found, int device, GemmProblem problem) {
  enum { REMEMBERED = 128 };
  static Prepared remembered[REMEMBERED];
  static int oldest;
  for (*found = remembered; *found < remembered + REMEMBERED; ++*found) {
    if ((*found)->device == device && is_same(&(*found)->problem, &problem)) return TYCHO_OK;
  }
  Prepared made = {device, problem, NULL, {{0}, 0, ""}};
  int count = 0;
  tycho_status status = cuda_gemm_create(&made.gemm, device, &problem);
  if (!status) status = cuda_gemm_algorithms(made.gemm, &made.algorithm, 1, &count);
  if (status && made.gemm) cuda_gemm_destroy(made.gemm);
  if (status && status != TYCHO_ERROR_UNSUPPORTED) return status;
  if (status) made.gemm = NULL;
  Prepared *slot = &remembered[oldest];
  oldest = (oldest + 1) % REMEMBERED;
  if (slot->gemm) cuda_gemm_destroy(slot->gemm);
  *slot = made;
  *found = slot;
  return TYCHO_OK;
}

// Where the parts of the workspace start. The codes come first.
typedef struct Places {
  size_t scales, weight_scales, staged, library;
} Places;

static size_t padded(size_t bytes) {
  enum { BOUNDARY = 256 };
  return (bytes + BOUNDARY - 1) / BOUNDARY * BOUNDARY;
}

static Places places_of(const FusedProduct *p) {
  size_t rows = (size_t)library_rows(p, p->m < most_rows(p) ? p->m : most_rows(p));
  size_t staged_rows = library_rows(p, p->m) > p->m ? (size_t)most_staged_rows(p) : 0;
  size_t row_scales = (size_t)groups_of(p) * sizeof(float);
  Places places = {.scales = padded(rows * (size_t)p->k)};
  places.weight_scales = places.scales + padded(rows * row_scales);
  places.staged = places.weight_scales + padded((size_t)p->n * row_scales);
  places.library = places.staged + padded(staged_rows * (size_t)(p->n * dtype_size(result_of(p))));
  return places;
}

// Raises `workspace` to what the library needs for that many rows, if it has a kernel.
static bool has_kernel(size_t *workspace, int device, const FusedProduct *p, int rows) {
  const Prepared *prepared = NULL;
  pthread_mutex_lock(&mutex);
  bool found = !prepare(&prepared, device, problem_of(p, rows)) && prepared->gemm;
  if (found && prepared->algorithm.workspace > *workspace) *workspace = prepared->algorithm.workspace;
  pthread_mutex_unlock(&mutex);
  return found;
}

bool float8_serves(int device, const FusedProduct *product, size_t *workspace) {
  if (!may_round(device, product)) return false;
  size_t library = 0;
  for (int first = 0, rows = 0; first < product->m; first += rows) {
    rows = chunk_rows(product, first);
    if (!has_kernel(&library, device, product, rows)) return false;
  }
  *workspace = places_of(product).library + library;
  return true;
}

bool cuda_product_rounds(int device, const FusedProduct *product) {
  return float8_serves(device, product, &(size_t){0});
}

static char *row_at(Strip strip, int row, tycho_dtype dtype) {
  return strip.data ? strip.data + row * strip.pitch * dtype_size(dtype) : NULL;
}

static RoundingTask rounding_of(const FusedProduct *p, char *workspace, int first, int rows) {
  Strip x = p->norm.x.data ? p->norm.x : p->a;
  Places places = places_of(p);
  // A norm adds in an order that follows from its team.
  int lanes = 1;
  while (lanes < ROUNDING_THREADS && lanes * ROUNDING_LANES < p->k) lanes *= 2;
  return (RoundingTask){
      .input = {.x = {row_at(x, first, p->dtype), p->dtype, {2, {rows, p->k}}, {x.pitch, 1}},
                .weight = p->norm.weight,
                .bias = p->norm.bias,
                .eps = p->norm.eps,
                .centered = p->norm.centered,
                .plus_one = p->norm.plus_one},
      .normalizes = p->norm.x.data,
      .lanes = lanes,
      .packs = (p->k - 1) / (lanes * ROUNDING_LANES) + 1,
      .groups = groups_of(p),
      .scale_pitch = library_rows(p, rows),
      .codes = workspace,
      .scales = (float *)(workspace + places.scales),
      .weight_rows = first ? 0 : p->n,
      .weights = {p->quantized, quantized_planes(p->quantized, p->k), p->b.data},
      .weight_pitch = p->b.pitch,
      .weight_scales = (float *)(workspace + places.weight_scales)};
}

static tycho_status round_rows(Queue queue, RoundingTask *task, const Producer *producer) {
  const Layout *x = &task->input.x;
  int rows = (int)x->shape.dims[0], teams = ROUNDING_THREADS / task->lanes;
  ProgramKernel kernel = {"backend/cuda/gemm/round_rows.cuh", "rounding::round_rows", CONSUMED_PACK,
                          producer ? 2 : 4, ROUNDING_LANES};
  int64_t gatherers = task->weight_rows * pieces_in(task->groups, GATHERED_TOGETHER);
  LaunchShape shape = {.blocks = (unsigned)(pieces_in(rows, teams) + pieces_in(gatherers, ROUNDING_THREADS)),
                       .threads = ROUNDING_THREADS,
                       .shared = (unsigned)(task->packs * ROUNDING_THREADS * ALIGNMENT)};
  return cuda_launch_consumer(queue, producer, &kernel, x->dtype, shape, (void *[]){NULL, task});
}

static tycho_status copy_rows(Queue queue, const FusedProduct *p, Strip to, Strip from, int rows) {
  size_t size = (size_t)dtype_size(result_of(p));
  return ON_DEVICE(
      queue.device, "queuing a copy",
      cudaMemcpy2DAsync(to.data, (size_t)to.pitch * size, from.data, (size_t)from.pitch * size,
                        (size_t)p->n * size, (size_t)rows, cudaMemcpyDeviceToDevice, queue.native));
}

static tycho_status multiply_chunk(Queue queue, const FusedProduct *p, char *workspace,
                                   const Producer *producer, int first, int rows) {
  const Prepared *prepared = NULL;
  TRY(prepare(&prepared, queue.device, problem_of(p, rows)));
  if (!prepared->gemm) return FAIL(UNSUPPORTED, "cuBLASLt has no kernel for this product");
  RoundingTask rounding = rounding_of(p, workspace, first, rows);
  TRY(round_rows(queue, &rounding, producer));
  Strip out = {row_at(p->out, first, result_of(p)), p->out.pitch},
        c = {row_at(p->c, first, result_of(p)), p->c.pitch};
  Strip staged = {workspace + places_of(p).staged, p->n};
  bool is_staged = library_rows(p, rows) > rows;
  if (is_staged && c.data) TRY(copy_rows(queue, p, staged, c, rows));
  GemmTask task = {.gemm = prepared->gemm,
                   .algorithm = &prepared->algorithm,
                   .out = is_staged ? staged.data : out.data,
                   .a = rounding.codes,
                   .b = p->b.data,
                   .c = is_staged && c.data ? staged.data : c.data,
                   .bias = p->bias,
                   .alpha = p->alpha,
                   .beta = p->beta,
                   .scale_a = rounding.scales,
                   .scale_b = rounding.weight_scales};
  TRY(cuda_gemm_run(queue, &task, workspace + places_of(p).library));
  return is_staged ? copy_rows(queue, p, out, staged, rows) : TYCHO_OK;
}

tycho_status cuda_float8_from(Queue queue, const FusedProduct *product, void *workspace,
                              const Producer *producer) {
  tycho_status status = TYCHO_OK;
  pthread_mutex_lock(&mutex);
  for (int first = 0, rows = 0; !status && first < product->m; first += rows) {
    rows = chunk_rows(product, first);
    status = multiply_chunk(queue, product, workspace, producer, first, rows);
  }
  pthread_mutex_unlock(&mutex);
  return status;
}
