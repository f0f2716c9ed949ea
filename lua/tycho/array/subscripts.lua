-- NumPy's subscripts: reading the entries of `at` and `set`, and applying those that make a view.
local axes = require("tycho.array.axes")
local checks = require("tycho.checks")
local core = require("tycho.core")
local frame = require("tycho.array.frame")
local pairs = require("tycho.pairs")

local rawget, tonumber, type = rawget, tonumber, type
local fail, hold = frame.fail, frame.hold

local ENTRY = 'an integer, a slice such as "1:3", "...", "None", a list, an integer array or a mask'
local SLICE_FIELDS = { start = checks.any, stop = checks.any, step = checks.any }
local LONGEST_SLICE = 100
local NONE = {}

-- The bounds of the slices that were read since the last collection of garbage.
local known_slices = setmetatable({}, { __mode = "v" })

---@alias tycho.EntryKind "position"|"slice"|"ellipsis"|"new axis"|"index"|"mask"

--- Calls `visit` with each value in nested tables of that depth.
---@param list any
---@param depth integer
---@param visit fun(value: any)
local function each_value(list, depth, visit)
  if depth == 0 or type(list) ~= "table" then
    return visit(list)
  end
  for _, entry in pairs(list) do
    each_value(entry, depth - 1, visit)
  end
end

--- Uploads a list of integers or of booleans, which may be nested.
---@param list table
---@param place tycho.Place
---@return tycho.Array
local function upload(list, place)
  local first = list
  for _ = 1, frame.MAX_RANK do
    if type(first) == "table" then
      first = rawget(first, 1)
    end
  end
  local array = hold(core.api.array(list, type(first) == "boolean" and "bool" or "int64", place))
  each_value(list, array.ndim, function(value)
    if type(value) ~= type(first) then
      fail("a list must hold only integers or only booleans")
    end
  end)
  return array
end

--- What an entry is, and how many of the array's axes it stands for.
---@param entry any
---@return tycho.EntryKind, integer
local function classify(entry)
  local kind = type(entry)
  if kind == "number" then
    return "position", 1
  elseif kind == "string" and (entry == "..." or entry == "None") then
    return entry == "..." and "ellipsis" or "new axis", 0
  elseif kind == "string" or kind == "table" then
    return "slice", 1
  elseif not checks.array_class(entry) then
    frame.expected("each entry", ENTRY, entry)
  end
  local rank = #frame.shape(entry, "an index")
  if entry.dtype == "bool" then
    return "mask", rank
  elseif not entry.dtype:find("int") then
    fail("an index must have an integer dtype or bool, got %s", entry.dtype)
  end
  return "index", 1
end

---@param text string? one of the three parts of a slice
---@param slice string
---@return integer?
local function read_bound(text, slice)
  if text == "" or text and not text:find("%S") then
    return nil
  end
  local bound = tonumber(text and text:match("^%s*([-+]?%d+)%s*$") or "")
  if not bound then
    frame.expected("each entry", ENTRY, slice)
  end
  return bound > 2 ^ 53 and 2 ^ 53 or bound < -2 ^ 53 and -2 ^ 53 or bound
end

---@param slice string|table
---@return any start, any stop, any step
local function read_slice(slice)
  if type(slice) == "table" then
    slice = checks.options("?", slice, SLICE_FIELDS)
    return slice.start, slice.stop, slice.step
  end
  local bounds = known_slices[slice]
  if not bounds then
    local start, stop, step = (#slice <= LONGEST_SLICE and slice or ""):match("^([^:]*):([^:]*):?([^:]*)$")
    bounds = { read_bound(start, slice), read_bound(stop, slice), read_bound(step, slice) }
    known_slices[slice] = bounds
  end
  return bounds[1], bounds[2], bounds[3]
end

---@param position any
---@param shape integer[]
---@param axis integer
local function check_position(position, shape, axis)
  if frame.integer(position, "a position") < -shape[axis + 1] or position >= shape[axis + 1] then
    fail("position %d is out of range for axis %d of the shape %s", position, axis, axes.text(shape))
  end
end

---@param mask tycho.Array
---@param shape integer[]
---@param axis integer
local function check_mask(mask, shape, axis)
  local own, covered = frame.shape(mask, "a mask"), {}
  for i = 1, #own do
    covered[i] = shape[axis + i]
  end
  if not axes.equal(own, covered) then
    fail("a mask of the shape %s does not match the shape %s from axis %d on", axes.text(own), axes.text(shape), axis)
  end
end

---@class tycho.ArrayEntry
---@field array tycho.Array of integers, or a mask of one axis at least
---@field axis integer the first axis of the view that it indexes

--- Applies the entries that make a view, and lists the others.
---@param x any
---@param arguments any[] `x`, then the entries
---@param last integer the place of the last entry
---@param stream any
---@return tycho.Array view `x` itself if no entry changed it
---@return tycho.ArrayEntry[] arrays
---@return boolean apart whether a slice, an ellipsis or a new axis lies between two positions or arrays
return function(x, arguments, last, stream)
  local shape = frame.shape(x)
  local lists, spare, has_ellipsis = NONE, #shape, false
  for i = 2, last do
    if type(arguments[i]) == "table" and type(rawget(arguments[i], 1)) ~= "nil" then
      lists = lists == NONE and {} or lists
      lists[i], arguments[i] = arguments[i], upload(arguments[i], frame.place(x, stream))
    end
    local kind, width = classify(arguments[i])
    if kind == "ellipsis" and has_ellipsis then
      fail('only one entry may be "..."')
    end
    spare, has_ellipsis = spare - width, has_ellipsis or kind == "ellipsis"
  end
  if spare < 0 then
    fail("the entries index %d axes, but the shape %s has %d", #shape - spare, axes.text(shape), #shape)
  end

  -- `source` counts the axes of `x`, and `axis` those of the view.
  local view, arrays, source, axis, previous, apart = x, {}, 0, 0, nil, false
  for i = 2, last do
    local entry = arguments[i]
    local kind, width = classify(entry)
    width = kind == "ellipsis" and spare or width
    local kept = width
    if kind == "position" then
      check_position(entry, shape, source)
      view, kept = hold(view:select(axis, entry)), 0
    elseif kind == "slice" and entry ~= ":" then
      view = hold(view:slice(axis, read_slice(entry)))
    elseif kind == "new axis" or kind == "mask" and width == 0 then
      view, kept = hold(view:expand_dims(axis)), 1
      entry = kind == "mask" and hold(entry:reshape(1))
    elseif kind == "mask" then
      check_mask(entry, shape, source)
    elseif lists[i] then
      each_value(lists[i], entry.ndim, function(position)
        check_position(position, shape, source)
      end)
    end
    if kind == "index" or kind == "mask" then
      arrays[#arrays + 1] = { array = entry, axis = axis }
    end
    if kind == "index" or kind == "mask" or kind == "position" then
      apart, previous = apart or previous ~= nil and previous < i - 1, i
    end
    source, axis = source + width, axis + kept
  end
  return view, arrays, apart
end
