-- Random integers that are the same on every system, from the minimal standard generator.

---@alias bench.Random fun(least: integer, most: integer): integer

---@param seed integer
---@return bench.Random
local function generator(seed)
  local state = seed % 2147483646 + 1
  return function(least, most)
    state = state * 48271 % 2147483647
    return least + math.floor(state / 16) % (most - least + 1)
  end
end

return generator
