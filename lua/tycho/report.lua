-- `tycho.memory.report`: what holds a pool's memory.
local checks = require("tycho.checks")
local core = require("tycho.core")
local text = require("tycho.text")

local ipairs, setmetatable, tostring = ipairs, setmetatable, tostring

local MOST_ROWS = 12

--- The live arrays that were made with one dtype and shape, by one line.
---@class tycho.ArrayGroup: tycho.Form
---@field count integer
---@field nbytes integer of them all, as `in_use` counts them
---@field source? string such as "script.lua:12", if they were tracked

---@class tycho.MemoryReport: tycho.MemoryStats
---@field arrays tycho.ArrayGroup[] with the most bytes first
---@field device tycho.Device
---@field pinned boolean
local Report = {}

---@param group tycho.ArrayGroup
---@return string[]
local function cells_of(group)
  return { text.bytes(group.nbytes), ("%d"):format(group.count), text.forms({ group }), group.source or "" }
end

---@return string
function Report:__tostring()
  checks.libraries("report")
  local pool = tostring(self.device) .. (self.pinned and ", pinned" or "")
  local in_use, cached, peak = text.bytes(self.in_use), text.bytes(self.cached), text.bytes(self.peak)
  local limit = self.limit and ", a limit of " .. text.bytes(self.limit) or ""
  local title = ("%s: %s in use, %s cached, a peak of %s%s"):format(pool, in_use, cached, peak, limit)
  if #self.arrays == 0 then
    return title
  end
  local tracked = false
  for _, group in ipairs(self.arrays) do
    tracked = tracked or group.source ~= nil
  end
  local titles = { ">bytes", ">count", "array", tracked and "made at" or "" }
  local advice = tracked and "" or "\nWith tycho.memory.set_tracking(true), new arrays note the lines that make them."
  return title .. "\n" .. text.table(titles, self.arrays, MOST_ROWS, cells_of) .. advice
end

--- The state of one pool, and the arrays that hold its memory. It collects no garbage.
---@param options? tycho.PoolOptions
---@return tycho.MemoryReport
local function report(options)
  return setmetatable(core.census(options), Report)
end

return report
