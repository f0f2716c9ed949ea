-- Rounding sizes up to a few values, so that a few graphs serve every step.
local buckets = {}

--- The least of `least`, `least * ratio`, `least * ratio ^ 2` and so on that is `size` or more.
---@param size integer
---@param least integer
---@param ratio integer
---@return integer
function buckets.geometric(size, least, ratio)
  while least < size do
    least = least * ratio
  end
  return least
end

---@param size integer
---@param fine_from integer
---@return integer
local function spacing(size, fine_from)
  local power = buckets.geometric(size, 4, 2)
  return power / (power > fine_from and 8 or 4)
end

--- Rounds up to 1, 2, 3, 4, 6, 8, 12, 16 and so on, and above `fine_from` to twice as many values.
---@param size integer
---@param fine_from integer a power of two
---@return integer
function buckets.up(size, fine_from)
  local step = spacing(size, fine_from)
  return math.ceil(size / step) * step
end

--- Rounds down to the same values.
---@param size integer
---@param fine_from integer
---@return integer
function buckets.down(size, fine_from)
  return size - size % spacing(size, fine_from)
end

return buckets
