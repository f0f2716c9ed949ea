-- Which of a checkpoint's tensors an architecture has read while it was loading. What it made of one, be it an array or
-- a Lua number, would not follow an assignment to `model.weights`.
--
-- Reads are counted for a whole allocation, which joined tensors share. So only the tensors count that the architecture
-- has seen, and it does not see the weights of a linear layer unless it calls that layer.
local core = require("tycho.core")
local pairs = require("tycho.pairs")

---@class tycho.Origins
---@field read table<string, true> the names of those tensors, once loading has ended
---@field private given table<string, tycho.Weight[]>
---@field private counts? table<string, number> how often a seen tensor had been read by then; nil after loading
local Origins = {}
Origins.__index = Origins

---@param given table<string, tycho.Weight[]> the checkpoint's
---@return tycho.Origins
function Origins.new(given)
  return setmetatable({ given = given, counts = {}, read = {} }, Origins)
end

--- It differs from any earlier count if the architecture has freed one of the arrays.
---@private
---@param name string
---@return number
function Origins:count(name)
  local total = 0
  for _, array in ipairs(self.given[name]) do
    total = total + (array.nbytes > 0 and core.read_count(array) or 0 / 0)
  end
  return total
end

--- The architecture can now read that tensor, if there is one.
---@param name string
function Origins:see(name)
  if self.counts and self.given[name] and not self.counts[name] then
    self.counts[name] = self:count(name)
  end
end

--- For each call of a linear layer.
---@param parts tycho.LinearPart[]
function Origins:see_parts(parts)
  if self.counts then
    for _, part in ipairs(parts) do
      self:see(part[1] .. ".weight")
      self:see(part[1] .. ".bias")
    end
  end
end

--- Notes whether a tensor has been read so far, and stops watching it. Says whether it was being watched.
---@param name string
---@return boolean
function Origins:settle(name)
  local before = self.counts and self.counts[name]
  if before then
    self.read[name] = self.read[name] or self:count(name) ~= before or nil
    self.counts[name] = nil
  end
  return before ~= nil
end

function Origins:finish()
  for name in pairs(self.counts or {}) do
    self:settle(name)
  end
  self.counts, self.given = nil, {} -- so that only what the network holds stays alive
end

return Origins
