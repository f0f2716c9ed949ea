-- On a GPU, Tycho's own kernel takes these products. Its tiles have 8 rows and 16 columns, and it loads 512 values of
-- k at a time. It shares its terms and layouts with the kernel for few rows, and few_rows_spec.lua tries those on both.
local gemm = require("spec.support.gemm")
local testing = require("tycho.busted")
local tycho = require("tycho")

local sweep = gemm.sweep_own_kernels

describe("a small product with transposed weights", function()
  it("has any number of rows and columns", function()
    sweep({ m = { 9, 16, 17, 39 }, n = { 2, 7, 9, 16, 41 } }, function(case)
      case.mnk = { case.m, case.n, 72 }
      gemm.check(case)
    end)
  end)

  it("sums any length", function()
    sweep({ k = { 8, 24, 40, 136, 504, 512, 520, 1024, 1032 } }, function(case)
      case.mnk = { 10, 19, case.k }
      gemm.check(case)
    end)
  end)

  it("has the most tiles in either direction", function()
    sweep({ mnk = { { 16, 2048, 16 }, { 2048, 16, 16 } }, bias = { true } })
  end)

  it("goes to that kernel up to the stated sizes, and to the library past them", function()
    testing.needs_gpu()
    local function is_own(m, n, k)
      local plan = tycho.GemmPlan({ m = m, n = n, k = k, dtype = "float16", trans_b = true })
      return plan:info().algorithm.name == "Tycho's kernel for small products"
    end
    assert.same({ true, true, true }, { is_own(9, 16, 8), is_own(16, 2048, 1024), is_own(2048, 16, 8) })
    assert.same({ false, false, false }, { is_own(8, 16, 8), is_own(16, 2049, 1024), is_own(16, 16, 1032) })
  end)
end)
