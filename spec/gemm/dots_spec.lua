-- On a GPU, Tycho's own kernel takes most of these. A warp sums 256 terms at a time, and a block has 8 warps.
local expect = require("spec.support.expect")
local tycho = require("tycho")

describe("a batch of dot products", function()
  it("has any length, in rows that lie apart", function()
    for _, k in ipairs({ 31, 32, 33, 256, 257, 700 }) do
      local a = tycho.randint(-9, 9, { 179, 1, k + 3 }):cast("float32"):slice(2, 3)
      local b = tycho.randint(-9, 9, { 179, 1, k }):cast("float32")
      local left, right, wanted = a:table(), b:table(), {}
      for row = 1, #left do
        local sum = 0
        for i = 1, k do
          sum = sum + left[row][1][i] * right[row][1][i]
        end
        wanted[row] = { { 2 * sum } }
      end
      assert.same(wanted, a:matmul(b, { trans_b = true, alpha = 2 }):table())
      assert.same(wanted, a:matmul(b:reshape({ 179, k, 1 }), { alpha = 2 }):table())
    end
  end)
end)

describe("a batch of tiny matrices", function()
  it("has any sides and length, transposed or not", function()
    local cases = { shape = { { 2, 3, 1 }, { 16, 16, 64 }, { 5, 16, 67 }, { 15, 7, 130 } }, flips = { 0, 1, 2, 3 } }
    expect.sweep(cases, function(case)
      local m, n, k = unpack(case.shape)
      local function matrices(rows, columns, flipped, seed)
        local shape = flipped and { 37, columns, rows + 1 } or { 37, rows, columns + 1 }
        local x = tycho.randint(-9, 9, shape, { seed = seed }):cast("float32"):slice(2, 1)
        return flipped and x:transpose(1, 2) or x
      end
      local a, b = matrices(m, k, case.flips % 2 == 1, 1), matrices(k, n, case.flips > 1, 2)
      local wanted = (a:expand_dims(3) * b:expand_dims(1)):sum(2) * 2
      assert.same(wanted:table(), a:matmul(b, { alpha = 2 }):table())
    end)
  end)
end)
