local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local tycho = require("tycho")

local BOTH = { false, true }

local function sweep(choices, fn)
  choices.dtype, choices.trans_b = { "int8" }, choices.trans_b or { true }
  expect.sweep(choices, fn or gemm.check)
end

-- Every element of a product of constant operands must be `expected`, with every algorithm.
local function check_long_sum(k, value, expected)
  sweep({ mnk = { { 8, 8, k }, { 8, 5, k } } }, function(case)
    local plan = gemm.plan(case)
    local a, b = tycho.full({ case.m, k }, value, "int8"), tycho.full({ case.n, k }, value, "int8")
    a:select(1, 0):fill(1)
    b:select(1, 0):fill(1)
    gemm.with_each_algorithm(plan, function()
      assert.same(tycho.full({ case.m, case.n }, expected, "int32"):table(), plan:run(a, b):table())
    end)
  end)
end

describe("an int8 product", function()
  it("gives int32", function()
    local info = gemm.plan({ dtype = "int8", trans_b = true }):info()
    assert.same({ "int8", "int32", "int32", true }, { info.b_dtype, info.out_dtype, info.compute, info.fused })
  end)

  it("takes the smallest, odd, long and empty sizes that the rules allow", function()
    local sizes = { { 1, 4, 4 }, { 7, 12, 20 }, { 130, 132, 36 }, { 0, 4, 4 }, { 3, 0, 4 }, { 3, 4, 0 } }
    sweep({ mnk = sizes, bias = BOTH })
    sweep({ mnk = { { 3, 8, 1100 }, { 515, 4, 516 }, { 2, 516, 516 } } })
  end)

  it("takes any n, and either operand transposed", function()
    local sizes = { { 3, 5, 4 }, { 3, 1, 8 }, { 1, 1, 4 }, { 16, 16, 16 } }
    sweep({ mnk = sizes, trans_a = BOTH, trans_b = BOTH, batch = { false, 2 } })
    local w, v = tycho.array({ { 1, 2, 3, 4 }, { -1, 0, 0, 0 } }, "int8"), tycho.full(4, 100, "int8")
    assert.same({ 1000, -100 }, w:matmul(v):table())
    assert.same({ 1001, -98 }, w:matmul(v, { bias = tycho.array({ 1, 2 }, "int32") }):table())
  end)

  it("scales, adds and activates exactly, wrapping as int32", function()
    local terms = { alpha = { 1, -3, 0, 2 ^ 31 - 1 }, bias = BOTH, activation = { false, "relu" } }
    terms.mnk = { { 8, 8, 16 } }
    sweep(terms)
    terms.c, terms.beta = { true, "out", { 8 } }, { 1, -7 }
    sweep(terms)
    sweep({ c = { true }, bias = { true }, c_dtype = { "int8" }, bias_dtype = { "int8" } })
  end)

  it("is exact past 2^24", function()
    check_long_sum(4096, 127, 4095 * 127 ^ 2 + 1)
    check_long_sum(4096, -128, 4095 * 2 ^ 14 + 1)
  end)

  it("is exact for the largest sum that the rules allow", function()
    check_long_sum(2 ^ 17 - 4, -128, (2 ^ 17 - 5) * 2 ^ 14 + 1)
  end)

  it("refuses factors that are no int32, and float terms", function()
    local a, out = tycho.zeros({ 4, 4 }, "int8"), tycho.zeros({ 4, 4 }, "int32")
    local plan = gemm.plan({ dtype = "int8", trans_b = true, mnk = { 4, 4, 4 } })
    local function refuses(text, options)
      options.out = out
      expect.refused("argument", text, plan.run, plan, a, a, options)
    end
    expect.sweep({ value = { 0.5, 2 ^ 31, 0 / 0, -1 / 0 } }, function(case)
      refuses("alpha must be an integer within int32", { alpha = case.value })
      refuses("beta must be an integer within int32", { beta = case.value, c = out })
    end)
    refuses("c must be int32, got float32", { c = tycho.zeros(4) })
    refuses("for float8 operands, got int8", { scale_a = 2 })
  end)
end)
