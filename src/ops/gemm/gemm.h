// What the GEMM files share. gemm_config.c says which products exist, gemm_plan.c keeps their descriptors,
// and gemm_choice.c and gemm_tune.c choose among algorithms. gemm_run.c checks operands, gemm_route.c fits
// them to the descriptors, and matmul.c turns NumPy's shapes into a plan's.
#ifndef TYCHO_OPS_GEMM_H
#define TYCHO_OPS_GEMM_H

#include <pthread.h>

#include "ops/op.h"

// How much of the formula the backend's library computes. Each route is the fallback of the one before.
typedef enum Route {
  ROUTE_FUSED,    // all of it
  ROUTE_PLAIN,    // the product, in the dtype of its sums; the epilogue kernel does the rest
  ROUTE_WIDENED,  // the same, on copies of the operands in that dtype
} Route;

// All that can differ between two runs of a plan and still needs other descriptors. It has no padding.
typedef struct VariantKey {
  MatrixFormat a, b, c, out;
  int32_t route;
  int16_t has_c, batch_invariant;
} VariantKey;

typedef struct Variant {
  VariantKey key;
  Gemm *gemm;  // NULL if the library has no kernel for it
  GemmAlgorithm algorithm;
  GemmProblem problem;
  References references;  // the plan's, and one for each recorded run
  const Backend *backend;
} Variant;

void variant_release(Variant *variant);

#define MAX_VARIANTS 32
#define GEMM_USUAL_ALIGNMENT 256

// A row-major array that the plan's configuration describes. It has no data.
typedef struct UsualOperand {
  size_t nbytes;
  Layout layout;
} UsualOperand;

enum { USUAL_OUT, USUAL_A, USUAL_B, USUAL_BIAS, USUAL_COUNT };

struct tycho_gemm_plan {
  References references;
  bool counted;  // among the live objects; matmul's own plans are not
  tycho_device *device;
  size_t direct_count;  // of the usual operands, if the library can take them with any alpha; else 0
  UsualOperand usual_operands[USUAL_COUNT];
  tycho_gemm_config config;  // with the defaults filled in
  VariantKey usual;          // aligned row-major operands, on the first route that serves them

  pthread_mutex_t mutex;  // taken before the core's lock; guards the rest
  bool latest_is_usual;   // the first variant is known to have the key `usual`
  int variant_count;
  Variant *variants[MAX_VARIANTS];  // the most recently used first
  GemmAlgorithm *candidates;        // for `usual`; listed on first need, and constant from then on
  int candidate_count, chosen;
  bool tuned;
  double times_ms[TYCHO_GEMM_MAX_ALGORITHMS];  // of the candidates; 0 where not measured
  uint64_t heuristic_queries;
};

// Checks a configuration and fills in its defaults.
tycho_status gemm_config_complete(tycho_gemm_config *config);

// False if a dimension is 0, so that the library has nothing to do.
bool gemm_has_product(const tycho_gemm_config *config);

// The library's share of the formula.
GemmProblem gemm_problem(const tycho_gemm_config *config, const VariantKey *key);

// The last route to try. Narrow operands are never widened: that would hide the loss of their speed.
Route gemm_last_route(const tycho_gemm_config *config);

tycho_status gemm_plan_create(tycho_gemm_plan **plan, tycho_device *device,
                              const tycho_gemm_config *complete);

// Replaces a NULL stream by the default one, and refuses a stream of another device.
tycho_status gemm_plan_stream(tycho_stream **stream, const tycho_gemm_plan *plan);

// Needs the plan's mutex.
void gemm_plan_drop_variants(tycho_gemm_plan *plan);

// Lists the candidates, which may be read without the mutex afterwards. Takes the mutex, as the next two do.
tycho_status gemm_plan_list_candidates(tycho_gemm_plan *plan);

// The id of the candidate that serves aligned row-major operands. -1 if there is no product.
int gemm_plan_choice(tycho_gemm_plan *plan);

// Chooses a listed candidate, or -1, as the result of tuning. `times_ms` may be NULL.
void gemm_plan_tune(tycho_gemm_plan *plan, int id, const double times_ms[TYCHO_GEMM_MAX_ALGORITHMS]);

// Needs the plan's mutex. Fails with TYCHO_ERROR_UNSUPPORTED if the library has no kernel for the key.
tycho_status gemm_plan_variant(const Variant **variant, tycho_gemm_plan *plan, const VariantKey *key);

// Describes a [batch, rows, columns] layout for the library. False if the library cannot address it.
bool matrix_format(MatrixFormat *format, const Layout *layout);

int32_t alignment_of(const void *data);

// Queues one call of the library, on arrays that the key describes, and fills in the task's descriptors and
// algorithm. Needs the plan's mutex.
tycho_status gemm_submit(tycho_stream *stream, tycho_gemm_plan *plan, const VariantKey *key, GemmTask *task,
                         const Access *accesses, size_t count);

enum { SCALE_A, SCALE_B, SCALE_OUT, SCALE_COUNT };

// The arrays of one run. c has the shape of out, and a and b are transposed as the options ask.
typedef struct GemmOperands {
  View out, a, b, c, bias, scales[SCALE_COUNT];
  bool has_c, has_bias, has_scale[SCALE_COUNT];
  double alpha, beta, out_factor;  // the numbers among the scales are part of alpha and out_factor
} GemmOperands;

// Checks the terms and the output, which is created if `given` is NULL, and adds them to the operands.
tycho_status gemm_gather(Op *op, GemmOperands *operands, const tycho_gemm_config *config,
                         const tycho_array *given, const tycho_shape *out_shape,
                         const tycho_gemm_terms *terms);

// The same for all the arrays of a plan's run, which it leaves as [batch, rows, columns].
tycho_status gemm_gather_run(Op *op, GemmOperands *x, const tycho_gemm_plan *plan, const tycho_array *given,
                             const View *a, const View *b, const tycho_gemm_terms *terms);

// The same for matmul. It completes the configuration, and leaves a and b as matrices with any leading axes.
tycho_status matmul_gather(Op *op, GemmOperands *x, tycho_shape *batch, const tycho_array *given,
                           const View *a, const View *b, tycho_gemm_config *config,
                           const tycho_gemm_terms *terms);

// Makes a vector a matrix of one row or column, and applies a matrix's transposition.
void make_matrix(Layout *layout, bool transposed, int vector_axis);

// Runs what matmul_gather has left.
tycho_status matmul_execute(Op *op, tycho_gemm_config *config, GemmOperands *x, const tycho_shape *batch,
                            bool b_is_vector);

// Queues the epilogue kernel on sums that alpha has scaled. They are NULL when k is 0.
tycho_status gemm_finish(Op *op, const tycho_gemm_config *config, const View *product, const GemmOperands *x);

// Runs operands whose matrices are all [batch, rows, columns].
tycho_status gemm_execute(Op *op, tycho_gemm_plan *plan, GemmOperands *operands);

#endif
