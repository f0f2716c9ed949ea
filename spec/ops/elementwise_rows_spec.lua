-- On a GPU, a warp takes 256 elements of a row that has at least 512 and allows no vectors.
local tycho = require("tycho")

describe("long rows that are not aligned", function()
  it("meet rows, columns and numbers, and leave their neighbours alone", function()
    for _, dtype in ipairs({ "float32", "float16", "bfloat16" }) do
      for _, length in ipairs({ 511, 512, 513, 801 }) do
        local whole = tycho.randint(-50, 50, { 5, 2 * length + 1 }):cast(dtype)
        local x, backwards = whole:slice(1, 1, length + 1), whole:at(":", length .. ":0:-1")
        local rows, first = whole:table(), whole:at(":", ":1")
        local results = { (x - backwards):table(), (x - first):table(), (7 - x):table() }
        x:sub(1, { out = x })
        local wanted = { {}, {}, {} }
        for r, row in ipairs(rows) do
          wanted[1][r], wanted[2][r], wanted[3][r] = {}, {}, {}
          for i = 1, length do
            wanted[1][r][i] = row[i + 1] - row[length + 2 - i]
            wanted[2][r][i], wanted[3][r][i] = row[i + 1] - row[1], 7 - row[i + 1]
          end
          for i = 2, length + 1 do
            row[i] = row[i] - 1
          end
        end
        assert.same(wanted, results)
        assert.same(rows, whole:table())
      end
    end
  end)
end)
