-- What a random program holds: its streams, events and graphs, and its arrays, each paired with its model.
local Matrix = require("spec.streams.program.matrix")
local expect = require("spec.support.expect")
local tycho = require("tycho")

local SLOTS, STREAMS, EVENTS, LONGEST = 12, 4, 3, 8

local World = {}
World.__index = World

function World.new(random)
  local self = setmetatable({ random = random, slots = {}, streams = {}, events = {}, graphs = {} }, World)
  self.promised, self.compared = {}, 0
  for i = 1, STREAMS do
    self.streams[i] = tycho.Stream()
  end
  for i = 1, EVENTS do
    self.events[i] = tycho.Event()
  end
  return self
end

function World:one_in(n)
  return self.random:integer(1, n) == 1
end

function World:length()
  return self.random:integer(1, LONGEST)
end

function World:value()
  return self.random:integer(-1000, 1000)
end

function World:stream()
  return self.random:pick(self.streams)
end

--- Options that name some stream, or leave it to the current one.
function World:somewhere(options)
  options = options or {}
  options.stream = not self:one_in(4) and self:stream() or nil
  return options
end

--- Notes the array in the running task's innermost scope, if it has one.
function World:pair(array, model, owner)
  local pair = { array = array, model = model, owner = owner }
  local scope = self.task.scopes[#self.task.scopes]
  if scope then
    scope[#scope + 1] = pair
  end
  return pair
end

function World:fill(pair)
  local base = self:value()
  local function value(row, column)
    return base + row * LONGEST + column
  end
  pair.array:copy_from(pair.model:map(value), self:stream())
  pair.model:assign(value)
  return pair
end

function World:allocate(rows, columns, make)
  local array = (make or tycho.DeviceArray)({ rows, columns }, "int32", self:somewhere())
  return self:fill(self:pair(array, Matrix.new(rows, columns), true))
end

--- The array that was in the slot is left to the collector.
function World:store(pair)
  self.slots[self.random:integer(1, SLOTS)] = pair
  return pair
end

--- The pair in some slot, which may be freed.
function World:slot()
  return self.slots[self.random:integer(1, SLOTS)]
end

--- A live pair.
function World:any()
  for _ = 1, 3 do
    local pair = self:slot()
    if pair and not pair.freed then
      return pair
    end
  end
  return self:store(self:allocate(self:length(), self:length(), self:one_in(5) and tycho.HostArray))
end

local function slice(self, array, model, axis, count)
  local length = axis == 0 and model.rows or model.columns
  local step = 2 * count - 1 <= length and self.random:integer(1, 2) or 1
  local span = (count - 1) * step + 1
  local first = self.random:integer(0, length - span)
  local stop = first + span
  if self:one_in(6) then
    first, stop, step = stop - 1, first > 0 and first - 1 or nil, -step
  end
  return array:slice(axis, first, stop, step), model:slice(axis, first, count, step)
end

--- A slice with that shape, of some array that is large enough. It may be strided, reversed or transposed.
function World:region(rows, columns, on_device)
  local whole, array, model
  for attempt = 1, math.huge do
    whole = attempt < 8 and self:any() or self:store(self:allocate(LONGEST, LONGEST))
    array, model = whole.array, whole.model
    if self:one_in(4) then
      array, model = array:transpose(), model:transpose()
    end
    if model.rows >= rows and model.columns >= columns and not (on_device and array.data) then
      break
    end
  end
  local band, band_model = slice(self, array, model, 0, rows)
  local region = self:pair(slice(self, band, band_model, 1, columns))
  band:free()
  if array ~= whole.array then
    array:free()
  end
  return region
end

function World:compare(array, expected)
  local actual = array:table()
  for row, values in ipairs(expected) do
    if table.concat(values, " ") ~= table.concat(actual[row], " ") then
      error(("an array differs from the model: %s, not %s"):format(expect.show(actual), expect.show(expected)), 0)
    end
  end
  self.compared = self.compared + 1
end

--- Reading at once would wait, and so hide a missing order. A copy is queued now and compared later instead.
function World:promise(pair)
  local copy = self:one_in(3) and pair.array:host(self:stream()) or pair.array:clone(self:somewhere())
  table.insert(self.promised, { array = copy:keep(), expected = pair.model:table() })
end

function World:keep_promises()
  for _, promise in ipairs(self.promised) do
    self:compare(promise.array, promise.expected)
    promise.array:free()
  end
  self.promised = {}
end

function World:compare_all()
  self:keep_promises()
  for _, pair in pairs(self.slots) do
    if not pair.freed then
      self:compare(pair.array, pair.model:table())
    end
  end
end

return World
