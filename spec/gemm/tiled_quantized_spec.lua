-- Quantised weights with more than 8 rows, which on a GPU the tiled kernel takes. Its steps have 128 or 256 columns.
local World = require("spec.support.world")
local expect = require("spec.support.expect")
local ffi = require("ffi")
local random = require("spec.support.random")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local LAYOUTS = {
  Q4_K = { bits = 4, group = 32, zero = 0, scales = "int8", offsets = true },
  Q5_1 = { bits = 5, group = 32, zero = 0, scales = "float16", offsets = true },
  Q6_K = { bits = 6, group = 16, zero = 32, scales = "int8" },
  Q8_0 = { bits = 8, group = 32, zero = 128, scales = "float16" },
  awq = { bits = 4, group = 128, scales = "bfloat16" },
  channels = { bits = 8, group = 0, zero = 128, scales = "float32" },
  float8 = { bits = 8, group = 128, zero = 0, scales = "float32", float8 = true },
  odd = { bits = 8, group = 96, scales = "float32", offsets = true },
}

--- An array of `rows` by `columns`, and its values as they are stored, from index 0.
local function drawn(dtype, rows, columns, draw)
  local count = rows * columns
  local values = ffi.new("double[?]", count)
  for i = 0, count - 1 do
    values[i] = draw()
  end
  local array = tycho.DeviceArray({ rows, columns }, "float64"):copy_from(ffi.string(values, 8 * count)):cast(dtype)
  ffi.copy(values, array:cast("float64"):bytes(), 8 * count)
  return array, values
end

--- Random weights, and the value of each by the formula. An offset brings a group's middle code near to 0.
local function weights_of(layout, n, k)
  local generator, levels = random(n + k), 2 ^ layout.bits
  local group, is_nested = layout.group == 0 and k or layout.group, layout.scales == "int8"
  local groups, spans, description, fields = math.ceil(k / group), math.ceil(k / 256), {}, {}
  local function field(name, dtype, columns, low, high)
    local is_integer = dtype:find("int")
    description[name], fields[name] = drawn(dtype, n, columns, function()
      return is_integer and generator:integer(low, high) or low + (high - low) * generator:unit()
    end)
  end
  local step = 1 / levels
  field("codes", layout.float8 and "float8_e4m3" or "uint8", k, layout.float8 and -448 or 0, levels - 1)
  field("scales", layout.scales, groups, is_nested and 20 or step / 2, is_nested and 63 or step)
  if not layout.zero then
    field("zeros", "uint8", groups, 0, levels - 1)
  end
  if layout.offsets then
    field("offsets", layout.scales, groups, is_nested and 20 or -0.5, is_nested and 63 or -0.25)
  end
  if is_nested then
    field("span_scales", "float16", spans, step / 128, step / 64)
  end
  if is_nested and layout.offsets then
    field("span_offsets", "float16", spans, -1 / 128, -1 / 256)
  end
  description.shape, description.group, description.bits = { n, k }, layout.group, layout.bits
  description.zero = not layout.float8 and layout.zero or nil
  local values = ffi.new("double[?]", n * k)
  for i = 0, n * k - 1 do
    local row, column = math.floor(i / k), i % k
    local at, span = row * groups + math.floor(column / group), row * spans + math.floor(column / 256)
    local scale = fields.scales[at] * (is_nested and fields.span_scales[span] or 1)
    local offset = layout.offsets and fields.offsets[at] * (is_nested and fields.span_offsets[span] or 1) or 0
    values[i] = scale * (fields.codes[i] - (layout.zero or fields.zeros[at])) + offset
  end
  return tycho.QuantizedArray(description), values
end

local function inputs_of(dtype, m, k)
  local generator = random(m)
  return drawn(dtype, m, k, function()
    return generator:integer(-1, 1)
  end)
end

--- Each weight may be rounded twice in the dtype, which errs by under half a step on average. The errors of the terms
--- are independent, so 3 steps of their root sum of squares are more than 6 standard deviations. The result is rounded.
local function check_row(result, dtype, k, x, weights)
  local step = 2 ^ -reference.formats[dtype].mantissa_bits
  for column, value in ipairs(result) do
    local sum, squares = 0, 0
    for i = 0, k - 1 do
      local term = x[i] * weights[(column - 1) * k + i]
      sum, squares = sum + term, squares + term ^ 2
    end
    if value ~= value or math.abs(value - sum) > step * (3 * math.sqrt(squares) + math.abs(sum) / 2) then
      return ("column %d is %g, not %g"):format(column - 1, value, sum)
    end
  end
end

local function check(case)
  local m, n, k = unpack(case.mnk)
  local weights, values = weights_of(LAYOUTS[case.layout], n, k)
  local x, inputs = inputs_of(case.dtype, m, k)
  for row, result in ipairs(x:linear(weights):table()) do
    local problem = check_row(result, case.dtype, k, inputs + (row - 1) * k, values)
    assert(not problem, ("in row %d, %s"):format(row - 1, problem))
  end
end

describe("a product of many rows with quantised weights", function()
  it("takes every kind of code and of scale", function()
    local all = { "Q4_K", "Q5_1", "Q6_K", "Q8_0", "awq", "channels", "float8", "odd" }
    expect.sweep({ layout = all, dtype = { "bfloat16" }, mnk = { { 13, 136, 1312 } } }, check)
    expect.sweep({ layout = { "Q4_K" }, dtype = { "float16" }, mnk = { { 13, 136, 1312 } } }, check)
  end)

  it("has any number of rows, tiles and columns", function()
    local shapes = { { 100, 67, 808 }, { 9, 17000, 32 }, { 200, 40, 288 } }
    expect.sweep({ layout = { "Q4_K" }, dtype = { "bfloat16" }, mnk = shapes }, check)
  end)

  it("takes experts", function()
    expect.sweep({ layout = { "Q6_K" } }, function(case)
      local m, experts, n, k = 40, 3, 136, 544
      local weights, values = weights_of(LAYOUTS[case.layout], experts * n, k)
      local x, inputs = inputs_of("bfloat16", m, k)
      local index = tycho.randint(0, experts, { m, 2 }, "int32", { seed = 1 })
      local results = x:linear_indexed(weights:reshape({ experts, n, k }), index):table()
      for row, choices in ipairs(index:table()) do
        for i, expert in ipairs(choices) do
          assert.is_nil(check_row(results[row][i], "bfloat16", k, inputs + (row - 1) * k, values + expert * n * k))
        end
      end
    end)
  end)

  it("has the same bits with a gate, a residual and a norm fused into it", function()
    expect.sweep({ m = { 13, 56 } }, function(case)
      local kernels = World.same_as_eager("bfloat16", function(world)
        local width, inner = 256, 1056
        local x, norm = world:values(case.m, width), world:norm(width)
        local up, down = weights_of(LAYOUTS.Q4_K, 2 * inner, width), weights_of(LAYOUTS.Q6_K, width, inner)
        return function()
          local both = world:keep(x:linear(up))
          local neurons = world:keep(world:keep(both:slice(1, 0, inner):silu()) * both:slice(1, inner))
          world:keep(norm(world:keep(x + world:keep(neurons:linear(down)))))
        end
      end)
      assert(tycho.device().kind == "cpu" or kernels == 2, kernels)
    end)
  end)
end)
