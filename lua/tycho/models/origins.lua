-- What an architecture can have computed from a checkpoint's tensors while it was loading. Such a copy would not follow
-- an assignment to `model.weights`.
--
-- Nothing records what an array was computed from. So any array that the architecture made after it first saw a tensor
-- may come from any tensor that it saw. It does not see the weights of a linear layer, unless it calls that layer.
local scopes = require("tycho.scopes")

---@class tycho.Origins
---@field seen table<string, true> the names of the tensors that the architecture has seen
---@field independent tycho.Scope the arrays that come from none of them
---@field is_loading boolean
local Origins = {}
Origins.__index = Origins

---@return tycho.Origins
function Origins.new()
  return setmetatable({ seen = {}, independent = scopes.new(), is_loading = true }, Origins)
end

---@param name string
function Origins:see(name)
  for array in pairs(not next(self.seen) and scopes.current() or {}) do
    self.independent[array] = true
  end
  self.seen[name] = true
end

--- For each call of a linear layer.
---@param parts tycho.LinearPart[]
function Origins:see_parts(parts)
  if self.is_loading then
    for _, part in ipairs(parts) do
      self:see(part[1] .. ".weight")
      self:see(part[1] .. ".bias")
    end
  end
end

return Origins
