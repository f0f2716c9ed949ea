// What a script can ask about dtypes.
#include <math.h>

#include "base/element.h"
#include "bind/array.h"
#include "bind/module.h"
#include "bind/results.h"

static tycho_dtype read_dtype_or_array(const Call *call, int index) {
  if (array_handle_at(call, index)) return tycho_array_dtype(read_array(call, index, "the array"));
  if (lua_type(call->L, index) != LUA_TSTRING)
    call_expected(call, index, "each argument", "a dtype or an array");
  return read_dtype(call, index, "dtype", TYCHO_DTYPE_NONE);
}

static int result_type(Call *call) {
  if (!call->given) call_raise(call, TYCHO_ERROR_ARGUMENT, "expected at least one dtype or array, got none");
  CommonDtype common = {0};
  for (int index = 1; index <= call->given; index++)
    common_dtype_add(&common, read_dtype_or_array(call, index));
  lua_pushstring(call->L, tycho_dtype_name(common_dtype_result(&common)));
  return 1;
}

static void set_float_limits(lua_State *L, DtypeTraits traits) {
  int exponent_bits = 8 * traits.bytes - traits.precision, bias = (int)ldexp(1, exponent_bits - 1) - 1;
  double eps = ldexp(1, 1 - traits.precision);
  double max = minifloat_has_infinity(exponent_bits) ? ldexp(2 - eps, bias) : ldexp(2 - 2 * eps, bias + 1);
  set_number(L, "min", -max);
  set_number(L, "max", max);
  set_number(L, "eps", eps);
  set_number(L, "smallest_normal", ldexp(1, 1 - bias));
}

static int dtype_info(Call *call) {
  static const char *const KINDS[] = {[DTYPE_KIND_BOOL] = "bool",
                                      [DTYPE_KIND_UNSIGNED] = "unsigned",
                                      [DTYPE_KIND_SIGNED] = "signed",
                                      [DTYPE_KIND_FLOAT] = "float"};
  lua_State *L = call->L;
  tycho_dtype dtype = read_dtype_or_array(call, 1);
  DtypeTraits traits = dtype_traits(dtype);
  lua_newtable(L);
  set_string(L, "kind", KINDS[traits.kind]);
  set_number(L, "bits", 8 * traits.bytes);
  if (dtype_is_float(dtype)) {
    set_float_limits(L, traits);
    return 1;
  }
  push_scalar(L, scalar_signed(dtype_min(dtype)));
  lua_setfield(L, -2, "min");
  push_scalar(L, is_signed_integer(dtype) ? scalar_signed((int64_t)dtype_max(dtype))
                                          : scalar_unsigned(dtype_max(dtype)));
  lua_setfield(L, -2, "max");
  return 1;
}

const Function dtype_functions[] = {
    {"result_type", result_type, VARIADIC}, {"dtype_info", dtype_info, 1}, {0}};
