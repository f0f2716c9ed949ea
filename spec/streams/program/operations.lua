-- The operations of a random program. Each chooses its operands and returns `{ queue, value, out, inputs }`:
-- `queue()` gives the work to Tycho, and `value(row, column)` is what it stores in `out` according to the model.
local bit = require("bit")
local tycho = require("tycho")

local function fill(world)
  local out, value, options = world:region(world:length(), world:length()), world:value(), world:somewhere()
  return {
    out = out,
    inputs = {},
    queue = function()
      out.array:fill(value, options)
    end,
    value = function()
      return value
    end,
  }
end

local function copy(world)
  local rows, columns, stream = world:length(), world:length(), world:stream()
  local out, source = world:region(rows, columns), world:region(rows, columns)
  return {
    out = out,
    inputs = { source },
    queue = function()
      out.array:copy_from(source.array, stream)
    end,
    value = function(row, column)
      return source.model:get(row, column)
    end,
  }
end

local FORMULAS = {
  add = function(a, b)
    return a + b
  end,
  sub = function(a, b)
    return a - b
  end,
  mul = function(a, b)
    return tonumber(bit.tobit(1LL * a * b))
  end,
  maximum = math.max,
}

local function elementwise(world)
  local name = world.random:pick({ "add", "add", "sub", "mul", "maximum" })
  local rows, columns = world:length(), world:length()
  local a, b = world:region(rows, columns), world:region(world:one_in(4) and 1 or rows, columns)
  local out = world:one_in(4) and a or world:region(rows, columns)
  local options = world:somewhere({ out = out.array })
  return {
    out = out,
    inputs = { a, b },
    queue = function()
      tycho[name](a.array, b.array, options)
    end,
    value = function(row, column)
      return FORMULAS[name](a.model:get(row, column), b.model:get(row, column))
    end,
  }
end

local function sum(world)
  local rows, columns = world:length(), world:length()
  local x, out = world:region(rows, columns), world:region(rows, 1)
  local first, second = world:somewhere({ axis = 1, keepdims = true }), world:somewhere({ out = out.array })
  return {
    out = out,
    inputs = { x },
    queue = function()
      local sums = x.array:sum(first)
      sums:cast("int32", second)
      sums:free()
    end,
    value = function(row)
      local total = 0
      for column = 0, columns - 1 do
        total = total + x.model:get(row, column)
      end
      return total
    end,
  }
end

-- Of the low bytes, so that float32 is exact. Each temporary is freed while its work is queued.
local function product(world)
  local m, n, k = world:length(), world:length(), world.random:integer(1, 2)
  local a, b, out = world:region(m, k, true), world:region(k, n, true), world:region(m, n)
  local options = { world:somewhere(), world:somewhere(), world:somewhere(), world:somewhere({ out = out.array }) }
  local function low_byte(value)
    return (value + 128) % 256 - 128
  end
  local function widen(x, where)
    return x.array:cast("int8", where):cast("float32", where)
  end
  return {
    out = out,
    inputs = { a, b },
    queue = function()
      tycho.scope(function()
        widen(a, options[1]):matmul(widen(b, options[2]), options[3]):cast("int32", options[4])
      end)
    end,
    value = function(row, column)
      local total = 0
      for i = 0, k - 1 do
        total = total + low_byte(a.model:get(row, i)) * low_byte(b.model:get(i, column))
      end
      return total
    end,
  }
end

local function gather(world)
  local rows, columns, index = world:length(), world:length(), {}
  local source, out = world:region(rows, columns), world:region(world:length(), columns)
  for i = 1, out.model.rows do
    index[i] = world.random:integer(0, rows - 1)
  end
  local form, upload, options = world.random:integer(1, 3), world:somewhere(), world:somewhere()
  if world.is_control then
    form = 1 -- an index that a race has spoilt could end the process before any value is compared
  end
  return {
    out = out,
    inputs = { source },
    queue = function()
      options.src_index = form == 1 and index
        or form == 2 and tycho.Index(index, upload)
        or tycho.array(index, "int32", upload)
      out.array:copy_indexed(source.array, options)
      if form > 1 then
        options.src_index:free()
      end
    end,
    value = function(row, column)
      return source.model:get(index[row + 1], column)
    end,
  }
end

return { fill, copy, copy, elementwise, elementwise, elementwise, sum, product, gather }
