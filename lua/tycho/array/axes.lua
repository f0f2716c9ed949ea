-- Arithmetic on shapes and strides. Here `first` and `last` are places in those lists, and so count from 1.
local axes = {}

---@param a integer[]
---@param b integer[]
---@return boolean
function axes.equal(a, b)
  for i = 1, #a do
    if a[i] ~= b[i] then
      return false
    end
  end
  return #a == #b
end

--- A shape as messages show it.
---@param shape integer[]
---@return string
function axes.text(shape)
  local text = ""
  for i = 1, #shape do
    text = ("%s%s%.0f"):format(text, i > 1 and ", " or "", shape[i])
  end
  return "{" .. text .. "}"
end

--- The number of elements along the axes from `first` to `last`.
---@param shape integer[]
---@param first integer
---@param last integer
---@return integer
function axes.count(shape, first, last)
  local count = 1
  for i = first, last do
    count = count * shape[i]
  end
  return count
end

--- The shape with those axes as one.
---@param shape integer[]
---@param first integer
---@param last integer
---@return integer[]
function axes.merged(shape, first, last)
  local merged = {}
  for i = 1, first - 1 do
    merged[i] = shape[i]
  end
  merged[first] = axes.count(shape, first, last)
  for i = last + 1, #shape do
    merged[i - last + first] = shape[i]
  end
  return merged
end

--- Whether one stride steps through those axes, so that `reshape` can merge them.
---@param shape integer[]
---@param strides integer[]
---@param first integer
---@param last integer
---@return boolean
function axes.can_merge(shape, strides, first, last)
  local expected
  for i = last, first, -1 do
    if shape[i] > 1 and strides[i] then -- an array that was freed meanwhile has no strides
      if expected and strides[i] ~= expected then
        return false
      end
      expected = strides[i] * shape[i]
    end
  end
  return true
end

return axes
