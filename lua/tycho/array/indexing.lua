-- `at` and `set`. Positions and slices make a view, and `take_nd` or `put_nd` applies the arrays to that.
local axes = require("tycho.array.axes")
local checks = require("tycho.checks")
local core = require("tycho.core")
local frame = require("tycho.array.frame")
local next = require("tycho.next")
local subscripts = require("tycho.array.subscripts")

local ipairs, type = ipairs, type
local api, hold = core.api, frame.hold

--- Merges the axes under a mask where the strides allow it, so that the mask becomes one index, not one for each axis.
---@param view tycho.Array
---@param entry tycho.ArrayEntry
---@param stream any
---@return tycho.Array view
local function merge_masked_axes(view, entry, stream)
  local shape, first, last = frame.shape(view), entry.axis + 1, entry.axis + entry.array.ndim
  if first >= last or last > #shape or not axes.can_merge(shape, view.strides, first, last) then
    return view
  end
  entry.array = hold(hold(entry.array:contiguous({ stream = stream })):reshape(axes.count(shape, first, last)))
  return hold(view:reshape(axes.merged(shape, first, last)))
end

--- The arguments of `take_nd` and `put_nd`. As in NumPy, indexed axes that lie apart go to the front.
---@param view tycho.Array
---@param entries tycho.ArrayEntry[]
---@param apart boolean
---@param stream any
---@return tycho.Array view, tycho.Array[] indices, integer axis
local function gather_indices(view, entries, apart, stream)
  if #entries == 1 and entries[1].array.dtype == "bool" then
    view = merge_masked_axes(view, entries[1], stream)
  end
  local indices, order, is_indexed = {}, {}, {}
  local function add(index, axis)
    indices[#indices + 1], order[#order + 1], is_indexed[axis] = index, axis, true
  end
  for _, entry in ipairs(entries) do
    if entry.array.dtype == "bool" then
      -- As unsigned integers, they need no pass that looks for negative ones.
      local positions = hold(hold(api.nonzero(entry.array, { stream = stream })):view(nil, "uint64"))
      for i = 0, positions:dim(1) - 1 do
        add(hold(positions:select(1, i)), entry.axis + i)
      end
    else
      add(entry.array, entry.axis)
    end
  end
  if not apart then
    return view, indices, entries[1].axis
  end
  for axis = 0, view.ndim - 1 do
    order[#order + 1] = not is_indexed[axis] and axis or nil
  end
  return hold(view:permute(order)), indices, 0
end

--- The place of the last entry of `at`. An empty table at the end is a whole slice or no options, as `{ stream = nil }`
--- is. Both select the same, unless the entries before it count from the last axis.
---@param arguments any[]
---@param count integer
---@return integer
local function last_entry(arguments, count)
  if count < 2 or type(arguments[count]) ~= "table" or type(next(arguments[count])) ~= "nil" then
    return count
  end
  for i = 2, count - 2 do
    if type(arguments[i]) == "string" and arguments[i] == "..." then
      frame.fail('after "...", an empty table at the end may be a slice or the options; write ":", or leave it out')
    end
  end
  return count - 1
end

--- The axis of the last entry, if that is an integer array and only ":" come before it, so that no view is needed.
---@param arguments any[] the array, then the entries
---@param last integer
---@return integer?
local function sole_index_axis(arguments, last)
  local index = arguments[last]
  if last < 2 or not checks.array_class(index) then
    return nil
  end
  for i = 2, last - 1 do
    if type(arguments[i]) ~= "string" or arguments[i] ~= ":" then
      return nil
    end
  end
  return frame.rank(arguments[1]) > last - 2 and index.ndim > 0 and index.dtype:find("int") and last - 2 or nil
end

local function at(options, arguments, count)
  local x, out, stream = arguments[1], options.out, options.stream
  count = next(options) and count or last_entry(arguments, count)
  local sole = sole_index_axis(arguments, count)
  if sole then
    return x:take_nd({ arguments[count] }, { axis = sole, out = out, stream = stream })
  end
  local view, entries, apart = subscripts(x, arguments, count, stream)
  if #entries > 0 then
    local source, indices, axis = gather_indices(view, entries, apart, stream)
    return source:take_nd(indices, { axis = axis, out = out, stream = stream })
  elseif type(out) ~= "nil" then
    return view:clone(options)
  end
  checks.stream("?", stream, nil, "")
  return view == x and x:reshape(x.shape) or view
end

--- Writes one number under a mask. This needs no count of the true entries, so it does not block.
---@param view tycho.Array
---@param entry tycho.ArrayEntry
---@param value any
---@param stream any
local function fill_masked(view, entry, value, stream)
  local shape = frame.shape(entry.array, "a mask")
  for i = #shape + 1, view.ndim - entry.axis do
    shape[i] = 1
  end
  -- `where` would promote the number. `full` makes it an element, and refuses it as `fill` does.
  if type(value) ~= "number" or not view.dtype:find("float%d+$") then
    value = hold(api.full({}, value, view.dtype, frame.place(view, stream)))
  end
  api.where(hold(entry.array:reshape(shape)), value, view, { out = view, stream = stream })
end

--- Writes an array that broadcasts. As in NumPy, it may have surplus leading axes of length 1.
---@param view tycho.Array
---@param value tycho.Array
---@param stream any
local function assign(view, value, stream)
  local shape = frame.shape(view)
  while #frame.shape(value, "the value") > #shape and value:dim(0) == 1 do
    value = hold(value:squeeze(0))
  end
  hold(value:broadcast_to(shape)):cast(view.dtype, { out = view, stream = stream })
end

---@param options table
---@param arguments any[]
---@param count integer
local function set(options, arguments, count)
  local x, value, stream = arguments[1], arguments[count], options.stream
  local sole = type(value) ~= "table" and sole_index_axis(arguments, count - 1)
  if sole then
    return x:put_nd({ arguments[count - 1] }, value, { axis = sole, stream = stream })
  end
  local view, entries, apart = subscripts(x, arguments, count - 1, stream)
  -- An empty list of positions or of values must not come to mean the whole array.
  for i = 2, count - 1 do
    if type(arguments[i]) == "table" and next(arguments[i]) == nil then
      frame.fail('an empty table may be a slice or a list; write ":" for all, or pass an empty array for none')
    end
  end
  if count < 2 then
    frame.expected("the value", "an array or a number", nil)
  elseif count == 2 and x.ndim > 0 then
    frame.fail('expected an entry before the value; write "..." for the whole array')
  elseif type(value) == "table" then
    value = hold(api.array(value, x.dtype, frame.place(x, stream))) --[[@as any]]
  end
  local is_array = checks.array_class(value) ~= nil
  local is_masked = #entries == 1 and entries[1].array.dtype == "bool"
  if #entries == 0 and is_array then
    assign(view, value, stream)
  elseif #entries == 0 then
    view:fill(value, options)
  elseif is_masked and not is_array then
    fill_masked(view, entries[1], value, stream)
  else
    local target, indices, axis = gather_indices(view, entries, apart, stream)
    target:put_nd(indices, value, { axis = axis, unique = is_masked, stream = stream })
  end
  return x
end

---@type tycho.Definition[]
return {
  { name = "at", body = at, options = "out stream", ends_in_slice = true },
  { name = "set", body = set, options = "stream" },
}
