-- Joining, splitting, moving axes, flattening, repeating and taking differences.
local axes = require("tycho.array.axes")
local checks = require("tycho.checks")
local core = require("tycho.core")
local frame = require("tycho.array.frame")

local type, unpack = type, unpack
local api, fail, hold = core.api, frame.fail, frame.hold

-- As for nested tables.
local MOST_PARTS = 2 ^ 27

-- Up to this many counts, a loop on the host is quicker than the five kernels that find the positions on the device.
local MOST_LISTED = 4096

---@param count integer
local function check_part_count(count)
  if count > MOST_PARTS then
    fail("a list holds at most 2^27 arrays, but the result needs %d", count)
  end
end

local function unstack(options, x)
  local shape, parts = frame.shape(x), {}
  local axis = frame.axis(options.axis, #shape)
  check_part_count(shape[axis + 1])
  for i = 1, shape[axis + 1] do
    parts[i] = hold(x:select(axis, i - 1))
  end
  return parts
end

local function split(options, x, sections)
  local shape, parts = frame.shape(x), {}
  local axis = frame.axis(options.axis, #shape)
  local length = shape[axis + 1]
  if type(sections) == "table" then
    local cuts = frame.integers(sections, "the positions")
    for i = 1, #cuts + 1 do
      parts[i] = hold(x:slice(axis, cuts[i - 1], cuts[i]))
    end
    return parts
  end
  if frame.integer(sections, "the number of parts") < 1 or length % sections ~= 0 then
    fail("cannot split an axis of length %d into %d equal parts; give a list of positions", length, sections)
  end
  check_part_count(sections)
  for i = 1, sections do
    parts[i] = hold(x:slice(axis, (i - 1) * (length / sections), i * (length / sections)))
  end
  return parts
end

local function moveaxis(_, x, source, destination)
  local rank = frame.rank(x)
  source, destination = frame.integers(source, "the source"), frame.integers(destination, "the destination")
  if #source ~= #destination then
    fail("expected a destination for each source, got %d sources and %d destinations", #source, #destination)
  end
  local order, is_moved = {}, {}
  for i = 1, #source do
    local from, to = frame.axis(source[i], rank), frame.axis(destination[i], rank)
    if is_moved[from] or order[to + 1] then
      fail("axis %d appears twice", is_moved[from] and from or to)
    end
    order[to + 1], is_moved[from] = from, true
  end
  local place = 1
  for axis = 0, rank - 1 do
    while order[place] do
      place = place + 1
    end
    order[place] = not is_moved[axis] and axis or nil
  end
  return x:permute(order)
end

--- Copies `source` into the result, whose shape is that of `source` with some neighbouring axes merged.
---@param source tycho.Array
---@param shape integer[]
---@param options table
---@return tycho.Array
local function copy_as(source, shape, options)
  local out, stream = options.out, options.stream
  if type(out) == "nil" then
    return hold(source:clone({ stream = stream })):resize(shape, { stream = stream })
  end
  local given = frame.shape(out, "out")
  if out.dtype ~= source.dtype or not axes.equal(given, shape) then
    fail("out must be %s %s, got %s %s", source.dtype, axes.text(shape), out.dtype, axes.text(given))
  end
  source:clone({ out = hold(out:reshape(frame.shape(source))), stream = stream })
  return out
end

--- Merges the axes from `first` to `last`, as a view where the strides allow it.
local function flatten(options, x, first, last)
  local shape = frame.shape(x)
  local rank = #shape == 0 and 1 or #shape
  shape[rank] = shape[rank] or 1
  first, last = frame.axis(first, rank) + 1, frame.axis(last, rank, -1) + 1
  if first > last then
    fail("the first axis must not come after the last, got %d and %d", first - 1, last - 1)
  end
  local merged = axes.merged(shape, first, last)
  if type(options.out) == "nil" and axes.can_merge(shape, x.strides, first, last) then
    checks.stream("?", options.stream, nil, "")
    return x:reshape(merged)
  end
  return copy_as(x, merged, options)
end

--- For each position of the result, the position that it repeats, unless there are too many or a count is negative.
---@param counts tycho.Array
---@param place tycho.Place
---@return tycho.Array?
local function listed_positions(counts, place)
  local stream = place.stream
  counts = counts.dtype == "int64" and counts or hold(counts:cast("int64", { stream = stream }))
  local bytes = core.list_positions(counts:bytes(stream))
  if not bytes then
    return nil
  end
  local positions = hold(core.DeviceArray(#bytes / 4, "int32", place))
  return positions:copy_from(bytes, stream or api.current_stream({ device = place.device }))
end

--- The same for any number of them. Blocks, to learn how many there are.
---@param counts tycho.Array
---@param length integer
---@param place tycho.Place
---@return tycho.Array
local function repeated_positions(counts, length, place)
  local stream = place.stream
  -- The counts, their running sums, and the least of both, which is also negative if the sums overflow.
  local numbers = hold(core.DeviceArray(2 * length + 1, "int64", place))
  local own, ends = hold(numbers:slice(0, 0, length)), hold(numbers:slice(0, length, -1))
  counts:cast("int64", { out = own, stream = stream }):cumsum({ out = ends, stream = stream })
  hold(numbers:slice(0, 0, -1)):min({ out = hold(numbers:select(0, -1)), stream = stream })
  local total, least = unpack(hold(numbers:slice(0, -2)):table(stream))
  if least < 0 then
    fail("the repeats must not be negative, got %d", least)
  end
  return api.searchsorted(ends, hold(api.arange(total, place)), { side = "right", stream = stream })
end

local function repeat_interleave(options, x, repeats)
  local shape, stream = frame.shape(x), options.stream
  if type(options.axis) == "nil" then
    x = hold(flatten({ stream = stream }, x))
    shape = frame.shape(x)
  end
  local axis = frame.axis(options.axis, #shape)
  local length = shape[axis + 1]
  if type(repeats) == "number" and frame.integer(repeats, "the repeats") < 0 then
    fail("the repeats must not be negative, got %d", repeats)
  elseif type(repeats) == "number" and #shape < frame.MAX_RANK then
    local column = hold(x:expand_dims(axis + 1))
    local spread = frame.shape(column)
    spread[axis + 2], shape[axis + 1] = repeats, length * repeats
    return copy_as(hold(column:broadcast_to(spread)), shape, options)
  end
  local place = frame.place(x, stream)
  if type(repeats) == "number" or type(repeats) == "table" then
    repeats = hold(api.array(frame.integers(repeats, "the repeats"), "int64", place))
  elseif not checks.array_class(repeats) or not repeats.dtype:find("int") then
    frame.expected("the repeats", "an integer, or a list or an array of integers", repeats)
  end
  if repeats.ndim > 1 or repeats.size ~= 1 and repeats.size ~= length then
    fail("expected one count, or %d of them, got the shape %s", length, axes.text(frame.shape(repeats, "the repeats")))
  end
  local counts = hold(repeats:broadcast_to(length))
  local positions = length <= MOST_LISTED and listed_positions(counts, place)
    or hold(repeated_positions(counts, length, place))
  return x:take(positions, { axis = axis, out = options.out, stream = stream })
end

local function diff(options, x)
  local shape, on_stream = frame.shape(x), { stream = options.stream }
  local axis, n = frame.axis(options.axis, #shape, -1), type(options.n) == "nil" and 1 or options.n
  if frame.integer(n, "n") < 0 then
    frame.expected("n", "0 or more", n)
  end
  local for_result, current = { out = options.out, stream = options.stream }, x
  if n == 0 or n >= shape[axis + 1] or x.size == 0 then
    return hold(x:slice(axis, n)):clone(for_result)
  end
  local subtract = x.dtype == "bool" and api.ne or api.sub
  for step = 1, n do
    local mark = frame.mark()
    local later, earlier = hold(current:slice(axis, 1)), hold(current:slice(axis, 0, -1))
    if step == n then
      return subtract(later, earlier, for_result)
    elseif step > 1 then
      current:free()
    end
    current = hold(frame.release(mark, subtract(later, earlier, on_stream)))
  end
end

---@type tycho.Definition[]
return {
  { name = "unstack", body = unstack, inputs = 1, options = "axis" },
  { name = "split", body = split, inputs = 2, options = "axis" },
  { name = "moveaxis", body = moveaxis, inputs = 3 },
  { name = "diff", body = diff, inputs = 1, options = "axis n out stream" },
  { name = "flatten", body = flatten, inputs = 3, required = 1, options = "out stream" },
  { name = "repeat_interleave", body = repeat_interleave, inputs = 2, options = "axis out stream" },
}
