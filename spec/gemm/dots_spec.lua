-- On a GPU, Tycho's own kernel takes most of these. A warp sums 256 terms at a time, and a block has 8 warps.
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
