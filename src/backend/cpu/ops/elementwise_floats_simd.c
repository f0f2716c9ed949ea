// Elementwise operations on floats. The formulas are evaluated on whole vectors.
#include "backend/cpu/ops/elementwise_loops.h"
#include "backend/cpu/simd/maths.h"
#include "backend/formulas.h"

// The vocabulary of the formulas, for the vector type that is called Value.
#undef SELECT
#undef PREFER
#define VECTOR(name) _Generic((Value){0}, Floats : floats_##name, Doubles : doubles_##name)
#define SPLAT(x) ((x) - (Value){0})
#define SELECT(condition, yes, no) VECTOR(select)(condition, SPLAT(yes), SPLAT(no))
#define PREFER(condition, quick, otherwise) \
  (VECTOR(any)(~(condition)) ? SELECT(condition, quick, otherwise) : (quick))
#define normal_cdf(...) VECTOR(normal_cdf)(__VA_ARGS__)
#define rsqrt(x) (1 / sqrt(x))
#define fabs(...) VECTOR(fabs)(__VA_ARGS__)
#define sqrt(...) VECTOR(sqrt)(__VA_ARGS__)
#define floor(...) VECTOR(floor)(__VA_ARGS__)
#define ceil(...) VECTOR(ceil)(__VA_ARGS__)
#define trunc(...) VECTOR(trunc)(__VA_ARGS__)
#define rint(...) VECTOR(rint)(__VA_ARGS__)
#define exp(...) VECTOR(exp)(__VA_ARGS__)
#define exp2(...) VECTOR(exp2)(__VA_ARGS__)
#define expm1(...) VECTOR(expm1)(__VA_ARGS__)
#define log(...) VECTOR(log)(__VA_ARGS__)
#define log1p(...) VECTOR(log1p)(__VA_ARGS__)
#define log2(...) VECTOR(log2)(__VA_ARGS__)
#define log10(...) VECTOR(log10)(__VA_ARGS__)
#define cbrt(...) VECTOR(cbrt)(__VA_ARGS__)
#define sin(...) VECTOR(sin)(__VA_ARGS__)
#define cos(...) VECTOR(cos)(__VA_ARGS__)
#define tan(...) VECTOR(tan)(__VA_ARGS__)
#define asin(...) VECTOR(asin)(__VA_ARGS__)
#define acos(...) VECTOR(acos)(__VA_ARGS__)
#define atan(...) VECTOR(atan)(__VA_ARGS__)
#define sinh(...) VECTOR(sinh)(__VA_ARGS__)
#define cosh(...) VECTOR(cosh)(__VA_ARGS__)
#define tanh(...) VECTOR(tanh)(__VA_ARGS__)
#define asinh(...) VECTOR(asinh)(__VA_ARGS__)
#define acosh(...) VECTOR(acosh)(__VA_ARGS__)
#define atanh(...) VECTOR(atanh)(__VA_ARGS__)
#define erf(...) VECTOR(erf)(__VA_ARGS__)
#define erfc(...) VECTOR(erfc)(__VA_ARGS__)
#define copysign(...) VECTOR(copysign)(__VA_ARGS__)
#define fmod(...) VECTOR(fmod)(__VA_ARGS__)
#define pow(...) VECTOR(pow)(__VA_ARGS__)
#define atan2(...) VECTOR(atan2)(__VA_ARGS__)
#define hypot(...) VECTOR(hypot)(__VA_ARGS__)

PORTABLE Doubles doubles_normal_cdf(Doubles x) {
  typedef Doubles Value;
  return NORMAL_CDF_BY_ERFC(double, x);
}

// A comparison gives a mask. Its lanes of set bits are stored as NaN, which is nonzero.
#define LOOP(constant, name, arity, rule, summary, cost, formula, ...)                         \
  case TYCHO_ELEMENTWISE_##constant:                                                           \
    for (int64_t i = 0; i < bytes && rule_computes_floats(RULE_##rule); i += VECTOR_BYTES) {   \
      __attribute__((unused)) Value a = VECTOR(load)(first + i), b = VECTOR(load)(second + i), \
                                    c = VECTOR(load)(third + i), t, u;                         \
      VECTOR(store)(out + i, VECTOR(without_payload)((Value)(formula)));                       \
    }                                                                                          \
    break;

#define BFLOAT16_LOOP(constant, name, arity, rule, summary, cost, formula, ...)               \
  case TYCHO_ELEMENTWISE_##constant:                                                          \
    if (!rule_computes_floats(RULE_##rule) || !HAS_BFLOAT16_LOOPS(arity, COST_##cost)) break; \
    for (int64_t i = 0; i < bytes; i += VECTOR_BYTES) {                                       \
      Value results[2];                                                                       \
      _Pragma("GCC unroll 2") for (int odd = 0; odd < 2; odd++) {                             \
        __attribute__((unused)) Value a = floats_load_alternate(first + i, odd),              \
                                      b = floats_load_alternate(second + i, odd),             \
                                      c = floats_load_alternate(third + i, odd), t, u;        \
        results[odd] = (Value)(formula);                                                      \
      }                                                                                       \
      floats_store_alternate(out + i, results[0], results[1]);                                \
    }                                                                                         \
    break;

// NOLINTBEGIN(bugprone-macro-parentheses,misc-redundant-expression): the arguments are types
#define DEFINE_LOOPS(name, Vector, Type, EACH)                                                      \
  static void name(tycho_elementwise operation, char *const at[ELEMENTWISE_SLOTS], int64_t bytes) { \
    typedef Vector Value;                                                                           \
    typedef Type Scalar;                                                                            \
    char *out = at[0];                                                                              \
    const char *first = at[1], *second = at[2], *third = at[3];                                     \
    switch (operation) { FOR_EACH_ELEMENTWISE(EACH) }                                               \
  }

DEFINE_LOOPS(bfloat16_loops, Floats, float, BFLOAT16_LOOP)
DEFINE_LOOPS(float32_loops, Floats, float, LOOP)
DEFINE_LOOPS(float64_loops, Doubles, double, LOOP)
// NOLINTEND(bugprone-macro-parentheses,misc-redundant-expression)

void SIMD(elementwise_floats)(const ElementwiseBlock *block) {
  void (*loops)(tycho_elementwise, char *const *, int64_t) = block->dtype == TYCHO_FLOAT32   ? float32_loops
                                                             : block->dtype == TYCHO_FLOAT64 ? float64_loops
                                                                                             : bfloat16_loops;
  int64_t bytes = block->count * dtype_size(block->dtype), whole = bytes - bytes % VECTOR_BYTES;
  if (bytes == whole) {
    loops(block->operation, block->at, whole);
    return;
  }
  // The last vector overlaps the one before it. It is computed first, since the output may be an operand.
  char padded[ELEMENTWISE_SLOTS][VECTOR_BYTES], *last[ELEMENTWISE_SLOTS] = {padded[0]};
  for (int slot = 1; slot < ELEMENTWISE_SLOTS; slot++) {
    last[slot] = whole ? block->at[slot] + bytes - VECTOR_BYTES : padded[slot];
    // Padding repeats the operands, since zeros would send some functions down their slow paths.
    for (int64_t i = 0, from = 0; !whole && i < VECTOR_BYTES; i += 2, from = from + 2 < bytes ? from + 2 : 0)
      memcpy(padded[slot] + i, block->at[slot] + from, 2);
  }
  loops(block->operation, last, VECTOR_BYTES);
  if (whole) {
    loops(block->operation, block->at, whole);
    memcpy(block->at[0] + bytes - VECTOR_BYTES, padded[0], VECTOR_BYTES);
  } else {
    memcpy(block->at[0], padded[0], (size_t)bytes);
  }
}
