// The vocabulary of the formulas in ops/table/elementwise.h, which every backend evaluates.
//
// A formula sees its operands as `a`, `b` and `c`, and has two variables `t` and `u` to work with, all of
// type `Value`. A formula for integers may be any C, and `Unsigned` is the type in which its arithmetic
// wraps. The CPU evaluates a formula for floats on whole vectors, so it chooses with SELECT in place of `?:`,
// joins conditions with `&` and `|`, and casts fractional constants to `Scalar`. Its functions are those of
// <math.h>, rsqrt and normal_cdf.
#ifndef TYCHO_BACKEND_FORMULAS_H
#define TYCHO_BACKEND_FORMULAS_H

#include "backend/activation.h"

// These two are for scalars. PREFER is a SELECT that skips `otherwise` if it can.
#define SELECT(condition, yes, no) ((condition) ? (Value)(yes) : (Value)(no))
#define PREFER(condition, quick, otherwise) SELECT(condition, quick, otherwise)

// In place of a formula for dtypes that the function does not take.
#define ABSENT a

// A NaN on either side wins.
#define SMALLER(x, y) SELECT(((x) <= (y)) | ((x) != (x)), x, y)
#define LARGER(x, y) SELECT(((x) >= (y)) | ((x) != (x)), x, y)
#define AT_LEAST(x, low) SELECT((x) < (low), low, x)

// The standard normal distribution function. It goes through erfc because 1 + erf cancels for negative `x`.
#define NORMAL_CDF_BY_ERFC(Type, x) ((Type)0.5 * erfc((x) * (Type)-M_SQRT1_2))

// As GATED in activation.h.
#define GATE_INPUT(x) AT_LEAST(x, -1000)

#define FLOAT_POWER(x, y)                                              \
  PREFER(((y) == 2) | ((y) == 3) | (((y) == (Scalar)0.5) & ((x) > 0)), \
         PREFER((y) > 1, (x) * (x)*SELECT((y) == 3, x, 1), sqrt(x)), pow(x, y))

// CUDA's hypot can round the largest float64 up to infinity, though the other side is too short to count.
#define HYPOTENUSE(x, y)                                        \
  (t = LARGER(fabs(x), fabs(y)), u = SMALLER(fabs(x), fabs(y)), \
   sizeof(Scalar) == 8 ? SELECT(u < t * (Scalar)0x1p-27, t, hypot(x, y)) : hypot(x, y))

// Equal infinities have no difference.
#define LOG_ADD_EXP(x, y) (LARGER(x, y) + log1p(exp(SELECT((x) == (y), 0, -fabs((x) - (y))))))

// These give what Python's % and // give. fmod is exact, and has the sign of the dividend.
#define NEEDS_FLOOR(rest, y) (((rest) != 0) & (((rest) < 0) != ((y) < 0)))
#define FLOAT_REMAINDER(x, y) (t = fmod(x, y), SELECT(NEEDS_FLOOR(t, y), t + (y), copysign(t, y)))
#define FLOAT_QUOTIENT(x, y)                                                        \
  (t = fmod(x, y), u = ((x)-t) / (y)-SELECT(NEEDS_FLOOR(t, y), 1, 0), t = floor(u), \
   t = SELECT(u - t > (Scalar)0.5, t + 1, t), u = (x) / (y), SELECT((y) == 0, u, copysign(t, u)))

// Spelled so that no compiler remarks on it for an unsigned type.
#define IS_NEGATIVE(x) ((x) < 1 && (x) != 0)
#define IS_MINUS_ONE(x) (IS_NEGATIVE(x) && (x) + 1 == 0)

// C leaves any other shift undefined. It moves every bit out.
#define IS_SHIFT(count) ((Unsigned)(count) < 8 * sizeof(Unsigned))

// Dividing by 0 gives 0, as in NumPy. Dividing the most negative integer by -1 would trap, and wraps instead.
#define INTEGER_NEEDS_FLOOR(rest, y) (((rest) != 0) & (IS_NEGATIVE(rest) != IS_NEGATIVE(y)))
#define INTEGER_REMAINDER(x, y)           \
  ((y) == 0 || IS_MINUS_ONE(y) ? (Value)0 \
                               : (t = (Value)((x) % (y)), (Value)(INTEGER_NEEDS_FLOOR(t, y) ? t + (y) : t)))
#define INTEGER_QUOTIENT(x, y)      \
  ((y) == 0 ? (Value)0              \
   : IS_MINUS_ONE(y)                \
       ? (Value)(0 - (Unsigned)(x)) \
       : (t = (Value)((x) / (y)), u = (Value)((x)-t * (y)), (Value)(t - INTEGER_NEEDS_FLOOR(u, y))))

PORTABLE uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

// A negative exponent gives the true result, truncated.
#define INTEGER_POWER(x, y)                       \
  (IS_NEGATIVE(y) && (x) != 1 && !IS_MINUS_ONE(x) \
       ? 0                                        \
       : wrapping_power((uint64_t)(x), (uint64_t)(IS_NEGATIVE(y) ? (y)&1 : (y))))

#endif
