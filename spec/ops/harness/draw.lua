-- The `d` of a case's `draw`: a seeded source of shapes, dtypes and arrays. It also has the methods of
-- spec/support/random.lua.
local arguments = require("spec.ops.harness.arguments")
local model = require("spec.support.model")
local placed = require("spec.support.placed")
local random = require("spec.support.random")

local Draw = setmetatable({}, { __index = getmetatable(random(1)) })
Draw.__index = Draw

local function join(a, b)
  local list = { unpack(a) }
  for _, entry in ipairs(b) do
    list[#list + 1] = entry
  end
  return list
end

Draw.SINGLE_OR_HALF = { "float32", "float16", "bfloat16" }
Draw.FLOATS = join({ "float64", "float32" }, Draw.SINGLE_OR_HALF)
Draw.INTEGERS = { "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64" }
Draw.NUMBERS = join(Draw.FLOATS, Draw.INTEGERS)
Draw.ARITHMETIC = join(Draw.NUMBERS, { "bool" })
Draw.ALL = join(Draw.ARITHMETIC, { "float8_e4m3", "float8_e5m2" })

function Draw:chance(probability)
  return self:unit() < probability
end

function Draw:flag()
  return self:chance(0.5)
end

--- Options: `rank`, or `least_rank`; `filled`, for no empty axis. Some shapes have one long axis, so that rows span
--- several vectors, warps and blocks.
function Draw:shape(options)
  options = options or {}
  local shape = {}
  for axis = 1, options.rank or self:integer(options.least_rank or 0, 4) do
    shape[axis] = self:integer(1, 5)
  end
  if #shape > 0 and not options.filled and self:chance(0.1) then
    shape[self:integer(1, #shape)] = 0
  elseif #shape > 0 and self:chance(0.5) then
    local axis = self:integer(1, #shape)
    shape[axis] = 1
    local length = math.ceil(2 ^ (4 + 10 * self:unit()) / model.count(shape))
    shape[axis] = self:flag() and 8 * math.ceil(length / 8) or length
  end
  return shape
end

--- A shape that broadcasts to the given one.
function Draw:broadcastable(shape)
  local result = { unpack(shape, self:chance(0.3) and self:integer(1, #shape + 1) or 1) }
  for axis = 1, #result do
    result[axis] = self:chance(0.2) and 1 or result[axis]
  end
  return result
end

--- An axis of the shape, counted from either end, then its position in the Lua table.
function Draw:axis(shape)
  local axis = self:integer(0, #shape - 1)
  return self:flag() and axis or axis - #shape, axis + 1
end

--- Nil, one axis or a list of distinct ones.
function Draw:axes(shape)
  if #shape == 0 or self:chance(0.2) then
    return nil
  elseif self:flag() then
    return (self:axis(shape))
  end
  local all = {}
  for i = 1, #shape do
    all[i] = self:flag() and i - 1 or i - 1 - #shape
  end
  return { unpack(self:shuffle(all), 1, self:integer(1, #shape)) }
end

local SPECIAL = { 0 / 0, math.huge, -math.huge, 0, -1 / math.huge, 1, -1, 0.5, 2.5 }

local function draw_float(self, options, special)
  if special and self:chance(special) then
    return self:pick(SPECIAL)
  elseif options.low then
    return options.low + (options.high - options.low) * self:unit()
  end
  return self:chance(0.2) and self:integer(-4, 4) or self:signed() * 4 ^ self:integer(-1, 2)
end

local function draw_integer(self, options, dtype)
  if dtype == "bool" then
    return self:integer(0, 1)
  elseif options.low then
    return self:integer(options.low, options.high)
  elseif options.wide and self:chance(0.2) then
    return 0x1E3779B97F4A7C15LL * self:integer(1, 2 ^ 30)
  end
  return self:integer(dtype:find("^u") and 0 or -9, 9)
end

--- An array with random strides, between guard bytes. By default a third of the float arrays have NaNs, infinities and
--- signed zeros, and integers are small. Options: `low` and `high`; `finite`; `wide`, for integers of any size;
--- `values`, a function of the row-major position from 1.
function Draw:array(shape, dtype, options)
  options = options or {}
  local is_float = dtype:find("float") ~= nil
  local special = not (options.finite or options.low) and self:chance(0.3) and 3 / (model.count(shape) + 6)
  return arguments.array({
    dtype = dtype,
    shape = shape,
    placed = placed.new(dtype, shape, {
      layout = self:layout(),
      from = not is_float and "int64" or nil,
      values = function(i)
        local value = options.values and options.values(i)
          or is_float and draw_float(self, options, special)
          or draw_integer(self, options, dtype)
        return is_float and value or 0LL + value
      end,
    }),
  })
end

function Draw:layout()
  return self:flag() and "contiguous" or self:pick(placed.layouts)
end

--- Positions along an axis of that length, in any integer dtype that holds them.
function Draw:indices(shape, length)
  local dtype = self:pick(length <= 127 and Draw.INTEGERS or { "int32", "int64", "uint32" })
  return self:array(shape, dtype, { low = 0, high = length - 1 })
end

return function(seed)
  return setmetatable(random(seed), Draw)
end
