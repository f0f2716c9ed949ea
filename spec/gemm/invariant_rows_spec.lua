-- On a batch-invariant stream a row of a product has the same bits among any number of rows.
local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local tycho = require("tycho")

local function invariantly(fn)
  return function(case)
    tycho.with(tycho.Stream({ batch_invariant = true }), function(stream)
      stream:use(fn, case)
    end)
  end
end

--- `multiply(first, stop)` gives the product of those rows. Each count is taken from the end, so a row's place varies.
local function check_counts(multiply, counts)
  local most = counts[#counts]
  local all = multiply(0, most)
  for _, count in ipairs(counts) do
    local wanted, got = all:slice(0, most - count), multiply(most - count, most)
    assert(wanted:bytes() == got:bytes(), ("%d rows differ from %d"):format(count, most))
  end
end

local function values(shape, dtype, seed)
  return tycho.randn(shape, dtype, { seed = seed })
end

describe("a product on a batch-invariant stream", function()
  it("gives a row the same bits whatever adds the splits of k", function()
    local counts = tycho.device().kind == "cuda" and { 1, 30, 130, 4000 } or { 1, 30, 130 }
    local choices = { weights = { "bfloat16", "float32", "int4" } }
    expect.sweep(choices, invariantly(function(case)
      local n, k, dtype = 520, 2056 + 24, case.weights == "float32" and "float32" or "bfloat16"
      local x, weights = values({ counts[#counts], k }, dtype, 1), values({ n, k }, dtype, 2)
      local options = { trans_b = true, bias = values({ n }, "float32", 3), alpha = 0.3, out_dtype = "float32" }
      weights = case.weights == "int4" and tycho.quantize(weights, "int4") or weights
      check_counts(function(first, stop)
        return x:slice(0, first, stop):matmul(weights, options)
      end, counts)
    end))
  end)

  it("does so for any layout of the operands, and in a batch of matrices", function()
    local choices = { nk = { { 5, 37 }, { 130, 520 } }, activation = { false, "gelu_tanh" } }
    expect.sweep(choices, invariantly(function(case)
      local n, k = unpack(case.nk)
      local x, weights = values({ 3, 8, k + 1 }, "bfloat16", 1):slice(2, 1), values({ 3, k, n }, "bfloat16", 2)
      local options = { activation = case.activation or nil }
      check_counts(function(first, stop)
        return x:slice(0, first, stop):matmul(weights:slice(0, first, stop), options)
      end, { 1, 3 })
      check_counts(function(first, stop)
        return x:select(0, 0):slice(0, first, stop):matmul(weights:select(0, 0), options)
      end, { 1, 3, 8 })
    end))
  end)

  it("does so for experts", function()
    expect.sweep({ weights = { "bfloat16", "int4" }, offset = { 0, 1 } }, invariantly(function(case)
      local rows, k = 90, 288
      local x = values({ rows, k + case.offset }, "bfloat16", 1):slice(1, 0, k)
      local weights, scales = values({ 6, 72, k }, "bfloat16", 2), values({ rows, 2 }, "float32", 3)
      local index = tycho.randint(0, 6, { rows, 2 }, "int32", { seed = 4 })
      weights = case.weights == "int4" and tycho.quantize(weights, "int4") or weights
      check_counts(function(first, stop)
        local options = { scales = scales:slice(0, first, stop) }
        return x:slice(0, first, stop):linear_indexed(weights, index:slice(0, first, stop), options)
      end, { 1, 2, rows })
    end))
  end)

  it("has the right values", function()
    local choices = { mnk = { { 1, 7, 37 }, { 6, 70, 1032 } }, dtype = { "float16", "float64" }, batch = { false, 2 } }
    choices.bias, choices.c, choices.activation = { true }, { true }, { "relu" }
    choices.alpha, choices.beta = { -0.3 }, { 1.7 }
    expect.sweep(choices, invariantly(gemm.check))
  end)
end)
