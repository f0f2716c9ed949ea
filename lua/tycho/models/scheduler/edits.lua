-- Notices assignments and writes to a model's weights, after which cached prefixes no longer hold.
local checks = require("tycho.checks")
local core = require("tycho.core")
local pairs = require("tycho.pairs")

---@class tycho.Edits
---@field private model tycho.Model
---@field private entries table<string, any> what `model.weights` held at the latest look
---@field private arrays tycho.Array[] their memory
---@field private writes number how often that had been written
---@field private changes integer
---@field private applied? integer the version whose assignments are in the network
local Edits = {}
Edits.__index = Edits

---@param model tycho.Model
---@return tycho.Edits
function Edits.new(model)
  return setmetatable({ model = model, entries = {}, arrays = {}, writes = 0, changes = 0 }, Edits)
end

---@param entry any
---@return tycho.Array?
local function memory_of(entry)
  if checks.class_of(entry) == "QuantizedArray" then
    return entry.nbytes > 0 and entry:rows():keep() or nil
  end
  return checks.array_class(entry) and entry or nil
end

---@param weights table
---@param entries table
---@param count integer of those
---@return boolean
local function has_entries(weights, entries, count)
  for name, entry in pairs(weights) do
    if not rawequal(entry, entries[name]) then
      return false
    end
    count = count - 1
  end
  return count == 0
end

--- A number that grows with every change.
---@return integer
function Edits:version()
  local weights, writes = self.model.weights, 0
  if type(weights) ~= "table" or not has_entries(weights, self.entries, #self.arrays) then
    local entries, arrays = {}, {}
    for name, entry in pairs(type(weights) == "table" and weights or {}) do
      entries[name], arrays[#arrays + 1] = entry, memory_of(entry)
    end
    self.changes, self.entries, self.arrays = self.changes + 1, entries, arrays
  end
  for _, array in ipairs(self.arrays) do
    writes = writes + core.write_count(array)
  end
  self.changes, self.writes = self.changes + (writes ~= self.writes and 1 or 0), writes
  return self.changes
end

local function nothing() end

--- Makes assignments take effect, as every call of the model does. That writes to the network, so it is left out unless
--- something has changed.
---@param call string
---@param stream tycho.Stream
function Edits:apply(call, stream)
  if self:version() ~= self.applied then
    self.model:on(call, stream, nothing)
    self.changes = self.changes + 1
    self.applied = self:version()
  end
end

return Edits
