// Elementwise operations on integers. The compiler vectorises the loops.
#include "backend/cpu/ops/elementwise_loops.h"
#include "backend/cpu/simd/vectors.h"
#include "backend/formulas.h"

// The output may be exactly an operand, for which a compiler's own check of overlap would choose scalar code.
#ifdef __clang__
#define INDEPENDENT_ITERATIONS
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

#define LOOP(constant, name, arity, rule, summary, cost, float_formula, formula)     \
  case TYCHO_ELEMENTWISE_##constant:                                                 \
    if (!rule_computes_integers(RULE_##rule)) break;                                 \
    INDEPENDENT_ITERATIONS                                                           \
    for (int64_t i = 0; i < count; i++) {                                            \
      __attribute__((unused)) Value a = first[i], b = second[i], c = third[i], t, u; \
      out[i] = (Value)(formula);                                                     \
    }                                                                                \
    break;

// NOLINTBEGIN(bugprone-macro-parentheses,misc-redundant-expression,bugprone-signed-char-misuse,cert-str34-c):
// the arguments are types
#define DEFINE_LOOPS(name, Type, Wrapping)                                                   \
  static void name(const ElementwiseBlock *block) {                                          \
    typedef Type Value;                                                                      \
    typedef Wrapping Unsigned;                                                               \
    Value *out = (Value *)block->at[0];                                                      \
    const Value *first = (const Value *)block->at[1], *second = (const Value *)block->at[2], \
                *third = (const Value *)block->at[3];                                        \
    int64_t count = block->count;                                                            \
    switch (block->operation) { FOR_EACH_ELEMENTWISE(LOOP) }                                 \
  }

DEFINE_LOOPS(int8_loops, int8_t, uint32_t)
DEFINE_LOOPS(uint8_loops, uint8_t, uint32_t)
DEFINE_LOOPS(int16_loops, int16_t, uint32_t)
DEFINE_LOOPS(int32_loops, int32_t, uint32_t)
DEFINE_LOOPS(int64_loops, int64_t, uint64_t)
DEFINE_LOOPS(uint64_loops, uint64_t, uint64_t)
// NOLINTEND(bugprone-macro-parentheses,misc-redundant-expression,bugprone-signed-char-misuse,cert-str34-c)

void SIMD(elementwise_integers)(const ElementwiseBlock *block) {
  switch (block->dtype) {
    case TYCHO_INT8: int8_loops(block); break;
    case TYCHO_UINT8: uint8_loops(block); break;
    case TYCHO_INT16: int16_loops(block); break;
    case TYCHO_INT32: int32_loops(block); break;
    case TYCHO_INT64: int64_loops(block); break;
    default: uint64_loops(block); break;
  }
}

void SIMD(elementwise_half_signs)(const ElementwiseBlock *block) {
  int16_t *out = (int16_t *)block->at[0], infinity = half_infinity(block->dtype);
  const int16_t *codes = (const int16_t *)block->at[1];
  int16_t sign = block->operation == TYCHO_ELEMENTWISE_NEG ? INT16_MIN : 0;
  int64_t count = block->count;
  INDEPENDENT_ITERATIONS
  for (int64_t i = 0; i < count; i++) {
    int16_t magnitude = (int16_t)(codes[i] & HALF_MAGNITUDE);
    out[i] = (int16_t)(magnitude > infinity ? HALF_MAGNITUDE : magnitude | (~codes[i] & sign));
  }
}
