-- Bringing several arrays to one shape, as read-only views.
local axes = require("tycho.array.axes")
local frame = require("tycho.array.frame")

local type = type
local fail, hold = frame.fail, frame.hold

---@param arrays tycho.Array[]
---@param shape integer[]
---@return tycho.Array[]
local function broadcast_each(arrays, shape)
  for i = 1, #arrays do
    arrays[i] = hold(arrays[i]:broadcast_to(shape))
  end
  return arrays
end

local function broadcast_arrays(_, arrays)
  arrays = frame.list(arrays, "the arrays")
  local joined = {}
  for i = 1, #arrays do
    local long, short = frame.shape(arrays[i], "each of the arrays"), joined
    if #long < #short then
      long, short = short, long
    end
    for j = 1, #short do
      local place = #long - #short + j
      if long[place] ~= 1 and short[j] ~= 1 and long[place] ~= short[j] then
        fail("cannot broadcast %s and %s together", axes.text(short), axes.text(long))
      end
      long[place] = short[j] == 1 and long[place] or short[j]
    end
    joined = long
  end
  return broadcast_each(arrays, joined)
end

local function meshgrid(options, vectors)
  local indexing = type(options.indexing) == "nil" and "xy" or options.indexing
  if indexing ~= "xy" and indexing ~= "ij" then
    frame.expected("indexing", '"xy" or "ij"', indexing)
  end
  vectors = frame.list(vectors, "the vectors")
  local shape = {}
  for i = 1, #vectors do
    local own = frame.shape(vectors[i], "each of the vectors")
    if #own ~= 1 then
      fail("each of the vectors must have one axis, got the shape %s", axes.text(own))
    end
    local place = indexing == "xy" and #vectors > 1 and i <= 2 and 3 - i or i
    shape[place] = own[1]
    for j = 2, #vectors - place + 1 do
      own[j] = 1
    end
    vectors[i] = hold(vectors[i]:reshape(own))
  end
  return broadcast_each(vectors, shape)
end

---@type tycho.Definition[]
return {
  { name = "broadcast_arrays", body = broadcast_arrays, inputs = 1, function_only = true },
  { name = "meshgrid", body = meshgrid, inputs = 1, options = "indexing", function_only = true },
}
