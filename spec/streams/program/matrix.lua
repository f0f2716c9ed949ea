-- The sequential model of an int32 array with two axes, in plain Lua. It knows nothing of Tycho.
--
-- A storage is `{ [0] = ..., capacity, moved }`. Matrices never change: a resize gives a new one.
local bit = require("bit")

local Matrix = {}
Matrix.__index = Matrix

local function view(storage, offset, rows, columns, down, across)
  return setmetatable(
    { storage = storage, offset = offset, rows = rows, columns = columns, down = down, across = across },
    Matrix
  )
end

function Matrix.new(rows, columns)
  return view({ capacity = rows * columns }, 0, rows, columns, columns, 1)
end

--- Also returns whether it moved, which leaves it without values.
function Matrix:resize(rows, columns)
  if rows * columns <= self.storage.capacity then
    return view(self.storage, 0, rows, columns, columns, 1), false
  end
  self.storage.moved = true
  return Matrix.new(rows, columns), true
end

function Matrix:transpose()
  return view(self.storage, self.offset, self.columns, self.rows, self.across, self.down)
end

function Matrix:slice(axis, first, count, step)
  if axis == 1 then
    return self:transpose():slice(0, first, count, step):transpose()
  end
  return view(self.storage, self.offset + first * self.down, count, self.columns, self.down * step, self.across)
end

--- An axis of length 1 broadcasts.
function Matrix:get(row, column)
  return self.storage[self.offset + row % self.rows * self.down + column % self.columns * self.across]
end

--- Nested lists of `value(row, column)`.
function Matrix:map(value)
  local rows = {}
  for row = 0, self.rows - 1 do
    local values = {}
    for column = 0, self.columns - 1 do
      values[column + 1] = value(row, column)
    end
    rows[row + 1] = values
  end
  return rows
end

function Matrix:table()
  return self:map(function(row, column)
    return self:get(row, column)
  end)
end

--- Computes every value before it stores any, and wraps them to 32 bits.
function Matrix:assign(value)
  for row, values in ipairs(self:map(value)) do
    for column, result in ipairs(values) do
      self.storage[self.offset + (row - 1) * self.down + (column - 1) * self.across] = bit.tobit(result)
    end
  end
end

return Matrix
