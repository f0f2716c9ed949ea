local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local placed = require("spec.support.placed")
local tycho = require("tycho")

local with_each_algorithm = gemm.with_each_algorithm

local function identity(size)
  local matrix = tycho.zeros({ size, size })
  matrix:reshape(-1):slice(0, 0, nil, size + 1):fill(1)
  return matrix
end

describe("the precision of a product", function()
  it("keeps every bit of float32 by default", function()
    local a, b = tycho.full({ 128, 128 }, 1 + 2 ^ -20), identity(128)
    expect.bytes(a:bytes(), tycho.matmul(a, b):bytes())
    local plan = tycho.GemmPlan({ m = 128, n = 128, k = 128 })
    with_each_algorithm(plan, function()
      expect.bytes(a:bytes(), plan:run(a, b):bytes())
    end)
  end)

  it("is not lowered by an earlier TF32 product of the same shape", function()
    local a, b = tycho.full({ 64, 64 }, 1 + 2 ^ -20), identity(64)
    assert.near(1, tycho.matmul(a, b, { compute = "tf32" }):table()[1][1], 2 ^ -10)
    expect.bytes(a:bytes(), tycho.matmul(a, b):bytes())
  end)

  it("sums the half types in float32, with every algorithm", function()
    expect.sweep({ dtype = { "bfloat16", "float16" }, size = { 1, 16 } }, function(case)
      local k, size = 16384, case.size
      local a, b = tycho.full({ size, k }, 1, case.dtype), tycho.full({ k, size }, 1, case.dtype)
      b:slice(0, k / 2):fill(-1)
      b:select(0, 5):fill(2)
      local ones = tycho.full({ size, size }, 1, case.dtype):bytes()
      tycho.with(tycho.GemmPlan({ m = size, n = size, k = k, dtype = case.dtype }), function(plan)
        with_each_algorithm(plan, function()
          expect.bytes(ones, plan:run(a, b):bytes())
        end)
      end)
    end)
  end)

  it("rounds a half result only once, after c and the bias, with every algorithm", function()
    local sizes = { { 24, 40, 32 }, { 7, 13, 19 }, { 1, 768, 2048 }, { 64, 64, 8192 }, { 100, 102, 104 } }
    local choices = { dtype = { "float16", "bfloat16" }, mnk = sizes, terms = { "bias", "c", "bias and c" } }
    choices.trans_b = { false, true }
    expect.sweep(choices, function(case)
      -- The product is 2049, which neither dtype holds, and the terms take 2048 away.
      local m, n, k = unpack(case.mnk)
      local a, b = tycho.zeros({ m, k }, case.dtype), tycho.full(case.trans_b and { n, k } or { k, n }, 1, case.dtype)
      a:select(1, 0):fill(2048)
      a:select(1, k - 1):fill(1)
      local options = {}
      if case.terms ~= "c" then
        case.bias, options.bias = true, tycho.full(n, case.terms == "bias" and -2048 or -4096, case.dtype)
      end
      if case.terms ~= "bias" then
        options.c = tycho.full({ m, n }, case.terms == "c" and -2048 or 2048, case.dtype)
      end
      local ones = tycho.full({ m, n }, 1, case.dtype):bytes()
      tycho.with(gemm.plan(case), function(plan)
        with_each_algorithm(plan, function()
          expect.bytes(ones, plan:run(a, b, options):bytes())
        end)
      end)
    end)
  end)

  it("stays within TF32's bound when that is requested", function()
    assert.equal("tf32", gemm.plan({ dtype = "float32", compute = "tf32" }):info().compute)
    local choices = { dtype = { "float32" }, compute = { "tf32" }, bias = { false, true }, batch = { false, 2 } }
    expect.sweep(choices, gemm.check)
    choices.dtype, choices.activation = { "float32", "float16", "bfloat16" }, { "gelu_tanh" }
    expect.sweep(choices, gemm.check)
  end)

  it("gives GELU its limits at the infinities, from a sum or a bias", function()
    expect.sweep({ dtype = gemm.dtypes, n = { 3, 8 }, from = { "sum", "bias" } }, function(case)
      local values, limits = { -math.huge, math.huge }, { 0, math.huge }
      for i = 3, case.n do
        values[i], limits[i] = 0, 0
      end
      local x, one = tycho.array(values, case.dtype), tycho.full({ 1, 1 }, 1, case.dtype)
      local b = case.from == "sum" and x:reshape({ 1, -1 }) or tycho.zeros({ 1, case.n }, case.dtype)
      local y = one:matmul(b, { bias = case.from == "bias" and x or nil, activation = "gelu_tanh" })
      assert.same({ limits }, y:table())
    end)
  end)

  it("evaluates GELU with an exact tanh, from -12 to 12", function()
    local choices = { dtype = gemm.dtypes, mnk = { { 64, 64, 8 } }, activation = { "gelu_tanh" }, alpha = { 1, 4 } }
    choices.bias = { false, true }
    expect.sweep(choices, gemm.check)
    expect.sweep({ dtype = gemm.dtypes, mnk = { { 1, 1536, 1 }, { 16, 1536, 16 } } }, function(case)
      case.activation = "gelu_tanh"
      local plan = gemm.plan(case)
      local x = placed.new(case.dtype, { 1, case.n }, {
        values = function(i)
          return i / 64 - 12
        end,
      })
      local a, b = tycho.full({ case.m, case.k }, 1, case.dtype), tycho.zeros({ case.k, case.n }, case.dtype)
      b:slice(0, 0, 1):copy_from(x.array)
      local out = placed.new(case.dtype, { case.m, case.n })
      with_each_algorithm(plan, function()
        plan:run(a, b, { out = out.array })
        out:check(function(i)
          local value = x:get((i - 1) % case.n + 1)
          return gemm.judge({ dtype = case.dtype, k = 1, activation = case.activation }, value, math.abs(value))
        end)
      end)
      plan:free()
    end)
  end)
end)
