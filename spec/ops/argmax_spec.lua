local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local rows = require("spec.support.rows")
local tycho = require("tycho")

local NAN = 0 / 0

-- The values are geometric, so the extreme lies anywhere in a row of any length, and is often tied. In a short row
-- they are mostly on the other side of 0. The parent's other elements would win if they were read.
local function check_extreme(case, name, sign)
  local format, generator = reference.formats[case.dtype], random(7)
  local along = rows.new(case.shape, case.axis)
  local origin = format.min ~= 0 and -8 * sign or sign > 0 and 0 or 40
  local x = placed.new(case.dtype, case.shape, {
    layout = case.layout,
    host = case.host,
    sentinel = not format.mantissa_bits and format[name] or nil,
    values = function()
      local unit = generator:unit()
      if case.dtype == "bool" then
        return (unit < 2 / along.length) == (sign > 0) and 1 or 0
      end
      return origin + sign * math.floor(-math.log(unit, 2))
    end,
  })
  local positions, values = {}, {}
  for row = 1, along.count do
    local elements, best = along:read(x, row), 1
    for j = 2, #elements do
      best = sign * tonumber(elements[j]) > sign * tonumber(elements[best]) and j or best
    end
    positions[row], values[row] = best - 1, elements[best]
  end
  along:check_reduction(x, "arg" .. name, "int64", case, positions)
  along:check_reduction(x, name, case.dtype, case, values)
end

local function check_extremes(case)
  check_extreme(case, "max", 1)
  check_extreme(case, "min", -1)
end

describe("the search for an extreme", function()
  it("returns int64 positions, flat or along an axis", function()
    local x = tycho.array({ { 1, 9, 3 }, { 7, 2, 8 } })
    assert.equal("int64", x:argmax().dtype)
    assert.equal(1, tycho.argmax(x):table())
    assert.equal(2, x:transpose():argmax():item())
    assert.same({ 1, 0, 1 }, x:argmax({ axis = 0 }):table())
    assert.same({ { 1 }, { 2 } }, x:argmax({ axis = -1, keepdims = true }):table())
    assert.same({ { 1 } }, x:argmax({ keepdims = true }):table())
    assert.equal(0, tycho.zeros({}):argmax():item())
  end)

  it("gives the elements themselves, in their dtype", function()
    local x = tycho.array({ { 1, 9, 3 }, { 7, 2, 8 } }, "int8")
    assert.equal("int8", x:max().dtype)
    assert.same({ 9, 1, 0 }, { tycho.max(x):item(), tycho.min(x):item(), tycho.argmin(x):item() })
    assert.same({ { 1, 2, 3 } }, x:min({ axis = 0, keepdims = true }):table())
  end)

  it("handles seeded random shapes, layouts and dtypes", function()
    expect.sweep({ case = rows.random_cases(150, reference.dtypes, 1) }, function(drawn)
      check_extremes(drawn.case)
    end)
  end)

  it("handles every dtype", function()
    expect.sweep({ dtype = reference.dtypes, shape = { { 37, 100 } }, axis = { false, 0, 1 } }, check_extremes)
  end)

  it("handles every layout and axis", function()
    local choices = { dtype = { "float16", "int32" }, shape = { { 5, 9, 36 } }, axis = { false, 0, 1, -1 } }
    choices.layout, choices.out_layout = placed.layouts, { "permuted" }
    expect.sweep(choices, check_extremes)
    choices.shape, choices.layout, choices.host = { { 2, 3, 2, 2, 3, 2, 2, 3 } }, { "permuted" }, { false, true }
    expect.sweep(choices, check_extremes)
  end)

  it("handles every way of dividing the work", function()
    expect.sweep({ dtype = { "int8", "bfloat16", "float32", "uint64" }, cut = rows.reduction_cuts }, function(case)
      check_extremes(rows.with_cut(case))
    end)
  end)

  it("finds the first largest in one long row, wherever it is", function()
    local count = 3000017
    expect.sweep({ dtype = { "float32", "bfloat16", "int8", "int64" } }, function(case)
      local x = tycho.full(count, -5, case.dtype)
      assert.equal(0, x:argmax():item())
      for _, position in ipairs({ count - 1, 2 ^ 21, 1000003, 1024, 255, 1 }) do
        x:select(0, position):fill(-2)
        assert.equal(position, x:argmax():item())
      end
      x:select(0, count - 2):fill(3)
      assert.equal(count - 2, x:argmax():item())
      assert.equal(1, x:slice(0, nil, nil, -1):argmax():item())
    end)
  end)

  it("takes the first NaN, and the two zeros as equal", function()
    local examples = {
      { fill = 1, first = NAN, second = NAN, winner = 1 },
      { fill = 1, first = math.huge, second = -NAN, winner = 2 },
      { fill = 1, first = NAN, second = math.huge, winner = 1 },
      { fill = -1, first = -1 / math.huge, second = 0, winner = 1 },
      { fill = -1, first = 0, second = -1 / math.huge, winner = 1 },
      { fill = -math.huge, first = -math.huge, second = -math.huge, winner = 0 },
    }
    local choices = { dtype = reference.floats, row = examples, length = { 7, 70001 }, name = { "max", "min" } }
    expect.sweep(choices, function(case)
      local sign, positions = case.name == "max" and 1 or -1, { [0] = 0, 3, case.length - 2 }
      local x = tycho.full(case.length, sign * case.row.fill, case.dtype)
      x:select(0, positions[1]):fill(sign * case.row.first)
      x:select(0, positions[2]):fill(sign * case.row.second)
      local winner = positions[case.row.winner]
      assert.equal(winner, tycho["arg" .. case.name](x):item())
      assert.is_true(reference.identical(case.dtype, x:select(0, winner):item(), tycho[case.name](x):item()))
    end)
  end)

  it("tells apart neighbours that a narrower type would merge", function()
    local neighbours = {
      { "int64", 2LL ^ 62, 2LL ^ 62 + 1 },
      { "int64", -2LL ^ 63, -2LL ^ 63 + 1 },
      { "uint64", 2ULL ^ 63 - 1, 2ULL ^ 63 },
      { "uint64", 0ULL - 2, 0ULL - 1 },
      { "uint32", 2 ^ 32 - 2, 2 ^ 32 - 1 },
      { "int32", -2 ^ 31, -2 ^ 31 + 1 },
      { "float64", 1, 1 + 2 ^ -52 },
      { "float32", 0, 2 ^ -149 },
    }
    expect.sweep({ row = neighbours, length = { 5, 70001 } }, function(case)
      local dtype, low, high = unpack(case.row)
      local x = tycho.full(case.length, low, dtype)
      assert.equal(0, x:argmax():item())
      x:select(0, -2):fill(high)
      assert.equal(case.length - 2, x:argmax():item())
      assert.equal(x:select(0, -2):bytes(), x:max():bytes())
      assert.equal(0, x:fill(high):argmin():item())
      x:select(0, -2):fill(low)
      assert.equal(case.length - 2, x:argmin():item())
      assert.equal(x:select(0, -2):bytes(), x:min():bytes())
    end)
  end)

  it("takes every byte but 0 as the same true", function()
    local x = tycho.array({ 2, 255, 0, 1 }, "uint8"):view({ 4 }, "bool")
    assert.same({ 0, 2, "\1" }, { x:argmax():item(), x:argmin():item(), x:max():bytes() })
    assert.equal(0, x:slice(0, 1, nil, 2):argmin():item())
  end)

  it("writes into its own input", function()
    local x = tycho.array({ { 1, 9, 3 }, { 7, 2, 8 } }, "int64")
    x:argmax({ axis = 0, out = x:select(0, 0):slice(0, nil, nil, -1) })
    assert.same({ { 1, 0, 1 }, { 7, 2, 8 } }, x:table())
  end)

  it("needs something to choose from, but no rows", function()
    local x = tycho.zeros({ 0, 3 })
    assert.same({ 0 }, x:argmax({ axis = 1 }).shape)
    for _, name in ipairs({ "max", "min", "argmax", "argmin" }) do
      expect.refused("argument", "{0, 3}", x[name], x, { axis = 0 })
      expect.refused("argument", "{0, 3}", x[name], x)
    end
  end)

  it("refuses a bad axis or out", function()
    local x = tycho.zeros({ 2, 3 })
    for _, axis in ipairs({ 2, -3, 0.5, "0" }) do
      expect.refused("argument", "axis", x.argmax, x, { axis = axis })
    end
    expect.refused("argument", "out must be int64 {2}", x.argmax, x, { axis = 1, out = tycho.zeros(2, "int32") })
  end)
end)
