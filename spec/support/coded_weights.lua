-- Quantised weights of random codes and scales, whose values Lua works out by itself, and products with them.
local Random = require("spec.support.random")
local assert = require("luassert")
local reference = require("spec.support.reference")
local tycho = require("tycho")

local coded = {}

local SPAN = 256
local DISTINCT_ROWS = 19 -- further rows repeat these, which keeps the reference quick

--- Named for a format that has each. Nested scales are int8.
coded.LAYOUTS = {
  Q4_0 = { bits = 4, group = 32, zero = 8, scale = "float16" },
  Q4_1 = { bits = 4, group = 32, zero = 0, scale = "float16", offsets = true },
  Q5_0 = { bits = 5, group = 32, zero = 16, scale = "float16" },
  Q8_0 = { bits = 8, group = 32, zero = 128, scale = "float16" },
  Q4_K = { bits = 4, group = 32, zero = 0, scale = "int8", offsets = true },
  Q5_K = { bits = 5, group = 32, zero = 0, scale = "int8", offsets = true },
  Q6_K = { bits = 6, group = 16, zero = 32, scale = "int8" },
  ["Q4_K with Q6_K"] = { bits = 6, group = 16, zero = 32, scale = "int8", offsets = true },
  ["Q4_1 with Q6_K"] = { bits = 6, group = 16, zero = 32, scale = "float32", offsets = true },
  AWQ = { bits = 4, group = 128, scale = "bfloat16" },
  ["GPTQ, 8 bits"] = { bits = 8, group = 64, scale = "float16" },
  ["int4 by row"] = { bits = 4, zero = 8, scale = "float32" },
  ["int4 by 512"] = { bits = 4, group = 512, zero = 8, scale = "float16" },
  ["float8 by row"] = { bits = 8, float8 = true, scale = "float32" },
  ["float8 by block"] = { bits = 8, group = 128, float8 = true, scale = "float32" },
}

local function matrix(rows, columns, draw)
  local values = {}
  for i = 1, rows do
    local row = {}
    for j = 1, columns do
      row[j] = draw()
    end
    values[i] = row
  end
  return values
end

local function draw_fields(layout, k, random)
  local groups, nested = math.ceil(k / (layout.group or k)), layout.scale == "int8"
  local function numbers(count, dtype, size)
    return matrix(DISTINCT_ROWS, count, function()
      return dtype == "int8" and random:integer(-128, 127) or reference.convert(dtype, size * random:signed())
    end)
  end
  local function codes(count)
    return matrix(DISTINCT_ROWS, count, function()
      local code = random:integer(0, 2 ^ layout.bits - 1)
      return layout.float8 and reference.decode("float8_e4m3", code % 128 == 127 and 0 or code) or code
    end)
  end
  local step = 2 ^ -layout.bits / 8
  return {
    codes = codes(k),
    zeros = not layout.zero and not layout.float8 and codes(groups) or nil,
    scales = numbers(groups, layout.scale, step),
    offsets = layout.offsets and numbers(groups, layout.scale, 1 / 8) or nil,
    span_scales = nested and numbers(math.ceil(k / SPAN), "float16", step / 128) or nil,
    span_offsets = nested and layout.offsets and numbers(math.ceil(k / SPAN), "float16", 1 / 1024) or nil,
  }
end

--- The weights of each row, and for each weight the largest size that its group could give it.
local function decode(layout, fields, k)
  local values, sizes = {}, {}
  for i = 1, DISTINCT_ROWS do
    values[i], sizes[i] = {}, {}
    local function field(name, at, otherwise)
      return fields[name] and fields[name][i][at] or otherwise
    end
    for j = 1, k do
      local group, span = math.ceil(j / (layout.group or k)), math.ceil(j / SPAN)
      local scale = field("scales", group) * field("span_scales", span, 1)
      local offset = field("offsets", group, 0) * field("span_offsets", span, 1)
      values[i][j] = scale * (field("codes", j) - field("zeros", group, layout.zero or 0)) + offset
      sizes[i][j] = math.abs(scale) * 2 ^ layout.bits + math.abs(offset)
    end
  end
  return values, sizes
end

local Weights = {}
Weights.__index = Weights

--- `n` rows of `k` weights. The QuantizedArray is `.array`.
function coded.new(name, n, k)
  local layout = coded.LAYOUTS[name]
  local fields = draw_fields(layout, k, Random(k))
  local dtypes = { codes = layout.float8 and "float8_e4m3" or "uint8", zeros = "uint8", scales = layout.scale,
    offsets = layout.scale, span_scales = "float16", span_offsets = "float16" }
  local description = { shape = { DISTINCT_ROWS, k }, group = layout.group, bits = layout.bits, zero = layout.zero }
  for key, values in pairs(fields) do
    description[key] = tycho.array(values, dtypes[key])
  end
  local index = {}
  for i = 1, n do
    index[i] = (i - 1) % DISTINCT_ROWS
  end
  local array = tycho.QuantizedArray(description):gather(tycho.array(index, "int32"))
  local values, sizes = decode(layout, fields, k)
  return setmetatable({ array = array, values = values, sizes = sizes }, Weights)
end

--- The products of a list of numbers with the distinct rows, and what float32 arithmetic may add to each. Off a GPU
--- the weights may also be rounded to the numbers' dtype.
function Weights:multiply(x, dtype)
  local sums, tolerances = {}, {}
  local precision = 2 ^ -16 + (tycho.device().kind == "cuda" and 0 or reference.rounding_error(dtype, 1))
  for i, row in ipairs(self.values) do
    local sum, squares, sizes = 0, 0, self.sizes[i]
    for j = 1, #x do
      sum, squares = sum + x[j] * row[j], squares + (x[j] * sizes[j]) ^ 2
    end
    sums[i], tolerances[i] = sum, precision * math.sqrt(squares)
  end
  return sums, tolerances
end

--- Asserts that `results` is the sum of each term's `x` times the rows from `first` on, times its `scale`.
function Weights:check(results, terms, dtype, out_dtype)
  for _, term in ipairs(terms) do
    term.sums, term.tolerances = self:multiply(term.x, dtype)
  end
  for column, result in ipairs(results) do
    local expected, tolerance = 0, 0
    for _, term in ipairs(terms) do
      local row, scale = ((term.first or 0) + column - 1) % DISTINCT_ROWS + 1, term.scale or 1
      expected, tolerance = expected + scale * term.sums[row], tolerance + math.abs(scale) * term.tolerances[row]
    end
    tolerance = tolerance + reference.rounding_error(out_dtype or dtype, math.abs(expected) + tolerance)
    if result ~= result or math.abs(result - expected) > tolerance then
      assert(false, ("column %d is %.9g, not %.9g within %.3g"):format(column - 1, result, expected, tolerance))
    end
  end
end

--- Rows of values up to `size`. One in each hundred is that large, and the others are 50 times smaller.
function coded.inputs(m, k, dtype, size)
  local random = Random(m + k)
  return matrix(m, k, function()
    return reference.convert(dtype, (size or 50) * random:signed() / (random:unit() < 0.01 and 1 or 50))
  end)
end

--- Checks `linear` for a case { layout, dtype, m, n, k, [size] }, into float32.
function coded.check_product(case)
  tycho.scope(function()
    local weights, x = coded.new(case.layout, case.n, case.k), coded.inputs(case.m, case.k, case.dtype, case.size)
    local results = tycho.array(x, case.dtype):linear(weights.array, nil, { out_dtype = "float32" }):table()
    for i, row in ipairs(x) do
      weights:check(results[i], { { x = row } }, case.dtype, "float32")
    end
  end)
end

return coded
