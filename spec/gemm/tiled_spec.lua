-- On a GPU, Tycho's tiled kernel takes these products. Its tiles have 16 to 128 columns, and its panels 128 bytes
-- of k. The sizes decide whether k is split, and whether a cluster or a second kernel adds the splits.
local expect = require("spec.support.expect")
local gemm = require("spec.support.gemm")
local tycho = require("tycho")

--- The sums of small integers are exact in float32, whatever their order.
local function check_exact(case)
  local m, n, k = unpack(case.mnk)
  local function integers(shape, seed)
    return tycho.randint(-3, 4, shape, "int8", { seed = seed }):cast(case.dtype)
  end
  local x, weights, bias = integers({ m, k }, 1), integers({ n, k }, 2), case.bias and integers({ n }, 3) or nil
  local wanted = x:cast("float64"):linear(weights:cast("float64"), bias and bias:cast("float64"))
  local dtype = case.out_dtype or case.dtype
  local result = x:linear(weights, bias and bias:cast(dtype), { out_dtype = dtype })
  local wrong = result:ne(wanted:cast(result.dtype)):nonzero()
  assert(wrong:dim(0) == 0, ("%d elements are wrong: %s"):format(wrong:dim(0), wrong))
end

describe("a product of up to 176 rows with transposed weights", function()
  it("has any number of rows, and splits a long k", function()
    local shapes = { { 9, 130, 1096 }, { 47, 129, 2056 }, { 65, 70, 4104 }, { 170, 384, 1032 } }
    expect.sweep({ mnk = shapes, dtype = { "bfloat16" }, out_dtype = { false, "float32" } }, check_exact)
  end)

  it("has narrow tiles, or wide ones with two splits", function()
    local shapes = { { 66, 8256, 328 }, { 33, 3000, 1224 }, { 121, 2100, 1544 } }
    expect.sweep({ mnk = shapes, dtype = { "bfloat16" }, bias = { true } }, check_exact)
  end)

  it("has several tiles for each block", function()
    local choices = { mnk = { { 11, 40001, 136 }, { 11, 40000, 72 } }, bias = { false, true } }
    choices.dtype, choices.out_dtype = { "float16" }, { false, "float32" }
    expect.sweep(choices, check_exact)
  end)

  it("takes float32", function()
    local shapes = { { 1, 70, 1028 }, { 7, 2501, 68 }, { 9, 130, 1028 }, { 61, 17001, 36 } }
    expect.sweep({ mnk = shapes, dtype = { "float32" }, bias = { false, true } }, check_exact)
  end)

  it("takes every term", function()
    local choices = { mnk = { { 3, 64, 1032 }, { 9, 64, 1032 } }, dtype = { "bfloat16", "float32" } }
    choices.trans_b = { true }
    choices.bias, choices.c, choices.activation = { true }, { true, "out" }, { false, "relu" }
    choices.alpha, choices.beta, choices.out_layout = { -0.3 }, { 1.7 }, { "contiguous", "padded" }
    expect.sweep(choices, gemm.check)
  end)
end)
