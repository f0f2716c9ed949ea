// Arrays are promoted to a common dtype. A number takes that dtype if it fits, and otherwise widens it.
#include "ops/elementwise/promotion.h"

#include <inttypes.h>
#include <math.h>

#include "base/element.h"
#include "base/status.h"

// Half a step above 448, the largest float8_e4m3. That dtype has no infinity for what lies beyond.
enum { E4M3_LAST_TO_ROUND = 464 };

static bool is_condition(ElementwiseRule rule, int slot) {
  return rule == RULE_CHOICE && slot == 1;
}

static bool is_arithmetic(ElementwiseRule rule) {
  return rule == RULE_ARITHMETIC || rule == RULE_NUMERIC || rule == RULE_FLOAT || rule == RULE_DIVISION;
}

// The dtype that arrays of integers or bool take together with a number.
static tycho_dtype widen_for_number(tycho_dtype dtype, tycho_scalar number, ElementwiseRule rule) {
  if (dtype_is_float(dtype) || rule == RULE_LOGICAL) return dtype;
  bool counts = is_arithmetic(rule) || rule == RULE_SHIFT;
  if (dtype == TYCHO_BOOL && (counts || !scalar_fits(number, dtype))) dtype = TYCHO_INT64;
  if (scalar_fits(number, dtype) || !rule_computes_floats(rule)) return dtype;
  // A comparison gives bool anyway, and float32 would round the integers.
  return rule == RULE_COMPARISON ? TYCHO_FLOAT64 : TYCHO_FLOAT32;
}

// The dtype that an operation works on, when its arrays promote to integers or bool.
__attribute__((noinline)) static tycho_dtype widen_integers(tycho_dtype dtype, const tycho_operand *operands,
                                                            ElementwiseTraits traits) {
  if (traits.rule == RULE_FLOAT) return TYCHO_FLOAT32;
  if (traits.rule == RULE_DIVISION) return dtype_size(dtype) >= 4 ? TYCHO_FLOAT64 : TYCHO_FLOAT32;
  for (int i = 0; i < traits.arity; i++) {
    if (!operands[i].array && !is_condition(traits.rule, 1 + i))
      dtype = widen_for_number(dtype, operands[i].scalar, traits.rule);
  }
  return dtype;
}

static tycho_status refuse_dtype(const char *wanted, tycho_dtype dtype) {
  return FAIL(ARGUMENT, "the dtype must be %s, got %s; convert it with `cast`", wanted,
              tycho_dtype_name(dtype));
}

static tycho_status check_dtype(tycho_dtype dtype, ElementwiseRule rule) {
  if (rule == RULE_BITWISE && dtype_is_float(dtype)) return refuse_dtype("an integer or bool", dtype);
  if (rule == RULE_SHIFT && !dtype_is_integer(dtype)) return refuse_dtype("an integer", dtype);
  if (is_arithmetic(rule) && (is_float8(dtype) || (rule == RULE_NUMERIC && dtype == TYCHO_BOOL)))
    return refuse_dtype("an integer, or a float of 16 bits or more", dtype);
  return TYCHO_OK;
}

// What stands for a number that integers are compared with, though their dtype cannot hold it. A whole one
// lies beyond them all, but the last of 64-bit integers could round to it.
static tycho_scalar beside_integers(tycho_scalar number) {
  double value = scalar_to_double(number);
  return scalar_float(value == floor(value) ? copysign(INFINITY, value) : value);
}

// `promoted` is the dtype of the arrays alone.
__attribute__((noinline)) static tycho_status take_number(ElementwiseTask *task, int slot,
                                                          tycho_scalar number, tycho_dtype promoted,
                                                          ElementwiseRule rule) {
  tycho_dtype dtype = task->dtypes[slot];
  double value = scalar_to_double(number);
  if (rule == RULE_LOGICAL) number = scalar_unsigned(value != 0);
  if (rule == RULE_COMPARISON && dtype_is_float(dtype) && !dtype_is_float(promoted))
    number = beside_integers(number);
  if (is_half(dtype) && is_arithmetic(rule)) dtype = TYCHO_FLOAT32;
  // Were it to saturate, the largest element would equal it.
  if (dtype == TYCHO_FLOAT8_E4M3 && fabs(value) > E4M3_LAST_TO_ROUND) dtype = TYCHO_FLOAT32;
  if (dtype == TYCHO_BOOL && !scalar_fits(number, dtype))
    return FAIL(ARGUMENT, "bool cannot hold %.16g", value);
  _Alignas(uint64_t) char element[sizeof(uint64_t)];
  TRY(tycho_scalar_store(element, dtype, number));
  task->numbers[slot] = number = element_load(element, dtype);
  if (task->operation == TYCHO_ELEMENTWISE_POW && slot == 2 && scalar_is_negative(number)) {
    return FAIL(ARGUMENT, "the exponent of an integer must be 0 or more, got %" PRId64 "; `cast` to a float",
                number.as.i);
  }
  return TYCHO_OK;
}

__attribute__((noinline)) static tycho_dtype promote_unlike(const ElementwiseTask *task,
                                                            ElementwiseRule rule) {
  CommonDtype common = {0};
  for (int slot = 1; slot < ELEMENTWISE_SLOTS; slot++) {
    if (!is_condition(rule, slot)) common_dtype_add(&common, task->dtypes[slot]);
  }
  return common_dtype_result(&common);
}

static tycho_status promote_arrays(tycho_dtype *promoted, const ElementwiseTask *task, ElementwiseRule rule) {
  for (int slot = 1; slot < ELEMENTWISE_SLOTS; slot++) {
    tycho_dtype dtype = task->dtypes[slot];
    if (!dtype) continue;
    if (!is_condition(rule, slot)) {
      *promoted = !*promoted || *promoted == dtype ? dtype : promote_unlike(task, rule);
    } else if (dtype != TYCHO_BOOL) {
      return FAIL(ARGUMENT, "the condition must be bool, got %s; compare it, or convert it with `cast`",
                  tycho_dtype_name(dtype));
    }
  }
  return TYCHO_OK;
}

tycho_status promote_operands(ElementwiseTask *task, const tycho_operand *operands,
                              ElementwiseTraits traits) {
  ElementwiseRule rule = traits.rule;
  tycho_dtype promoted = TYCHO_DTYPE_NONE;
  TRY(promote_arrays(&promoted, task, rule));
  tycho_dtype dtype = promoted;
  if (!promoted) {
    dtype = task->dtypes[0] ? task->dtypes[0] : TYCHO_FLOAT32;  // a choice between two numbers
  } else if (!dtype_is_float(promoted)) {
    dtype = widen_integers(promoted, operands, traits);
  }
  TRY(check_dtype(dtype, rule));
  // Inverting every bit of a true would leave it true.
  if (dtype == TYCHO_BOOL && task->operation == TYCHO_ELEMENTWISE_BITWISE_INVERT)
    task->operation = TYCHO_ELEMENTWISE_LOGICAL_NOT;

  task->dtype = dtype;
  task->mixed = false;
  task->dtypes[0] = rule_gives_bool(rule) ? TYCHO_BOOL : dtype;
  task->numbers[0] = scalar_float(0);
#pragma GCC unroll ELEMENTWISE_SLOTS
  for (int slot = 1; slot < ELEMENTWISE_SLOTS; slot++) {
    tycho_dtype expected = is_condition(rule, slot) ? TYCHO_BOOL : dtype;
    task->numbers[slot] = scalar_float(0);
    if (task->dtypes[slot]) {
      task->mixed |= task->dtypes[slot] != expected;
      continue;
    }
    task->dtypes[slot] = expected;
    if (slot <= traits.arity) TRY(take_number(task, slot, operands[slot - 1].scalar, promoted, rule));
  }
  return TYCHO_OK;
}
