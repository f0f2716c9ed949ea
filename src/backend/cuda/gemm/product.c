// Choosing among Tycho's own product kernels, and launching the one that was chosen.
#include "backend/cuda/gemm/product.h"

#include "backend/cuda/gemm/finish.h"
#include "backend/cuda/gemm/gemv.h"
#include "backend/cuda/gemm/tiled_launch.h"
#include "backend/cuda/jit/generated.h"

enum { PACK_BYTES = 16 };

// A block never splits k, so a few very long rows are better left to the library. So is a toy in float32,
// which is not worth a compilation.
static bool gemv_serves(const FusedProduct *p) {
  enum { LONG_ROW = 16384, MANY_COLUMNS = 1024, MOST_COLUMNS = 1 << 29, FEWEST_FLOATS = 1 << 12 };
  if (p->n > MOST_COLUMNS || (p->k > LONG_ROW && p->n < MANY_COLUMNS)) return false;
  return p->dtype != TYCHO_FLOAT32 || ((int64_t)p->n * p->k >= FEWEST_FLOATS && cuda_can_generate());
}

// Up to these sizes an H100 runs it about as fast as cuBLASLt's kernel.
static bool small_serves(const FusedProduct *p) {
  enum { MOST_TILES = 256, LONGEST = 1024 };
  return is_half(p->dtype) && p->k <= LONGEST && pieces_in(p->n, 16) * pieces_in(p->m, 8) <= MOST_TILES;
}

// With more rows a product is bound by arithmetic, and the library's kernels gain more than fusing does. For
// quantised weights they must also make up for dequantising.
static bool tiled_serves(const FusedProduct *p) {
  enum { FEWEST_WEIGHTS = 1 << 16, MOST_FLOAT_ROWS = 64, MOST_HALF_ROWS = 176, MOST_QUANTIZED_ROWS = 384 };
  int most_rows = is_quantized(p)     ? MOST_QUANTIZED_ROWS
                  : is_half(p->dtype) ? MOST_HALF_ROWS
                                      : MOST_FLOAT_ROWS;
  bool is_large = is_quantized(p) || (int64_t)p->n * p->k >= FEWEST_WEIGHTS;
  return (p->m <= most_rows || p->batch_invariant) && is_large && tiled_takes(p);
}

// The GEMV reads an expert once for each pair, so it serves while few pairs are likely to share one.
static bool has_few_pairs(const LinearIndexedTask *task) {
  int64_t pairs = layout_count(&task->index), experts = task->weights.shape.dims[0];
  return pairs <= GEMV_MAX_PAIRS && (task->index.shape.dims[0] == 1 || 4 * pairs <= experts);
}

static ProductKernel choose_for_index(const FusedProduct *p) {
  if (p->n > TILED_MAX_LENGTH || p->k > TILED_MAX_LENGTH || !cuda_can_generate()) return PRODUCT_NONE;
  if (has_few_pairs(&p->indexed)) return PRODUCT_GEMV;
  return grouped_serves(p) ? PRODUCT_GROUPED : PRODUCT_NONE;
}

// Each row costs the GEMV more scaling and more input to copy. So the tiled kernel takes over at five rows,
// and at three if the matrix is large enough to make up for its longer start.
static bool quantized_gemv_serves(const FusedProduct *p) {
  enum { NARROW = 2048 };
  int most_rows = !tiled_serves(p) ? GEMV_MAX_ROWS : p->n <= NARROW || p->k <= NARROW ? 4 : 2;
  bool has_few_rows = is_indexed(p) ? has_few_pairs(&p->indexed) : p->m <= most_rows;
  return has_few_rows && !p->batch_invariant && gemv_takes_quantized(p);
}

ProductKernel choose_product_kernel(const FusedProduct *p) {
  if (is_quantized(p) && quantized_gemv_serves(p)) return PRODUCT_GEMV;
  if (is_quantized(p) || p->batch_invariant) {
    if (is_indexed(p)) return grouped_serves(p) ? PRODUCT_GROUPED : PRODUCT_NONE;
    return tiled_serves(p) ? PRODUCT_TILED : PRODUCT_NONE;
  }
  if (is_indexed(p)) return choose_for_index(p);
  if (p->m <= GEMV_MAX_ROWS) return gemv_serves(p) ? PRODUCT_GEMV : PRODUCT_NONE;
  return small_serves(p) ? PRODUCT_SMALL : tiled_serves(p) ? PRODUCT_TILED : PRODUCT_NONE;
}

static bool has_vector_rows(const MatrixFormat *format, tycho_dtype dtype) {
  return format->alignment >= PACK_BYTES && format->pitch % pack_lanes(dtype) == 0;
}

static bool can_describe(const GemmProblem *p) {
  // With TF32 the library multiplies on tensor cores, which pays once there are more than a few rows.
  bool needs_fma = !p->tf32 || p->m <= GEMV_MAX_ROWS || p->batch_invariant;
  bool has_dtype = is_half(p->dtype) || (p->dtype == TYCHO_FLOAT32 && needs_fma);
  return has_dtype && p->batch == 1 && p->k % pack_lanes(p->dtype) == 0 &&
         p->activation != TYCHO_ACTIVATION_GELU_TANH && !p->a.transposed && p->b.transposed &&
         has_vector_rows(&p->a, p->dtype) && has_vector_rows(&p->b, p->dtype);
}

ProductKernel choose_for_problem(size_t *workspace, const GemmProblem *problem, int device) {
  static const char PRESENT = 0;
  *workspace = 0;
  if (!can_describe(problem)) return PRODUCT_NONE;
  FusedProduct product;
  GemmTask task = {.c = problem->has_c ? &PRESENT : NULL, .bias = problem->has_bias ? &PRESENT : NULL};
  describe_product(&product, problem, &task);
  ProductKernel kernel = choose_product_kernel(&product);
  if (kernel == PRODUCT_TILED) *workspace = tiled_workspace(&product, device);
  return kernel;
}

void describe_product(FusedProduct *product, const GemmProblem *p, const GemmTask *task) {
  *product = (FusedProduct){
      .out = {task->out, p->out.pitch},
      .a = {(char *)task->a, p->a.pitch},
      .b = {(char *)task->b, p->b.pitch},
      .c = {(char *)task->c, p->c.pitch},
      .bias = task->bias,
      .m = (int)p->m,
      .n = (int)p->n,
      .k = (int)p->k,
      .alpha = (float)task->alpha,
      .beta = (float)task->beta,
      .dtype = p->dtype,
      .relu = p->activation == TYCHO_ACTIVATION_RELU,
      .batch_invariant = p->batch_invariant,
      .wide = p->out_dtype != p->dtype,
  };
}

static bool is_in_vectors(const Layout *layout) {
  int64_t elements = layout->strides[0] | layout->strides[1] | layout->shape.dims[2];
  return (uintptr_t)layout->data % PACK_BYTES == 0 && elements % pack_lanes(layout->dtype) == 0;
}

bool has_vector_operands(const LinearIndexedTask *task) {
  return is_in_vectors(&task->x) && is_in_vectors(&task->weights);
}

static FusedProduct without_later_steps(const FusedProduct *p) {
  FusedProduct bare = *p;
  size_t first = offsetof(FusedProduct, result_norm);
  memset((char *)&bare + first, 0, offsetof(FusedProduct, indexed) - first);
  return bare;
}

tycho_status launch_product(Queue queue, const FusedProduct *product, void *workspace, Chaining chaining) {
  ProductKernel kernel = choose_product_kernel(product);
  if (kernel == PRODUCT_TILED) return cuda_tiled(queue, product, workspace, chaining);
  if (kernel == PRODUCT_GROUPED) return cuda_grouped(queue, product, workspace, chaining);
  tycho_status (*multiply)(Queue, const FusedProduct *, Chaining) =
      kernel == PRODUCT_GEMV ? cuda_gemv : cuda_small_gemm;
  if (gemv_finishes(product)) return multiply(queue, product, chaining);
  Finish finish;
  FusedProduct bare = without_later_steps(product);
  TRY(finish_prepare(&finish, queue.device, product));
  TRY(multiply(queue, &bare, (Chaining){chaining.link, cuda_has_chains(queue.device)}));
  return finish_launch(queue, finish, product, (PartialSums){0}, chaining.followed);
}

// It does not depend on addresses, since a graph may move the arrays.
size_t cuda_linear_indexed_workspace(const LinearIndexedTask *task) {
  FusedProduct product = {0};
  describe_indexed(&product, task, NULL);
  return choose_product_kernel(&product) == PRODUCT_GROUPED ? grouped_workspace(&product) : 0;
}

tycho_status cuda_linear_indexed(Queue queue, const LinearIndexedTask *task, void *workspace,
                                 IndexFault *fault) {
  FusedProduct product = {0};
  describe_indexed(&product, task, fault);
  if (!has_vector_operands(task) || !choose_product_kernel(&product))
    return cuda_unaligned_indexed(queue, task, fault);
  return launch_product(queue, &product, workspace, UNCHAINED);
}
