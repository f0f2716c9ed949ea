-- Runs one indexed copy and judges it against loops in plain Lua.
local model = require("spec.support.model")
local placed = require("spec.support.placed")
local tycho = require("tycho")

local indexed = { forms = { "table", "Index", "int64" } }

--- The shape with the lengths of `dims` in place of an axis, which counts from 0.
function indexed.replace_axis(shape, axis, dims)
  local result = { unpack(shape, 1, axis) }
  for _, dim in ipairs(dims) do
    result[#result + 1] = dim
  end
  for i = axis + 2, #shape do
    result[#result + 1] = shape[i]
  end
  return result
end

--- `form` is "table", "Index", or the dtype of an array, which then has that layout and shape.
function indexed.index(list, form, layout, shape)
  if form == "table" then
    return list
  elseif form == "Index" then
    return tycho.Index(list)
  end
  return placed.new(form, shape or { #list }, {
    layout = layout,
    values = function(i)
      return list[i]
    end,
  }).array
end

--- Maps the elements of dst that the pairs write to those of src that they get, both counted from 1.
--- A list that is nil stands for 0, 1, 2, ...
function indexed.moves(dst_shape, src_shape, axis, to, from)
  local outer, inner = model.count({ unpack(dst_shape, 1, axis) }), model.count({ unpack(dst_shape, axis + 2) })
  local dst_length, src_length, moves = dst_shape[axis + 1], src_shape[axis + 1], {}
  for pair = 1, #(to or from) do
    local target, source = to and to[pair] or pair - 1, from and from[pair] or pair - 1
    if target >= 0 and target < dst_length and source >= 0 and source < src_length then
      for block = 0, outer - 1 do
        for i = 1, inner do
          moves[(block * dst_length + target) * inner + i] = (block * src_length + source) * inner + i
        end
      end
    end
  end
  return moves
end

--- A contiguous array's memory behind a bare pointer, where the result of a bad index can still be read.
function indexed.unchecked(array)
  array.device:synchronize()
  return tycho.DeviceView(array.ptr, array.shape, array.dtype, { device = array.device }):host()
end

--- The keys of a case:
---   dtype, shape (of src), axis, dst_length      to, from   lists; one may be nil
---   to_form, from_form, unique                   dst, src, index   layouts
---   fault   what the stream's next wait must raise
function indexed.check(case)
  local axis = case.axis % #case.shape
  local dst_shape = indexed.replace_axis(case.shape, axis, { case.to and case.dst_length or #case.from })
  local src_shape = case.from and case.shape or indexed.replace_axis(case.shape, axis, { #case.to })
  local src = placed.noise(case.dtype, src_shape, { layout = case.src, host = case.host == "src" })
  local dst = placed.new(case.dtype, dst_shape, { layout = case.dst, host = case.host == "dst" })
  local untouched = dst.count > 0 and dst:get(1)
  local result = tycho.copy_indexed(dst.array, src.array, {
    axis = case.axis,
    dst_index = case.to and indexed.index(case.to, case.to_form or "table", case.index),
    src_index = case.from and indexed.index(case.from, case.from_form or "table", case.index),
    unique = case.unique,
  })
  assert(rawequal(result, dst.array), "the result is not dst")
  if case.fault then
    indexed.faults(case.fault)
    dst.parent = indexed.unchecked(dst.parent)
  end
  local moves = indexed.moves(dst_shape, src_shape, axis, case.to, case.from)
  dst:check(function(i)
    return moves[i] and src:get(moves[i]) or untouched
  end)
end

--- The stream's next wait must raise an argument error with this text, and the one after it nothing.
function indexed.faults(text, stream)
  stream = stream or tycho.current_stream()
  local ok, message = pcall(stream.synchronize, stream)
  assert(not ok, "no fault was reported")
  assert(message:find("tycho: argument: ", 1, true) and message:find(text, 1, true), message)
  stream:synchronize()
end

--- `count` positions under `length`, with duplicates by chance.
function indexed.draw(generator, count, length)
  local list = {}
  for i = 1, count do
    list[i] = generator:integer(0, length - 1)
  end
  return list
end

--- The same without duplicates.
function indexed.draw_distinct(generator, count, length)
  local all = generator:shuffle(model.flat(length).positions)
  for i = length, count + 1, -1 do
    all[i] = nil
  end
  return all
end

return indexed
