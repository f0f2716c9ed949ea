local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local rows = require("spec.support.rows")
local tycho = require("tycho")

local DTYPES = { "float64", "float32", "float16", "bfloat16" }
local NAMES = { "softmax", "log_softmax" }

local function log_sum_exp(values)
  local largest, sum = -math.huge, 0
  for _, value in ipairs(values) do
    largest = math.max(largest, value)
  end
  for _, value in ipairs(values) do
    sum = sum + math.exp(value - largest)
  end
  return largest, math.log(sum)
end

-- The error of the logarithm y, and so the relative one of exp(y), is in steps of the dtype that is computed in:
-- 64 for the sum and the functions, and 2 |y| for the argument. The reference's own sum adds `length` of float64.
local function check_softmax(case)
  local generator, along = random(5), rows.new(case.shape, case.axis or -1)
  local x = placed.new(case.dtype, case.shape, {
    layout = case.layout,
    host = case.host,
    values = function()
      return 100 + 6 * generator:signed()
    end,
  })
  local shifts, logs, exact = {}, {}, {}
  for row = 1, along.count do
    shifts[row], logs[row] = log_sum_exp(along:read(x, row))
  end
  for i = 1, x.count do
    local row = along:locate(i)
    exact[i] = x:get(i) - shifts[row] - logs[row]
  end
  local eps = case.dtype == "float64" and 2 ^ -52 or 2 ^ -23
  local function check(name, out)
    tycho[name](x.array, { axis = case.axis, out = out.array })
    out:check(function(i)
      local y, slack = exact[i], (64 - 2 * exact[i]) * eps + along.length * 2 ^ -52
      if name == "softmax" then
        y, slack = math.exp(y), math.exp(y) * slack
      end
      return y, slack + reference.rounding_error(case.dtype, math.abs(y) + slack)
    end)
  end
  -- They take turns to run in place.
  check(NAMES[1 + x.count % 2], placed.new(case.dtype, case.shape, { layout = case.out_layout, host = case.host }))
  check(NAMES[2 - x.count % 2], x)
end

local function check_cut(case)
  check_softmax(rows.with_cut(case))
end

describe("softmax and log_softmax", function()
  it("work along the last axis, or another", function()
    local x = tycho.array({ { 1000, 1000 }, { -math.huge, 1000 } })
    assert.same({ { 0.5, 0.5 }, { 0, 1 } }, tycho.softmax(x):table())
    assert.same({ { 1, 0.5 }, { 0, 0.5 } }, x:softmax({ axis = 0 }):table())
    assert.same({ -math.huge, 0 }, x:log_softmax():table()[2])
    assert.same({ 0, -1000 }, tycho.array({ 0, -1000 }):log_softmax():table())
  end)

  it("handle seeded random shapes, layouts and dtypes", function()
    expect.sweep({ case = rows.random_cases(120, DTYPES, 0) }, function(drawn)
      check_softmax(drawn.case)
    end)
    check_softmax({ dtype = "float32", shape = { 5, 40 }, host = true })
  end)

  -- A GPU holds a row of up to 4,096 or 16,384 elements in registers, and splits a longer one.
  it("handle rows of every class of length, with and without vectors", function()
    local cuts = { { { 601, 3 } }, { { 300, 8 } }, { { 3, 16392 }, 1, "padded_16" }, { { 2, 64 }, 1, "offset_1" } }
    for _, length in ipairs({ 1, 17, 200, 512, 520, 1025, 4096, 4097, 4104 }) do
      cuts[#cuts + 1] = { { 3, length } }
    end
    for _, length in ipairs({ 16383, 16384, 16385 }) do
      cuts[#cuts + 1] = { { length } }
    end
    expect.sweep({ dtype = DTYPES, cut = cuts }, check_cut)
  end)

  -- From Hopper on, a cluster of up to eight blocks holds such a row.
  it("handle rows as long as a vocabulary", function()
    local cuts = { { "float32", { 3, 31722 } }, { "bfloat16", { 2, 50257 } }, { "float16", { 131072 } } }
    for _, cut in ipairs(cuts) do
      check_softmax({ dtype = cut[1], shape = cut[2] })
    end
  end)

  it("give a row the same bits among many as among two", function()
    local two = tycho.randn({ 2, 5001 })
    assert.is_true(two:tile({ 420, 1 }):softmax():reshape({ 420, 2, 5001 }):eq(two:softmax()):all():item())
  end)

  it("handle columns of every class of length", function()
    local cuts = { { { 3, 1031 }, 0 }, { { 4200, 3 }, 0 }, { { 200, 9 }, 0 }, { { 500, 5 }, 0 } }
    for _, length in ipairs({ 128, 129, 513, 1025 }) do
      cuts[#cuts + 1] = { { length, 33 }, 0 }
    end
    expect.sweep({ dtype = { "float64", "float32", "bfloat16" }, cut = cuts }, check_cut)
  end)

  it("handle one very long row", function()
    check_softmax({ dtype = "float32", shape = { 150001 } })
    local x = tycho.full(2 ^ 20 + 4100, -math.huge)
    x:slice(0, 4100):fill(7)
    x:softmax({ out = x })
    assert.same({ 0, 2 ^ -20, 1 }, { x:slice(0, 0, 4100):max():item(), x:slice(0, 4100):min():item(), x:sum():item() })
  end)

  it("give a masked element no weight, and spoil only a row with NaN, infinity or nothing else", function()
    expect.sweep({ dtype = DTYPES, length = { 3, 4104, 16392 }, name = NAMES }, function(case)
      local x = tycho.full({ 4, case.length }, -math.huge, case.dtype)
      x:select(1, -1):copy_from({ -200, -math.huge, 0 / 0, math.huge })
      x:slice(0, 2):select(1, 0):fill(1)
      local y = tycho[case.name](x)
      local expected = tycho.full(y.shape, math.abs(0 / 0), case.dtype)
      expected:select(0, 0):fill(case.name == "softmax" and 0 or -math.huge)
      expected:select(0, 0):select(0, -1):fill(case.name == "softmax" and 1 or 0)
      expect.bytes(expected:cast("float64"):bytes(), y:cast("float64"):bytes())
    end)
  end)

  it("write into a part of their input", function()
    local x = tycho.array({ { 5, 5 }, { 0, -math.huge }, { 9, 9 } })
    x:slice(0, 0, 2):softmax({ out = x:slice(0, 1) })
    assert.same({ { 5, 5 }, { 0.5, 0.5 }, { 1, 0 } }, x:table())
  end)

  it("refuse other dtypes, and a bad axis or out", function()
    for _, dtype in ipairs({ "int32", "bool", "float8_e4m3" }) do
      expect.refused("argument", dtype .. "; convert it with `cast`", tycho.softmax, tycho.zeros(2, dtype))
    end
    local x = tycho.zeros({ 2, 3 })
    expect.refused("argument", "axis", x.softmax, x, { axis = 2 })
    expect.refused("argument", "axis", x.softmax, tycho.zeros({}))
    expect.refused("argument", "keepdims", x.softmax, x, { keepdims = true })
    expect.refused("argument", "out must be float32 {2, 3}", x.log_softmax, x, { out = tycho.zeros(6) })
  end)
end)
