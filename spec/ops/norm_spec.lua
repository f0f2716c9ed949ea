local expect = require("spec.support.expect")
local placed = require("spec.support.placed")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local rows = require("spec.support.rows")
local tycho = require("tycho")

local DTYPES = { "float32", "float16", "bfloat16" }
local NAMES = { "layer_norm", "rms_norm" }

local function mean_and_scale(values, centered, eps)
  local mean, squares = 0, 0
  for _, value in ipairs(centered and values or {}) do
    mean = mean + value / #values
  end
  for _, value in ipairs(values) do
    squares = squares + (value - mean) ^ 2 / #values
  end
  return mean, 1 / math.sqrt(squares + eps)
end

-- The values lie around 30, where mean(x^2) - mean(x)^2 would lose the variance. The error is 16 steps of float32
-- at the size of the terms, of which the mean is the largest.
local function check_norm(case)
  local generator, along, eps = random(3), rows.new(case.shape, -1), 0.01
  local function drawn(shape, middle, layout)
    return placed.new(case.dtype, shape, {
      layout = layout,
      host = case.host,
      values = function()
        return middle + generator:signed()
      end,
    })
  end
  local x, centered = drawn(case.shape, 30, case.layout), case.name == "layer_norm"
  local weight, bias = drawn({ along.length }, 1, case.weight_layout), drawn({ along.length }, 0, case.weight_layout)
  local means, scales, exact, slacks = {}, {}, {}, {}
  for row = 1, along.count do
    means[row], scales[row] = mean_and_scale(along:read(x, row), centered, eps)
  end
  for i = 1, x.count do
    local row, column = along:locate(i)
    exact[i] = (x:get(i) - means[row]) * scales[row] * weight:get(column) + (centered and bias:get(column) or 0)
    slacks[i] = 16 * 2 ^ -24 * (1 + 31 * scales[row] * math.abs(weight:get(column)))
  end
  for _, out in ipairs({ placed.new(case.dtype, case.shape, { layout = case.out_layout }), x }) do
    if centered then
      x.array:layer_norm(weight.array, bias.array, { eps = eps, out = out.array })
    else
      x.array:rms_norm(weight.array, { eps = eps, out = out.array })
    end
    out:check(function(i)
      return exact[i], slacks[i] + reference.rounding_error(case.dtype, math.abs(exact[i]) + slacks[i])
    end)
  end
end

describe("layer_norm and rms_norm", function()
  it("take an optional weight and bias", function()
    local x, two = tycho.array({ { 1, 3 }, { -4, 4 } }), tycho.full(2, 2)
    assert.same({ { -1, 1 }, { -1, 1 } }, tycho.layer_norm(x, { eps = 0 }):table())
    assert.same({ { -2, 2 }, { -2, 2 } }, x:layer_norm(two, { eps = 0 }):table())
    assert.same({ { 1, 3 }, { 1, 3 } }, x:layer_norm(nil, two, { eps = 0 }):table())
    assert.same({ -1, 1 }, x:rms_norm({ eps = 0 }):table()[2])
    assert.same({ -1, 1 }, x:rms_norm(two, { eps = 48 }):table()[2])
  end)

  it("add 1 to the weight before any rounding, if asked", function()
    -- In bfloat16 1 + 3 / 1024 is 1. Here the exact product lies just past the middle between two neighbours.
    for _, width in ipairs({ 4, 64 }) do
      local x, weight = tycho.full({ 2, width }, 1.5, "bfloat16"), tycho.full(width, 3 / 1024, "bfloat16")
      local y = x:rms_norm(weight, { eps = 1.75, plus_one = true })
      assert.same({ 0.75 + 1 / 256, 0.75 + 1 / 256 }, { y:min():item(), y:max():item() })
    end
    expect.refused("argument", "plus_one needs a weight", tycho.rms_norm, tycho.zeros(3), { plus_one = true })
  end)

  it("add 1e-5 to the variance by default", function()
    for _, name in ipairs(NAMES) do
      assert.near(1e-3 / math.sqrt(1e-6 + 1e-5), tycho[name](tycho.array({ 1e-3, -1e-3 })):table()[1], 1e-6)
    end
  end)

  it("handle seeded random shapes, layouts and dtypes", function()
    expect.sweep({ case = rows.random_cases(80, DTYPES, 0), name = NAMES }, function(drawn)
      drawn.case.name, drawn.case.weight_layout = drawn.name, drawn.case.out_layout
      check_norm(drawn.case)
    end)
    check_norm({ name = "layer_norm", dtype = "float32", shape = { 5, 40 }, host = true })
  end)

  it("handle rows of every class of width, with and without vectors", function()
    local shapes = { { 300, 8 }, { 9, 576 }, { 3, 897 }, { 2, 2048 }, { 1, 8200 } }
    expect.sweep({ name = NAMES, dtype = DTYPES, shape = shapes }, check_norm)
    expect.sweep({
      name = NAMES,
      dtype = DTYPES,
      shape = { { 5, 64 } },
      layout = { "offset_1", "padded_16" },
      weight_layout = { "contiguous", "offset_1" },
    }, check_norm)
  end)

  -- A GPU keeps more of each row in registers if the array is large, and the longest rows in a cluster.
  it("give a long row the same bits among many as among two", function()
    for _, case in ipairs({ { "float32", 8200 }, { "float16", 5001 }, { "float32", 20001 }, { "bfloat16", 40000 } }) do
      local dtype, width = case[1], case[2]
      check_norm({ name = "layer_norm", dtype = dtype, shape = { 2, width } })
      local two, weight = tycho.randn({ 2, width }):cast(dtype), tycho.randn({ width }):cast(dtype)
      local copies = math.ceil(2 ^ 21 / width)
      local many = two:tile({ copies, 1 }):layer_norm(weight):reshape({ copies, 2, width })
      assert.is_true(many:eq(two:layer_norm(weight)):all():item())
    end
  end)

  it("sum half types in float32", function()
    expect.sweep({ name = NAMES }, function(case)
      local x = tycho.array({ 60000, -60000 }, "float16")
      assert.same({ 1, -1 }, tycho[case.name](x):table())
    end)
  end)

  it("spoil only the row that has a NaN", function()
    expect.sweep({ name = NAMES, dtype = DTYPES }, function(case)
      local y = tycho[case.name](tycho.array({ { 0 / 0, 1 }, { -2, 2 } }, case.dtype), { eps = 0 })
      assert.same({ { false, false }, { true, true } }, y:eq(y):table())
    end)
  end)

  it("write over a part of their input, or their weight", function()
    local x = tycho.array({ { 1, 3 }, { 8, 2 }, { 0, 0 } })
    x:slice(0, 0, 2):layer_norm({ eps = 0, out = x:slice(0, 1) })
    assert.same({ { 1, 3 }, { -1, 1 }, { 1, -1 } }, x:table())
    x:slice(0, 1):rms_norm(x:select(0, 0), { eps = 0, out = x:slice(0, 0, 2) })
    assert.same({ { -1, 3 }, { 1, -3 }, { 1, -1 } }, x:table())
  end)

  it("refuse other dtypes, shapes and eps", function()
    local x = tycho.zeros({ 2, 3 })
    expect.refused("argument", "got float64; convert it with `cast`", tycho.rms_norm, x:cast("float64"))
    expect.refused("argument", "must have the shape {..., width}, got {}", tycho.rms_norm, tycho.zeros({}))
    expect.refused("argument", "float32 and float16", x.rms_norm, x, tycho.zeros(3, "float16"))
    expect.refused("argument", "the weight must have the shape {3}, got {2}", x.rms_norm, x, tycho.zeros(2))
    expect.refused("argument", "the bias must have the shape {3}, got {2, 3}", x.layer_norm, x, nil, x)
    expect.refused("argument", "the weight must be", x.layer_norm, x, 1e-5)
    for _, eps in ipairs({ -1, 0 / 0, math.huge }) do
      expect.refused("argument", "eps must be finite and 0 or more", x.rms_norm, x, { eps = eps })
    end
  end)
end)
