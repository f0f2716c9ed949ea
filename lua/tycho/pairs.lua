-- `pairs` for Tycho's own modules.
--
-- LuaJIT gives a loop over `next` itself an instruction of its own, ITERN. Compiled, that can skip entries or end at
-- once, as in the LuaJIT of Debian 12. A loop over any other function is compiled correctly.
local next = next

local function step(source, previous)
  local key, value = next(source, previous)
  return key, value
end

---@generic K, V
---@param source table<K, V>
---@return fun(source: table<K, V>, previous?: K): K, V
---@return table<K, V>
local function pairs(source)
  return step, source
end

return pairs
