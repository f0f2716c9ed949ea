-- `pairs` for Tycho's own modules. next.lua says why.
local next = require("tycho.next")

---@generic K, V
---@param source table<K, V>
---@return fun(source: table<K, V>, previous?: K): K, V
---@return table<K, V>
local function pairs(source)
  return next, source
end

return pairs
