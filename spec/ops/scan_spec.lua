-- What the harness cannot see of cumsum and cumprod: long rows, accuracy, overlap and refusals.
local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local rows = require("spec.support.rows")
local tycho = require("tycho")

-- One for each way in which a GPU scans.
local CUTS = {
  -- rows of neighbours: for a thread, part of a warp, a block, a block in two steps, and several blocks
  { { 601, 3 }, 1 },
  { { 131, 32 }, 1, "reversed" },
  { { 35, 256 }, 1 },
  { { 9, 5, 21 }, 2, "padded" },
  { { 11, 257 }, 1 },
  { { 70, 100 }, 1, "padded_16" },
  { { 3, 4096 }, 1 },
  { { 2, 4097 }, 1, "reversed" },
  { { 3, 8200 }, 1, "offset_1" },
  -- columns: short, in several steps, as wide as a warp, and few but long
  { { 3, 1031 }, 0 },
  { { 1100, 11 }, 0 },
  { { 17, 16390 }, 0 },
  { { 9000, 3 }, 0 },
}

describe("cumsum and cumprod", function()
  it("run along an axis, or through the flattened array", function()
    local x = tycho.array({ { 1, 2 }, { 3, 4 } }, "int8")
    assert.same({ 1, 3, 6, 10 }, x:cumsum():table())
    assert.same({ { 1, 2 }, { 3, 8 } }, x:cumprod(0):table())
    assert.same({ { 0, 1, 3 }, { 0, 3, 7 } }, x:cumsum({ axis = -1, include_initial = true }):table())
    assert.same({ 1 }, tycho.zeros(0):cumprod({ include_initial = true }):table())
  end)

  -- Sums of small integers are exact until they are rounded.
  it("handle every way of dividing the work, also in place", function()
    expect.sweep({ dtype = { "float64", "float32", "float16", "int64" }, cut = CUTS }, function(case)
      local generator, along = random(3), rows.new(rows.with_cut(case).shape, case.axis)
      local x = placed.new(case.dtype, case.shape, {
        layout = case.layout,
        values = function()
          return generator:integer(-9, 9)
        end,
      })
      local sums, totals = {}, {}
      for i = 1, x.count do
        local row = along:locate(i)
        totals[row] = (totals[row] or 0) + tonumber(x:get(i))
        sums[i] = reference.convert(case.dtype, totals[row])
      end
      x.array:cumsum({ axis = case.axis, out = x.array })
      x:check(function(i)
        return sums[i]
      end)
    end)
  end)

  -- On a GPU these take three levels of totals, with tiles of both sizes.
  it("carry through a row of millions", function()
    local function check(count)
      local exactly = { atol = 0, rtol = 0 }
      assert.close(tycho.arange(count) + 1, tycho.full(count, 1):cumsum(), exactly)
      local signs = tycho.full(count, -1):cumprod():slice(0, 1):reshape({ -1, 2 })
      assert.same({ { 1, -1 }, { 1, -1 } }, { signs:min(0):table(), signs:max(0):table() })
      local tenth = reference.convert("float32", 0.1)
      assert.close((tycho.arange(count, "float64") + 1) * tenth, tycho.full(count, 0.1):cumsum(), { rtol = 2 ^ -23 })
    end
    tycho.scope(check, 33 * 32 * 4096 + 5)
    tycho.scope(check, 33 * 32 * 8192 + 5)
  end)

  it("pass on NaN and infinity only to what follows", function()
    expect.sweep({ length = { 9, 20000 } }, function(case)
      local x = tycho.zeros(case.length)
      x:slice(0, -4):copy_from({ 1, math.huge, 1, -math.huge })
      local y = x:cumsum()
      assert.equal(0, y:slice(0, 0, -4):count_nonzero():item())
      assert.same({ 1, math.huge, math.huge }, y:slice(0, -4, -1):table())
      assert.equal("\0\0\192\127", y:select(0, -1):bytes())
    end)
  end)

  it("write over a part of their input", function()
    local x = tycho.array({ 1, 2, 3, 9 })
    x:slice(0, 0, 3):cumsum({ include_initial = true, out = x })
    assert.same({ 0, 1, 3, 6 }, x:table())
  end)

  it("refuse several axes, and a bad out", function()
    local x = tycho.zeros({ 2, 3 }, "uint8")
    expect.refused("argument", "expected one axis, got 2", x.cumsum, x, { axis = { 0, 1 } })
    expect.refused("argument", "axis", x.cumprod, x, 2)
    expect.refused("argument", "out must be uint64 {6}", x.cumsum, x, { out = x })
  end)
end)
