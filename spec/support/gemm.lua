-- Runs one matrix product and judges it against a float64 product of the same, already rounded, inputs.
--
-- The tolerance of each element is a bound on its error, with eps the step at 1 of the dtype of the sums:
--   * Summing k products in any order, scaling, and adding c and the bias err by at most (k + 4) eps S, where S
--     is the same formula over magnitudes. A whole step and not half allows for tensor cores, which truncate,
--     and in float64 for the reference's own error.
--   * TF32 cuts each operand to 10 bits, which adds 2^-9 S.
--   * ReLU adds nothing. GELU has a slope under 1.13, and evaluating it adds 8 eps |x|.
--   * The result is rounded once, by half a step of out_dtype.
-- For the small k used here, that is far below the 2^-11 of TF32 or of an approximate tanh.
--
-- Float8 operands are multiples of 1/4 up to 1. Their sums are exact in 14 bits for k up to 512, so the same bound
-- holds where tensor cores keep no more. Products of int8 are exact, and wrap as int32.
local bit = require("bit")
local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local gemm = { dtypes = { "float64", "float32", "float16", "bfloat16" } }

local OUT_DTYPES = { float8_e4m3 = "float32", float8_e5m2 = "float32", int8 = "int32" }

local function gelu(x)
  return x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x ^ 3)))
end

local function is_float8(dtype)
  return dtype:find("^float8") ~= nil
end

--- The expected value and its tolerance, from the sum `x` before the activation and its magnitude S.
function gemm.judge(case, x, magnitude)
  if case.dtype == "int8" then
    return math.max(bit.tobit(x % 2 ^ 32), case.activation == "relu" and 0 or -math.huge)
  end
  local eps = case.dtype == "float64" and 2 ^ -52 or 2 ^ -23
  local y, tolerance = x, ((case.k + 4) * eps + (case.compute == "tf32" and 2 ^ -9 or 0)) * magnitude
  if case.activation == "relu" then
    y = math.max(x, 0)
  elseif case.activation == "gelu_tanh" then
    y, tolerance = gelu(x), 1.13 * tolerance + 8 * eps * math.abs(x)
  end
  if case.scale_out then
    y, tolerance = case.scale_out * y, math.abs(case.scale_out) * tolerance
  end
  return y, tolerance + reference.rounding_error(case.out_dtype or case.dtype, math.abs(y) + tolerance)
end

--- An operand with values from -1 to 1, or over the whole range of an integer dtype.
function gemm.operand(dtype, shape, layout, seed)
  local generator, format = random(seed), reference.formats[dtype]
  return placed.new(dtype, shape, {
    layout = layout,
    values = function()
      if not format.mantissa_bits then
        return generator:integer(format.min, format.max)
      end
      return is_float8(dtype) and generator:integer(-4, 4) / 4 or generator:signed()
    end,
  })
end

function gemm.values(operand)
  local values = {}
  for i = 1, operand.count do
    values[i] = operand:get(i)
  end
  return values
end

--- The element of an operand that broadcasting puts at element `i` of `shape`, both counted from 0.
function gemm.broadcast(i, shape, operand_shape)
  local position, step = 0, 1
  for back = 0, #operand_shape - 1 do
    local dim, own = shape[#shape - back], operand_shape[#operand_shape - back]
    position, step, i = position + i % dim % own * step, step * own, math.floor(i / dim)
  end
  return position
end

local function matrix_shape(batch, rows, columns, transposed)
  if transposed then
    rows, columns = columns, rows
  end
  return batch and { batch, rows, columns } or { rows, columns }
end

local function complete(case)
  case.m, case.n, case.k = unpack(case.mnk or { 24, 40, 32 })
  case.out_dtype = case.out_dtype or OUT_DTYPES[case.dtype] or case.dtype
  case.activation = case.activation or nil
  case.batch = case.batch or nil
end

--- The plan for a case: its keys are those of GemmPlan, with `mnk` for the sizes and false for "none".
function gemm.plan(case)
  complete(case)
  local config = {}
  for key in ("m n k batch dtype b_dtype out_dtype compute trans_a trans_b bias activation"):gmatch("%S+") do
    config[key] = case[key]
  end
  return tycho.GemmPlan(config)
end

--- Calls `fn()` with the library's own choice, and then with each algorithm that the plan offers.
function gemm.with_each_algorithm(plan, fn)
  local names = { "default" }
  for _, algorithm in ipairs(plan:algorithms()) do
    names[#names + 1] = { id = algorithm.id, name = algorithm.name }
  end
  expect.sweep({ algorithm = names }, function(case)
    plan:set_algorithm(case.algorithm.id)
    fn()
  end)
end

local function expectation(case, shape, operands, c_shape)
  local m, n, k, alpha, beta = case.m, case.n, case.k, case.alpha or 1, case.beta or 1
  alpha = alpha * (case.scale_a or 1) * (case.scale_b or 1)
  local a, b = gemm.values(operands.a), gemm.values(operands.b)
  local c, bias = operands.c and gemm.values(operands.c), operands.bias and gemm.values(operands.bias)
  local a_row, a_step = case.trans_a and 1 or k, case.trans_a and m or 1
  local b_column, b_step = case.trans_b and k or 1, case.trans_b and 1 or n
  local a_batch, b_batch = case.shared == "a" and 0 or m * k, case.shared == "b" and 0 or k * n
  return function(i)
    local batch, row, column = math.floor((i - 1) / (m * n)), math.floor((i - 1) / n) % m, (i - 1) % n
    local a_first, b_first = 1 + batch * a_batch + row * a_row, 1 + batch * b_batch + column * b_column
    local sum, magnitude = 0, 0
    for p = 0, k - 1 do
      local product = a[a_first + p * a_step] * b[b_first + p * b_step]
      sum, magnitude = sum + product, magnitude + math.abs(product)
    end
    local c_term = c and beta ~= 0 and beta * c[1 + gemm.broadcast(i - 1, shape, c_shape)] or 0
    local bias_term = bias and bias[column + 1] or 0
    magnitude = math.abs(alpha) * magnitude + math.abs(c_term) + math.abs(bias_term)
    return gemm.judge(case, alpha * sum + c_term + bias_term, magnitude)
  end
end

local function scale(case, name)
  if not (case[name] and case.scale_layout) then
    return case[name] or nil
  end
  local function values()
    return case[name]
  end
  return placed.new("float32", { 1 }, { layout = case.scale_layout, values = values }).array
end

--- Runs a case on `plan`, or on a plan of its own. Further keys of the case:
---   alpha, beta             shared   "a" or "b": that operand has no batch axis
---   c   true, a shape to broadcast, "out" to accumulate in place, or "nan"
---   a_layout, b_layout, c_layout, bias_layout, out_layout, c_dtype, bias_dtype
---   scale_a, scale_b, scale_out   numbers that float32 holds; with scale_layout they are passed as arrays
function gemm.check(case, plan)
  if not plan then
    return tycho.with(gemm.plan(case), function(own)
      gemm.check(case, own)
    end)
  end
  complete(case)
  local shape = matrix_shape(case.batch, case.m, case.n)
  local a_shape = matrix_shape(case.shared ~= "a" and case.batch, case.m, case.k, case.trans_a)
  local b_shape = matrix_shape(case.shared ~= "b" and case.batch, case.k, case.n, case.trans_b)
  local c_shape = type(case.c) == "table" and case.c or shape
  local operands = {
    a = gemm.operand(case.dtype, a_shape, case.a_layout, 1),
    b = gemm.operand(case.b_dtype or case.dtype, b_shape, case.b_layout, 2),
    bias = case.bias and gemm.operand(case.bias_dtype or case.out_dtype, { case.n }, case.bias_layout, 3) or nil,
  }
  if case.c == "nan" then
    operands.c = placed.new(case.out_dtype, shape)
  elseif case.c then
    local layout = case.c == "out" and case.out_layout or case.c_layout
    operands.c = gemm.operand(case.c_dtype or case.out_dtype, c_shape, layout, 4)
  end
  local out = case.c == "out" and operands.c or placed.new(case.out_dtype, shape, { layout = case.out_layout })
  local expected = expectation(case, shape, operands, c_shape)
  plan:run(operands.a.array, operands.b.array, {
    out = out.array,
    bias = operands.bias and operands.bias.array,
    c = operands.c and operands.c.array,
    alpha = case.alpha,
    beta = case.beta,
    scale_a = scale(case, "scale_a"),
    scale_b = scale(case, "scale_b"),
    scale_out = scale(case, "scale_out"),
  })
  out:check(expected)
end

--- Sweeps the choices with the dtypes and the transposed weights that Tycho's own kernels take on a GPU.
function gemm.sweep_own_kernels(choices, fn)
  choices.dtype, choices.trans_b = { "float16", "bfloat16" }, { true }
  expect.sweep(choices, fn or gemm.check)
end

return gemm
