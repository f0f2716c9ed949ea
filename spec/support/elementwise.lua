-- Runs one elementwise operation and judges it against the same formula in float64, or in 64-bit integers.
--
-- Whatever IEEE 754 rounds correctly must be exact. For the rest, with eps the step at 1 of the working dtype:
--   * CUDA's and glibc's functions err by at most 5 steps, and the few operations around them by half a step
--     each. That makes 8 eps |y|, and twice that in float64, where the reference errs as much.
--   * Where GELU's gate is small, it magnifies the rounding of its argument by that argument's exponent.
--   * A gate is 0 once its exp overflows, which loses under 2^10 times the smallest normal number.
--   * The result is rounded once, by half a step of the dtype.
local bit = require("bit")
local ffi = require("ffi")
local gemm = require("spec.support.gemm")
local placed = require("spec.support.placed")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

local FROM_LIBM = "exp log tanh sin cos tan asin acos atan sinh cosh asinh acosh atanh erf expm1 log1p log2 log10"

local elementwise = {
  floats = { "float64", "float32", "float16", "bfloat16" },
  arithmetic = words("add sub mul div pow neg abs relu square floor ceil round trunc sign floor_divide remainder"),
  functions = words(FROM_LIBM .. " sqrt rsqrt reciprocal sigmoid gelu gelu_tanh silu softplus"),
  binary_functions = words("atan2 hypot copysign logaddexp"),
  bitwise = words("bitwise_and bitwise_or bitwise_xor bitwise_invert bitwise_left_shift bitwise_right_shift"),
  orderings = words([[minimum maximum clamp where eq ne lt le gt ge isnan isinf isfinite
    logical_and logical_or logical_xor logical_not]]),
}

-- The C library's scalar functions in float64, which share no code with its vector ones.
local function libm(name, parameters)
  ffi.cdef(('double reference_%s(%s) asm("%s");'):format(name, parameters or "double", name))
  return ffi.C["reference_" .. name]
end

local copysign, hypot = libm("copysign", "double, double"), libm("hypot", "double, double")

-- By erf's series near 0, and by Laplace's continued fraction elsewhere.
local function erfc(z)
  local gaussian = math.exp(-z * z) / math.sqrt(math.pi)
  if math.abs(z) < 0.75 then
    local sum = 0
    for n = 30, 1, -1 do
      sum = (1 + sum) * 2 * z * z / (2 * n + 1)
    end
    return 1 - 2 * z * gaussian * (1 + sum)
  end
  local denominator = math.abs(z)
  for n = math.ceil(20 + 250 / (z * z)), 1, -1 do
    denominator = math.abs(z) + n / 2 / denominator
  end
  return z > 0 and gaussian / denominator or 2 - gaussian / denominator
end

local function logistic(x)
  return x < 0 and math.exp(x) / (1 + math.exp(x)) or 1 / (1 + math.exp(-x))
end

local function gated(x, gate, magnification)
  if gate == 0 then
    return 0, 8
  end
  return x * gate, 8 + (x < 0 and magnification or 0)
end

local function extreme(a, b, takes_b)
  return (a ~= a or b ~= b) and 0 / 0 or takes_b and b or a
end

-- A formula gives its value, then the steps that it may be off by. Without those it is exact.
local FORMULAS = {
  add = function(a, b) return a + b end,
  sub = function(a, b) return a - b end,
  mul = function(a, b) return a * b end,
  div = function(a, b) return a / b end,
  neg = function(a) return -a end,
  abs = function(a) return type(a) == "number" and math.abs(a) or a < 0 and -a or a end,
  relu = function(a) return a < 0 and 0 or a end,
  sqrt = function(a) return math.sqrt(a) end,
  rsqrt = function(a) return 1 / math.sqrt(a), 8 end,
  reciprocal = function(a) return 1 / a end,
  square = function(a) return a * a end,
  sign = function(a) return a > 0 and 1 or a < 0 and -1 or a == 0 and 0 or a end,
  atan2 = function(a, b) return math.atan2(a, b), 8 end,
  hypot = function(a, b) return hypot(a, b), 8 end,
  copysign = function(a, b) return copysign(a, b) end,
  bitwise_and = function(a, b) return bit.band(a, b) end,
  bitwise_or = function(a, b) return bit.bor(a, b) end,
  bitwise_xor = function(a, b) return bit.bxor(a, b) end,
  bitwise_invert = function(a) return bit.bnot(a) end,
  bitwise_left_shift = function(a, b) return (b < 0 or b > 63) and 0 or bit.lshift(a, b) end,
  sigmoid = function(a) return logistic(a), 8 end,
  silu = function(a) return gated(a, logistic(a), 0) end,
  gelu = function(a) return gated(a, a == a and erfc(-a / math.sqrt(2)) / 2 or a, 4 + a * a) end,
  minimum = function(a, b) return extreme(a, b, b < a) end,
  maximum = function(a, b) return extreme(a, b, b > a) end,
  where = function(condition, a, b) return condition ~= 0 and a or b end,
}

for _, name in ipairs(words(FROM_LIBM)) do
  local compute = libm(name)
  FORMULAS[name] = function(a) return compute(a), 8 end
end

for name, in_libm in pairs({ floor = "floor", ceil = "ceil", round = "rint", trunc = "trunc" }) do
  local compute = libm(in_libm)
  FORMULAS[name] = function(a) return type(a) == "number" and compute(a) or a end
end

function FORMULAS.softplus(a)
  return a > 700 and a or FORMULAS.log1p(math.exp(a)), 8
end

-- Its two terms can cancel, so the error is relative to the larger of them.
function FORMULAS.logaddexp(a, b)
  local larger = FORMULAS.maximum(a, b)
  if math.abs(larger) == math.huge then
    return larger
  end
  local rest = FORMULAS.log1p(math.exp(-math.abs(a - b)))
  return larger + rest, 8, math.max(math.abs(larger), rest * (1 + math.min(math.abs(a - b), 1000)))
end

function FORMULAS.bitwise_right_shift(a, b)
  if b < 0 or b > 63 then
    return a < 0 and -1 or 0
  end
  return a < 0 and bit.arshift(a, b) or bit.rshift(a, b)
end

-- Python's divmod, and for a divisor of 0 what NumPy gives.
local function divide_with_floor(a, b)
  local is_float = type(a) == "number"
  if b == 0 then
    return is_float and a / b or 0, is_float and 0 / 0 or 0
  elseif not is_float and b < 0 and b == -1 then
    return -a, 0
  end
  local rest = is_float and math.fmod(a, b) or a % b
  local quotient = (a - rest) / b
  if rest ~= 0 and (rest < 0) ~= (b < 0) then
    quotient, rest = quotient - 1, rest + b
  end
  if is_float then
    return quotient == 0 and copysign(0, a / b) or FORMULAS.round(quotient), rest == 0 and copysign(0, b) or rest
  end
  return quotient, rest
end

-- A quotient beyond the whole numbers that a float counts by ones is rounded more than once.
function FORMULAS.floor_divide(a, b)
  local quotient = divide_with_floor(a, b)
  return quotient, type(quotient) == "number" and math.abs(quotient) > 2 ^ 21 and 2 or nil
end

function FORMULAS.remainder(a, b)
  return (select(2, divide_with_floor(a, b)))
end

function FORMULAS.pow(a, b)
  if type(a) == "number" then
    return a ^ b, 8
  end
  return b < 0 and a == 0 and 0 or a ^ b
end

function FORMULAS.gelu_tanh(a)
  local exponent = 2 * math.sqrt(2 / math.pi) * (a + 0.044715 * a * a * a)
  return gated(a, logistic(exponent), -4 * exponent)
end

function FORMULAS.clamp(x, low, high)
  return FORMULAS.minimum(FORMULAS.maximum(x, low), high)
end

local COMPARISONS = {
  eq = function(a, b) return a == b end,
  ne = function(a, b) return a ~= b end,
  lt = function(a, b) return a < b end,
  le = function(a, b) return a <= b end,
  gt = function(a, b) return a > b end,
  ge = function(a, b) return a >= b end,
  isnan = function(a) return a ~= a end,
  isinf = function(a) return math.abs(tonumber(a)) == math.huge end,
  isfinite = function(a) return math.abs(tonumber(a)) < math.huge end,
  logical_and = function(a, b) return a ~= 0 and b ~= 0 end,
  logical_or = function(a, b) return a ~= 0 or b ~= 0 end,
  logical_xor = function(a, b) return (a ~= 0) ~= (b ~= 0) end,
  logical_not = function(a) return a == 0 end,
}

local IS_ORDERING = {}
for _, name in ipairs(elementwise.orderings) do
  IS_ORDERING[name] = true
end

local function is_float(dtype)
  return reference.formats[dtype].mantissa_bits ~= nil
end

function elementwise.arity(name)
  return debug.getinfo(FORMULAS[name] or COMPARISONS[name], "u").nparams
end

function elementwise.operand_dtype(name, dtype, position)
  return name == "where" and position == 1 and "bool" or dtype
end

function elementwise.result_dtype(name, dtype)
  if name == "div" and not is_float(dtype) then
    return reference.formats[dtype].size >= 4 and "float64" or "float32"
  end
  return COMPARISONS[name] and "bool" or dtype
end

--- The operations to check on a dtype. spec/ops/elementwise_dtypes_spec.lua has the arithmetic of bool, and the
--- functions of floats on integers.
function elementwise.names(dtype)
  local is_wide = is_float(dtype) and reference.formats[dtype].size > 1
  local lists = is_wide and { elementwise.arithmetic, elementwise.functions, elementwise.binary_functions }
    or dtype:find("int") and { elementwise.arithmetic, elementwise.bitwise }
    or {}
  local names = { unpack(elementwise.orderings) }
  for _, list in ipairs(lists) do
    table.move(list, 1, #list, #names + 1, names)
  end
  return names
end

local function working_dtype(name, dtype)
  return is_float(dtype) and dtype ~= "float64" and not IS_ORDERING[name] and "float32" or dtype
end

-- The expected element and its tolerance.
local function judge(name, dtype, a, b, c)
  if COMPARISONS[name] then
    return COMPARISONS[name](a, b) and 1 or 0
  elseif IS_ORDERING[name] then
    return FORMULAS[name](a, b, c)
  elseif not is_float(dtype) then
    local zero = dtype == "uint64" and 0ULL or 0LL
    a, b = zero + a, b and zero + b
    if name == "div" then
      local y = reference.convert("float64", a, dtype) / reference.convert("float64", b, dtype)
      return reference.convert(elementwise.result_dtype(name, dtype), y)
    end
    return reference.convert(dtype, FORMULAS[name](a, b), "int64")
  end
  local working, y, steps, scale = working_dtype(name, dtype), FORMULAS[name](a, b)
  local rounded = reference.convert(dtype, reference.convert(working, y))
  if not steps or rounded ~= rounded or math.abs(rounded) == math.huge then
    return rounded
  end
  local format = reference.formats[working]
  local tolerance = steps * (dtype == "float64" and 2 or 1) * 2 ^ -format.mantissa_bits * (scale or math.abs(y))
  local is_gate = name == "sigmoid" or name == "silu" or name:find("gelu")
  tolerance = tolerance + 2 ^ (format.min_exponent + (is_gate and 10 or 3 - format.mantissa_bits))
  return y, tolerance + reference.rounding_error(dtype, math.abs(y))
end

-- A function from the number of an element of the result to the operand's value there.
local function reader(operand, dtype, shape)
  if type(operand) ~= "table" then
    local value = reference.convert(dtype, operand, type(operand) == "cdata" and "int64" or nil)
    return function()
      return value
    end
  end
  local values, own_shape = gemm.values(operand), operand.array.shape
  return function(i)
    return values[1 + gemm.broadcast(i - 1, shape, own_shape)]
  end
end

--- Runs the operation on `operands`, which are placed arrays or numbers, and checks `out`, a placed array.
function elementwise.check(name, dtype, operands, out)
  local arguments, readers = {}, { nil, function() end, function() end }
  for i, operand in ipairs(operands) do
    arguments[i] = type(operand) == "table" and operand.array or operand
    readers[i] = reader(operand, elementwise.operand_dtype(name, working_dtype(name, dtype), i), out.array.shape)
  end
  arguments[#operands + 1] = { out = out.array }
  assert(rawequal(out.array, tycho[name](unpack(arguments))), "the result is not `out`")
  out:check(function(i)
    return judge(name, dtype, readers[1](i), readers[2](i), (readers[3](i)))
  end)
end

--- A random value of the dtype. Some are small integers, so that operands are often equal.
function elementwise.draw(generator, dtype)
  if dtype == "bool" then
    return generator:integer(0, 1)
  elseif generator:unit() < 0.3 then
    return generator:integer(reference.formats[dtype].min == 0 and 0 or -3, 3)
  elseif is_float(dtype) then
    return generator:signed() * 2 ^ generator:integer(-3, 3)
  end
  return reference.convert(dtype, 0x1E3779B97F4A7C15LL * generator:integer(1, 2 ^ 30), "int64")
end

--- A placed array of random values.
function elementwise.operand(generator, dtype, shape, options)
  options = options or {}
  options.from = not is_float(dtype) and "int64" or nil
  options.values = function()
    return elementwise.draw(generator, dtype)
  end
  return placed.new(dtype, shape, options)
end

return elementwise
