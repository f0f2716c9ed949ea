-- A product's activation must treat NaN and the infinities as the elementwise function does, on every route.
local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local tycho = require("tycho")

local INF, NAN, BOTH = math.huge, 0 / 0, { false, true }

-- The sums, and what both activations make of them. GELU is the identity at 16 and 0 at -16, in every dtype.
local SUMS = { NAN, -INF, INF, 16, -16, 0, NAN }
local RESULTS = { "nan", 0, INF, 16, 0, 0, "nan" }

-- On a GPU: the kernels for few rows and for small products, and cuBLASLt with whole vectors and without.
local SIZES = { { 2, 16, 16 }, { 24, 40, 32 }, { 264, 136, 16 }, { 7, 13, 19 } }

local function cycled(values, count)
  local list = {}
  for i = 1, count do
    list[i] = values[(i - 1) % #values + 1]
  end
  return list
end

local function check_rows(out, wanted)
  local rows = out:cast("float64"):reshape({ -1, #wanted }):table()
  for _, row in ipairs(rows) do
    for i, value in ipairs(row) do
      local seen = value ~= value and "nan" or math.abs(value) < 1e-20 and 0 or value
      assert(seen == wanted[i], ("column %d is %s, not %s"):format(i - 1, value, wanted[i]))
    end
  end
end

-- Every row of the result gets the sums, from the product's last term, the bias or c.
local function check(case)
  local m, n, k = unpack(case.mnk)
  local sums, lead = tycho.array(cycled(SUMS, n), case.dtype), case.batch and { case.batch } or {}
  local a = tycho.full(case.batch and { case.batch, m, k } or { m, k }, 1, case.dtype)
  local b = tycho.zeros(case.trans_b and { n, k } or { k, n }, case.dtype)
  lead[#lead + 1] = m
  lead[#lead + 1] = case.padded and n + 8 or n
  local whole = tycho.full(lead, -1, case.dtype)
  local options = { out = whole:slice(-1, 0, n) }
  if case.from == "product" then
    sums:clone({ out = b:select(case.trans_b and 1 or 0, k - 1) })
  else
    options[case.from], case.bias = sums, case.from == "bias"
  end
  tycho.with(gemm.plan(case), function(plan)
    local function run()
      check_rows(plan:run(a, b, options), cycled(RESULTS, n))
    end
    if case.every_algorithm then
      gemm.with_each_algorithm(plan, run)
    else
      run()
    end
  end)
  if case.padded then
    assert.equal(-1, whole:slice(-1, n):max():item())
  end
end

describe("a product's activation keeps NaN and has its limits at the infinities:", function()
  local KINDS = {
    { activation = "relu", dtypes = gemm.dtypes },
    { activation = "gelu_tanh", dtypes = gemm.dtypes },
    { activation = "gelu_tanh", compute = "tf32", dtypes = { "float32", "float16", "bfloat16" } },
  }
  for _, kind in ipairs(KINDS) do
    local name = kind.activation .. (kind.compute and " in TF32" or "")
    local function sweep(choices)
      choices.dtype, choices.activation = kind.dtypes, { kind.activation }
      choices.compute = kind.compute and { kind.compute }
      expect.sweep(choices, check)
    end

    it(name .. ", from each term, at each size", function()
      sweep({ mnk = SIZES, from = { "product", "bias", "c" }, trans_b = BOTH })
    end)

    it(name .. ", in a batch, into padded rows, with every algorithm", function()
      sweep({ mnk = { { 24, 40, 32 } }, from = { "product" }, batch = { false, 2 }, padded = BOTH, trans_b = { true },
        every_algorithm = { true } })
    end)
  end

  it("relu, as the next step of a graph", function()
    local x, weight = tycho.full({ 1, 16 }, 1, "bfloat16"), tycho.zeros({ 16, 16 }, "bfloat16")
    tycho.array(cycled(SUMS, 16), "bfloat16"):clone({ out = weight:select(1, 0) })
    local y = tycho.DeviceArray({ 1, 16 }, "bfloat16")
    tycho.with(tycho.capture(function() x:matmul(weight, { trans_b = true }):relu({ out = y }) end), function(graph)
      graph:launch()
      check_rows(y, cycled(RESULTS, 16))
    end)
  end)

  it("both, with float8 operands", function()
    local choices = { activation = { "relu", "gelu_tanh" }, compute = { "float32", "tf32" } }
    choices.out_dtype = { "float32", "bfloat16" }
    expect.sweep(choices, function(options)
      local a, b = tycho.full({ 24, 16 }, 1, "float8_e4m3"), tycho.zeros({ 16, 16 }, "float8_e4m3")
      local terms = { trans_b = true, bias = tycho.array(cycled(SUMS, 16), "bfloat16") }
      terms.activation, terms.compute, terms.out_dtype = options.activation, options.compute, options.out_dtype
      check_rows(a:matmul(b, terms), cycled(RESULTS, 16))
    end)
  end)
end)
