-- `next` for Tycho's own modules, which is never compiled.
--
-- The LuaJIT of Debian 12 gets two things wrong. A compiled loop over `next` itself can skip entries or end at once.
-- And any compiled call of it can crash, when the register allocator swaps its two results with a 32-bit `xchg`.
local next = next

---@generic K, V
---@param source table<K, V>
---@param previous? K
---@return K?, V?
local function interpreted_next(source, previous)
  local key, value = next(source, previous)
  return key, value
end

local jit = rawget(_G, "jit")
if jit then
  jit.off(interpreted_next)
end

return interpreted_next
