-- On a GPU, Tycho's own kernel takes these products. Its tiles have 16 columns, and its slices 512 values of k.
local gemm = require("spec.support.gemm")
local tycho = require("tycho")

local BOTH, sweep = { false, true }, gemm.sweep_own_kernels

describe("a product of few rows with transposed weights", function()
  it("has any number of rows and columns", function()
    sweep({ m = { 1, 2, 5, 8, 9 }, n = { 1, 2, 7, 9, 16, 41 } }, function(case)
      case.mnk = { case.m, case.n, 72 }
      gemm.check(case)
    end)
  end)

  it("sums any length", function()
    sweep({ m = { 1, 8 }, k = { 8, 504, 520, 1032, 2048, 2056, 6152 } }, function(case)
      case.mnk = { case.m, 19, case.k }
      gemm.check(case)
    end)
  end)

  it("has more tiles than a GPU has room for", function()
    sweep({ mnk = { { 3, 20011, 16 } }, bias = { true }, c = { "out" } })
  end)

  it("is exact on small integers, with several long tiles for each block", function()
    local n, k = 9001, 4104
    local columns, steps = tycho.arange(n, "int32"):reshape({ n, 1 }), tycho.arange(k, "int32")
    local weights, x = steps:le(columns):cast("bfloat16"), steps:lt(4100):cast("bfloat16"):reshape({ 1, k })
    local sums = x:matmul(weights, { trans_b = true, out_dtype = "float32" }):table()[1]
    for i = 1, n do
      assert(sums[i] == math.min(i, 4100), i)
    end
  end)
end)

-- Over 8 rows, the kernel for small products takes these.
describe("a product of few rows, or a small one,", function()
  it("takes every term", function()
    sweep({
      mnk = { { 3, 27, 40 }, { 11, 27, 40 } },
      out_dtype = { false, "float32" },
      bias = BOTH,
      c = { false, true, "out", { 27 } },
      activation = { false, "relu", "gelu_tanh" },
      alpha = { -0.3 },
    }, function(case)
      case.beta = case.c and 1.7 or nil
      gemm.check(case)
    end)
  end)

  it("takes each operand and the output in any layout", function()
    local layouts = { "padded", "padded_16", "offset_4", "offset_16", "transposed" }
    sweep({ key = { "a", "b", "c", "out" }, layout = layouts, m = { 1, 4, 12 } }, function(case)
      case.mnk, case.c, case[case.key .. "_layout"] = { case.m, 21, 48 }, true, case.layout
      gemm.check(case)
    end)
  end)

  it("is right with each algorithm, also for operands that it was not chosen for", function()
    local shapes = { { 2, 48, 64 }, { 16, 48, 64 } }
    sweep({ mnk = shapes, bias = BOTH, b_layout = { "contiguous", "padded", "padded_16" } }, function(case)
      local plan = gemm.plan(case)
      gemm.with_each_algorithm(plan, function()
        gemm.check(case, plan)
      end)
    end)
  end)
end)
